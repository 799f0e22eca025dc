#include "tests/rig/write/loop_recording.h"

struct tiny_elf loop_elf(void)
{
	static const uint32_t code[] = { ASM_NOP, ASM_B_NE(-4), ASM_SVC };

	return (struct tiny_elf){ .address = LOOP_ADDRESS,
				  .code = code,
				  .code_count = COUNT_OF(code),
				  .build_id = LOOP_BUILD_ID };
}

void loop_start(struct scene *scene)
{
	scene_process(scene, LOOP_PID, "app");
	scene_map(scene, "app", loop_elf());
}

void loop_run(struct scene *scene, unsigned laps)
{
	etm_start(scene_etm(scene), LOOP_ADDRESS, AT_EL(0));
	while (laps--)
		etm_atom(scene_etm(scene), laps != 0);
	scene->now.time += 1000;
	scene_aux(scene, 0);
}

void loop_record(struct scene_options options, unsigned aux_records, unsigned laps)
{
	struct scene *scene = scene_new(options);

	loop_start(scene);
	while (aux_records--) {
		loop_run(scene, laps);
		scene_drain(scene);
	}
	scene_finish(scene);
}

const char *loop_addresses(unsigned laps)
{
	struct blob text = { 0 };

	while (laps--)
		blob_printf(&text, "%x\n%x\n", LOOP_ADDRESS, LOOP_ADDRESS + 4);
	return blob_to_text(&text);
}

unsigned clock_event_add(struct capture *capture)
{
	struct rig_event event = {
		.name = "cpu-clock",
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_CPU_CLOCK,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
					 PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
			  .read_format = PERF_FORMAT_ID,
			  .sample_id_all = 1 },
	};

	return capture_add_event(capture, &event);
}

void clock_sample(struct capture *capture, unsigned event, uint64_t time, uint64_t ip)
{
	capture_sample(capture, &(struct rig_sample){ .event = event,
						      .cpumode = PERF_RECORD_MISC_USER,
						      .ip = ip,
						      .pid = LOOP_PID,
						      .tid = LOOP_PID,
						      .time = time });
}

struct capture *traceless_capture(const char *path, enum capture_mode mode)
{
	struct capture *capture = capture_create(path, mode);
	struct stamp stamp = { .pid = LOOP_PID, .tid = LOOP_PID, .time = 1 };
	struct tiny_elf elf = loop_elf();
	struct rig_mapping mapping = { .start = elf.address,
				       .size = elf.code_count * sizeof(*elf.code),
				       .offset = tiny_elf_write("app", &elf) };

	mapping.path = rig_absolute("app");
	clock_event_add(capture);
	capture_machine(capture, 1);
	capture_exec(capture, stamp, "app");
	capture_mmap2(capture, stamp, mapping);
	return capture;
}
