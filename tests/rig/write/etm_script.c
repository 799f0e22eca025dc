#include "tests/rig/write/etm_script.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"

struct tiny_elf placed_at(uint64_t address, struct tiny_elf elf)
{
	elf.address = address;
	return elf;
}

struct tiny_elf named(const char *symbol, struct tiny_elf elf)
{
	struct tiny_symbol *only = rig_keep(rig_alloc(sizeof(*only)));

	only->name = symbol;
	elf.symbols = only;
	elf.symbol_count = 1;
	return elf;
}

struct tiny_elf identified(const char *build_id, struct tiny_elf elf)
{
	elf.build_id = build_id;
	return elf;
}

struct tiny_elf long_loop(size_t count)
{
	uint32_t *code = rig_keep(rig_alloc(count * sizeof(*code)));

	for (size_t i = 0; i < count; i++)
		code[i] = i + 1 < count ? ASM_NOP : ASM_B_NE(-4 * (int64_t)i);
	return (struct tiny_elf){ .address = APP_TEXT, .code = code, .code_count = count };
}

void write_code(const char *path, struct tiny_elf elf)
{
	tiny_elf_write(path, &elf);
}

void start_app(struct scene *scene, struct tiny_elf code)
{
	scene_process(scene, APP_PID, "app");
	scene_map(scene, "app", code);
}

struct scene *scene_with_app(struct scene_options options, struct tiny_elf code)
{
	struct scene *scene = scene_new(options);

	start_app(scene, code);
	return scene;
}

void use_timestamp_markers(struct scene *scene)
{
	struct trace_unit *unit = scene->units;

	unit->idr0 |= 1 << 23;
	if (unit->kind == UNIT_ETE)
		unit->devarch |= 1 << 16;
	else
		unit->idr1 = (unit->idr1 & ~0xf0U) | 0x60;
}

unsigned add_sampling_event(struct scene *scene, uint64_t fields)
{
	struct rig_event event = { .name = "cpu-cycles" };

	event.attr.sample_period = 1000;
	event.attr.sample_id_all = 1;
	event.attr.read_format = PERF_FORMAT_ID;
	event.attr.sample_type =
		capture_event(scene->capture, SCENE_TRACE_EVENT)->attr.sample_type | fields;
	return capture_add_event(scene->capture, &event);
}

struct rig_sample sample_now(const struct scene *scene, unsigned event, uint64_t ip)
{
	return (struct rig_sample){ .event = event,
				    .cpumode = PERF_RECORD_MISC_USER,
				    .ip = ip,
				    .pid = scene->now.pid,
				    .tid = scene->now.tid,
				    .time = scene->now.time,
				    .cpu = scene->now.cpu };
}

struct pe_context current_context(const struct scene *scene, unsigned el)
{
	return (struct pe_context){ .el = el,
				    .has_context_id = scene->options.context_ids,
				    .context_id = scene->now.tid,
				    .has_vmid = scene->options.vmids,
				    .vmid = scene->now.tid };
}

void trace_in_kernel(struct scene *scene, uint64_t address, unsigned el, const char *atoms)
{
	etm_start(scene_etm(scene), address, current_context(scene, el));
	etm_atoms(scene_etm(scene), atoms);
}

void trace_at(struct scene *scene, uint64_t address, const char *atoms)
{
	trace_in_kernel(scene, address, 0, atoms);
}

void trace_between(struct scene *scene, uint64_t address, const char *atoms, uint64_t first,
		   uint64_t last)
{
	trace_at(scene, address, "");
	etm_timestamp(scene_etm(scene), first);
	etm_atoms(scene_etm(scene), atoms);
	etm_timestamp(scene_etm(scene), last);
	scene->now.time = rig_clock_time(scene->options.clock, last + 1);
}

void return_from_exception(struct scene *scene, uint64_t address, unsigned el)
{
	struct etm_writer *etm = scene_etm(scene);

	etm_atom(etm, true);
	if (scene->options.unit == UNIT_ETMV4)
		etm_exception_return(etm);
	etm_address_context(etm, address, current_context(scene, el));
}

void handle_exception(struct scene *scene, enum exception_number number, uint64_t preferred_return,
		      uint64_t actual_return)
{
	etm_exception(scene_etm(scene), number, preferred_return);
	etm_address_context(scene_etm(scene), KERNEL_TEXT, current_context(scene, 1));
	return_from_exception(scene, actual_return, 0);
}

void move_to_frames(struct formatter *formatter, uint8_t id, struct etm_writer *etm)
{
	struct blob *trace = etm_bytes(etm);

	formatter_put(formatter, id, trace->data, trace->size);
	trace->size = 0;
}

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static const char *replace_all(const char *text, const char *part, const char *replacement)
{
	struct blob result = { 0 };

	for (const char *found; (found = strstr(text, part)); text = found + strlen(part))
		blob_printf(&result, "%.*s%s", (int)(found - text), text, replacement);
	blob_printf(&result, "%s", text);
	return blob_to_text(&result);
}

const char *one_line(const char *lines)
{
	char *trimmed = rig_format("%s", lines);
	size_t length = strlen(trimmed);

	if (length && trimmed[length - 1] == '\n')
		trimmed[length - 1] = '\0';
	return replace_all(replace_all(trimmed, "\n", ", "), "ffff8000080000", "K+");
}

static const char *group_by_first_number(const char *lines)
{
	rig_write_text("samples.txt", lines);
	return must(run_shell("LC_ALL=C sort -s -n -k1,1 samples.txt")).out;
}

struct outcome try_decoding(const char *options)
{
	return run_traceinject("-i perf.data -o out.data --summary summary.json %s", options);
}

const char *decoded(const char *options, const char *fields)
{
	must(try_decoding(options));

	const char *path = access("out.data/data", F_OK) ? "out.data" : "out.data/data";
	const char *lines = render_samples(path, fields);

	if (has_prefix(fields, "cpu") || has_prefix(fields, "tid"))
		lines = group_by_first_number(lines);
	return one_line(lines);
}

const char *perf_script_of_output(const char *options)
{
	const char *script = squeeze(must(run_perf("script -i out.data %s", options)).out);

	return one_line(replace_all(script, rig_format("%s/", rig_absolute(".")), ""));
}
