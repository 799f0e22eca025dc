/*
 * Scripts an ETM recording as `perf record -e cs_etm//` would write it. This header brings in
 * all that a scripted test needs:
 *
 *	struct scene *scene = scene_new((struct scene_options){ 0 });
 *
 *	scene_process(scene, 100, "app");
 *	scene_map(scene, "app", (struct tiny_elf){ .address = 0x1000, CODE(ASM_NOP, ASM_B_NE(-4))
 *}); etm_start(scene_etm(scene), 0x1000, AT_EL(0)); etm_atoms(scene_etm(scene), "EN");
 *	scene_finish(scene);
 *	ck_assert_str_eq(injected("--itrace=i1i", "ip"), "1000\n1004\n1000\n1004\n");
 *
 * Every call acts as `scene->now`: assign its pid, tid, cpu and time to move on. For any other
 * record, use capture.h: capture_exit(scene_capture(scene), scene->now).
 */
#ifndef TESTS_RIG_WRITE_SCENE_H
#define TESTS_RIG_WRITE_SCENE_H

#include "tests/rig/a64_asm.h"
#include "tests/rig/check/render.h"
#include "tests/rig/write/cs_etm.h"
#include "tests/rig/write/etm_writer.h"
#include "tests/rig/write/formatter.h"
#include "tests/rig/write/tiny_elf.h"

enum scene_metadata {
	METADATA_V1,
	METADATA_V0,
	METADATA_V2
};

/* Zero is a timeless, per-thread, formatted ETMv4 recording of one CPU, in perf.data. */
struct scene_options {
	const char *path;
	bool pipe;
	enum unit_kind unit;
	bool raw;	    /* no frames, as from TRBE */
	unsigned alignment; /* TRBE pads up to it before each AUX record */
	unsigned skipped;   /* and under an erratum so many bytes at its start */
	unsigned cpus;
	bool per_cpu;	   /* an AUX buffer for each CPU; implies record_times */
	bool record_times; /* records carry their time and CPU */
	bool timestamps;   /* in the trace; implies record_times */
	bool virtual_time; /* ts_source says that timestamps convert to perf time; implies them */
	struct rig_clock clock; /* zero makes a tick a nanosecond */
	bool no_time_conv;	/* as with a timer that needs an erratum workaround */
	bool other_clock;	/* perf record -k: TIME_CONV does not lead to the records' clock */
	bool context_ids;	/* the thread is in the context ID */
	bool vmids;		/* the thread is in the VMID, as on a VHE host */
	unsigned cycle_threshold; /* not 0 turns cycle counts on */
	bool return_stack;
	bool branch_broadcast;
	bool kernel;   /* the event does not exclude the kernel */
	bool snapshot; /* AUX records have the OVERWRITE flag, and give the end of their data */
	enum scene_metadata metadata; /* perf 6.1 refuses version 2 */
	bool no_trace_ids;	      /* leave out the AUX_OUTPUT_HW_ID records of version 2 */
	unsigned attr_size;
};

/* The events that a scene starts with. */
enum {
	SCENE_TRACE_EVENT,
	SCENE_DUMMY_EVENT
};

struct scene_buffer;

struct scene {
	struct stamp now;

	/* Until the first record, tests may change the units and add or change events. */
	struct trace_unit *units; /* by CPU */
	struct capture *capture;

	struct scene_options options;
	bool started;
	struct etm_writer *writers; /* by CPU */
	struct scene_buffer *buffers;
	size_t buffer_count;
	uint64_t auxtrace_count;
};

struct scene *scene_new(struct scene_options options);
/* Calls scene_aux() if the current CPU has trace left, drains, closes the file, and frees. */
void scene_finish(struct scene *scene);

/* The TIME_CONV record, if the options have one. */
void scene_time_conv(struct scene *scene);
/* The capture, with its opening records (TIME_CONV, AUXTRACE_INFO) written. */
struct capture *scene_capture(struct scene *scene);
/* The trace of the current CPU. */
struct etm_writer *scene_etm(struct scene *scene);

/* Makes a process current, and records its exec. */
void scene_process(struct scene *scene, int pid, const char *name);
/* Records that the current thread starts another, which does not become current. */
void scene_thread(struct scene *scene, int tid, const char *name);
/* Writes an ELF file and maps its code into the current process, with its build ID if any. */
void scene_map(struct scene *scene, const char *path, struct tiny_elf elf);
/*
 * Writes a vmlinux, for -k, and records the kernel's mapping `slide` bytes above its link
 * address. Its first symbol must be `_text`, which is the default.
 */
void scene_kernel(struct scene *scene, const char *path, struct tiny_elf elf, uint64_t slide);

/*
 * Moves the current CPU's trace to the AUX buffer, and writes its AUX record with these extra
 * PERF_AUX_FLAG_* flags. The trace that follows must begin with etm_start().
 */
void scene_aux(struct scene *scene, uint64_t flags);
/* The same for ready bytes, such as frames that mix several CPUs. */
void scene_aux_bytes(struct scene *scene, const void *data, size_t size, uint64_t flags);
/* Writes an AUXTRACE record for each AUX buffer with data, and then a FINISHED_ROUND. */
void scene_drain(struct scene *scene);

#endif
