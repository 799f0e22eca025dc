/*
 * Shorthand for scripted ETM tests: a process to trace, and what the product made of it.
 *
 *	struct scene *scene = scene_with_app(TIMELESS, LOOP);
 *
 *	trace_at(scene, 0x1000, "EN");
 *	scene_finish(scene);
 *	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004");
 */
#ifndef TESTS_RIG_WRITE_ETM_SCRIPT_H
#define TESTS_RIG_WRITE_ETM_SCRIPT_H

#include "tests/rig/check/summary.h"
#include "tests/rig/command.h"
#include "tests/rig/write/scene.h"

enum {
	APP_PID = 100,
	APP_TEXT = 0x1000
};

/* Rendered samples show the first 256 bytes from here as K+00 to K+ff. */
#define KERNEL_TEXT 0xffff800008000000ULL
#define KERNEL_SLIDE 0x200000

#define BUILD_ID_A "aa112233445566778899aabbccddeeff00112233"
#define BUILD_ID_B "bb112233445566778899aabbccddeeff00112233"

#define TIMELESS ((struct scene_options){ 0 })
#define TIMED ((struct scene_options){ .virtual_time = true })
#define WITH_KERNEL ((struct scene_options){ .kernel = true })
#define SYSTEM_WIDE(count)       \
	((struct scene_options){ \
		.per_cpu = true, .cpus = (count), .virtual_time = true, .context_ids = true })

#define APP(...) ((struct tiny_elf){ .address = APP_TEXT, CODE(__VA_ARGS__) })
#define KERNEL(...) ((struct tiny_elf){ .address = KERNEL_TEXT, CODE(__VA_ARGS__) })
/* Each atom runs two instructions; in LOOP_OF_3, three. */
#define LOOP APP(ASM_NOP, ASM_B_NE(-4))
#define LOOP_OF_3 APP(ASM_NOP, ASM_NOP, ASM_B_NE(-8))
/* The kernel that handle_exception() runs. */
#define HANDLER KERNEL(ASM_NOP, ASM_ERET)

/* The same code at another address, under one symbol, or with a build ID. */
struct tiny_elf placed_at(uint64_t address, struct tiny_elf elf);
struct tiny_elf named(const char *symbol, struct tiny_elf elf);
struct tiny_elf identified(const char *build_id, struct tiny_elf elf);
/* A loop whose every atom runs `count` instructions. */
struct tiny_elf long_loop(size_t count);
/* Writes the file without mapping it. */
void write_code(const char *path, struct tiny_elf elf);

/* Makes process APP_PID current, with this code mapped from the file "app". */
void start_app(struct scene *scene, struct tiny_elf code);
struct scene *scene_with_app(struct scene_options options, struct tiny_elf code);
/* Makes the unit of CPU 0 an ETE 1.1 or ETMv4.6 that writes timestamp markers. Before any record.
 */
void use_timestamp_markers(struct scene *scene);
/* Adds an event "cpu-cycles" with these extra PERF_SAMPLE_* fields. Returns its index. */
unsigned add_sampling_event(struct scene *scene, uint64_t fields);
/* A user-mode sample of that event, as `scene->now`. */
struct rig_sample sample_now(const struct scene *scene, unsigned event, uint64_t ip);

/* That level in the current thread, which it names in the way that the scene's options say. */
struct pe_context current_context(const struct scene *scene, unsigned el);
/* Tracing starts, from a sync point, at EL0 in the current thread. */
void trace_at(struct scene *scene, uint64_t address, const char *atoms);
/* The same at another level. */
void trace_in_kernel(struct scene *scene, uint64_t address, unsigned el, const char *atoms);
/* As trace_at(), between two timestamps. The scene's time moves past the second. */
void trace_between(struct scene *scene, uint64_t address, const char *atoms, uint64_t first,
		   uint64_t last);
/* The atom of an `eret`, and where it leads. */
void return_from_exception(struct scene *scene, uint64_t address, unsigned el);
/* An exception from EL0 that HANDLER serves at EL1. */
void handle_exception(struct scene *scene, enum exception_number number, uint64_t preferred_return,
		      uint64_t actual_return);
/* Moves a CPU's trace into frames under that ID. */
void move_to_frames(struct formatter *formatter, uint8_t id, struct etm_writer *etm);

/* Joins lines with ", ", and shortens kernel addresses. */
const char *one_line(const char *lines);
/*
 * Converts perf.data to out.data, which must succeed, and renders the samples as one_line().
 * If the first field is "cpu" or "tid", they are grouped by it, as their order is free.
 */
const char *decoded(const char *options, const char *fields);
/* Converts perf.data to out.data and summary.json, whatever comes of it. */
struct outcome try_decoding(const char *options);
/* What `perf script` prints for out.data as one_line(), with paths relative to this folder. */
const char *perf_script_of_output(const char *options);

#define assert_native_samples(options, fields, expected) \
	ck_assert_str_eq(decoded(options, fields), expected)

/* Both decoders must give these samples. The files left behind are the default decoder's. */
#define assert_samples(options, fields, expected)                                     \
	do {                                                                          \
		const char *opencsd_ =                                                \
			decoded(rig_format("--decoder=opencsd %s", options), fields); \
		assert_native_samples(options, fields, expected);                     \
		ck_assert_str_eq(opencsd_, expected);                                 \
	} while (0)

#endif
