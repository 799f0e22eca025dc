/*
 * libtraceinject decodes the Arm hardware trace in a perf recording, and writes a recording of
 * samples or hands the trace to callbacks. docs/library.md has an example.
 *
 * Later releases add functions, enumerators, and fields at the end of structs. Conversions share
 * nothing, so several may run at once.
 */
#ifndef TRACEINJECT_H
#define TRACEINJECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TI_API __attribute__((visibility("default")))

/* What the callbacks receive. Times are perf's, in nanoseconds, or 0 if the recording has none. */

/* A process, thread or CPU that the recording does not tell. */
#define TI_UNKNOWN UINT32_MAX

/* The values are those of perf's cpumode. */
enum ti_mode {
	TI_MODE_UNKNOWN,
	TI_MODE_KERNEL,
	TI_MODE_USER,
	TI_MODE_HYPERVISOR,
	TI_MODE_GUEST_KERNEL,
	TI_MODE_GUEST_USER
};

/* For ti_locate(). It knows the code of the thread that a callback is about, at that time. */
struct ti_locator;

/* Instructions that ran one after the other, with no taken branch before the last. */
struct ti_range {
	uint64_t first, last; /* the addresses of the first and the last instruction */
	uint64_t instructions;
	uint64_t time;
	uint32_t pid, tid, cpu;
	enum ti_mode mode;
	struct ti_locator *locator;
};

/* Up to TI_BRANCH_SYSTEM_ERROR, the values are those of perf's branch types. */
enum ti_branch_type {
	TI_BRANCH_UNKNOWN,
	TI_BRANCH_CONDITIONAL,
	TI_BRANCH_JUMP,
	TI_BRANCH_INDIRECT_JUMP,
	TI_BRANCH_CALL,
	TI_BRANCH_INDIRECT_CALL,
	TI_BRANCH_RETURN,
	TI_BRANCH_SYSCALL,
	TI_BRANCH_SYSRET,
	TI_BRANCH_CONDITIONAL_CALL,
	TI_BRANCH_CONDITIONAL_RETURN,
	TI_BRANCH_EXCEPTION_RETURN,
	TI_BRANCH_IRQ,
	TI_BRANCH_SYSTEM_ERROR,
	TI_BRANCH_EXCEPTION /* any other: a fault, an FIQ or a debug event */
};

/* A taken branch or an exception. */
struct ti_branch {
	uint64_t from, to; /* 0 for an end that the trace does not show */
	uint64_t time;
	uint32_t pid, tid, cpu;
	enum ti_branch_type type;
	struct ti_locator *locator;
};

enum ti_spe_operation {
	TI_SPE_OTHER,
	TI_SPE_SIMD,
	TI_SPE_LOAD,
	TI_SPE_STORE,
	TI_SPE_BRANCH
};

/* An operation that SPE sampled. An address or latency that the record lacks is 0. */
struct ti_spe_record {
	uint64_t pc, branch_target;
	uint64_t data_address, physical_address;
	uint64_t events; /* the bits of the events packet, as the Arm architecture numbers them */
	uint64_t time;
	uint32_t pid, tid, cpu;
	enum ti_mode mode;
	enum ti_spe_operation operation;
	uint32_t total_latency, issue_latency, translation_latency; /* in cycles */
	uint64_t data_source;	      /* a union perf_mem_data_src of <linux/perf_event.h> */
	const char *data_source_name; /* its level, such as "L2" or "RAM"; or NULL */
	struct ti_locator *locator;
};

/* A place where trace was lost. A pause in tracing is none. */
struct ti_gap {
	const char *reason; /* as in the summary's `gaps`, such as "overflow" or "missing_code" */
	uint64_t address;   /* of the code at fault, or else of the last instruction; or 0 */
	uint64_t time;
	uint32_t pid, tid, cpu;
	struct ti_locator *locator;
};

/* Where an instruction is. A text that is not known is NULL. */
struct ti_location {
	const char *file;     /* as recorded; never NULL */
	const char *build_id; /* in hexadecimal */
	uint64_t address;     /* as objdump shows it */
	/* The file's segment of code that holds it, likewise; both 0 if the file was not found. */
	uint64_t code_start, code_end;
	const char *function; /* the symbol, demangled */
	const char *inlined;  /* the innermost function that was inlined there */
	const char *source;   /* the path of that one's source, or else of the symbol's */
	uint32_t line;	      /* 0 if it has none */
};

/* Settings. */

enum ti_format {
	TI_FORMAT_PERF_DATA,
	TI_FORMAT_DUMP_PACKETS,
	TI_FORMAT_DUMP_FLOW,
	TI_FORMAT_AUTOFDO,
	TI_FORMAT_LLVM,
	TI_FORMAT_BOLT,
	TI_FORMAT_FOLDED,
	TI_FORMAT_FUNCTIONS,
	TI_FORMAT_TIMELINE,
	TI_FORMAT_INSTRUCTIONS,
	TI_FORMAT_RECORDS,
	TI_FORMAT_PPROF
};

enum ti_weight {
	TI_WEIGHT_INSTRUCTIONS,
	TI_WEIGHT_TIME,
	TI_WEIGHT_WALL
};

enum ti_decoder {
	TI_DECODER_AUTO,
	TI_DECODER_PORTABLE,
	TI_DECODER_OPENCSD
};

enum {
	TI_MAX_THREADS = 256,
	TI_MAX_COMPRESSION_LEVEL = 22
};

/*
 * Zero is the default of every field. A field that is named like an option of traceinject(1) means
 * the same, and a string has that option's syntax.
 */
struct ti_settings {
	const char *input;	     /* NULL or "-": standard input */
	const char *const *operands; /* in its place: recordings and folders; ends with NULL */
	const char *shard;
	const char *output;  /* NULL: none is written; "-": standard output */
	const char *summary; /* a file for the JSON summary, written also on failure */
	enum ti_format format;
	FILE *dump_file; /* the dump formats need it, and ignore `output` */
	unsigned compression_level;
	bool strip, keep_unknown, build_ids;
	const char *save_code;
	const char *binary;
	enum ti_weight weight;
	const char *min_duration;

	const char *itrace; /* NULL: a profile of a useful size; "": as a bare --itrace */
	const char *time, *cpu, *pid, *tid;
	bool keep_brbe, issue_latency;

	const char *const *code_dirs; /* ends with NULL */
	const char *symfs, *buildid_dir;
	const char *vmlinux, *kallsyms, *guest_vmlinux;
	bool ignore_vmlinux;

	unsigned threads; /* 0: one for each usable core */
	enum ti_decoder decoder;
	bool no_code_check;

	bool strict;
	bool has_max_loss;
	double max_loss; /* in percent */
	bool verbose;	 /* the text summary has all files, and details */

	/* The library reads no environment variables; the command passes these on. */
	const char *home;	 /* HOME, for ~/.debug and ~/.perfconfig; NULL: neither is read */
	const char *perf_config; /* PERF_CONFIG */
	const char *temp_dir;	 /* TMPDIR; NULL: /tmp */
	bool debuginfod;	 /* ask the servers that libdebuginfod finds in DEBUGINFOD_URLS */

	/*
	 * Callbacks get `context` first. They run on any of the conversion's threads, and what they
	 * are shown is valid until they return. A result other than 0 cancels the conversion.
	 */
	void *context;
	/*
	 * These three and on_gap are called one at a time, in the order of each CPU's or thread's
	 * trace. With any of them set, there can be no `output` and no dump.
	 */
	int (*on_range)(void *context, const struct ti_range *range);
	int (*on_branch)(void *context, const struct ti_branch *branch);
	int (*on_spe_record)(void *context, const struct ti_spe_record *record);
	/*
	 * Bytes of input; `total` is 0 for a live recording in a pipe. The first call comes when
	 * the input is open, and the last when all is read.
	 */
	int (*on_progress)(void *context, uint64_t done, uint64_t total);
	/* A line on each place where code is looked for. */
	void (*on_log)(void *context, const char *line);
	/*
	 * Memory, or the room for decoded code, ran out. Unfinished files are already removed. The
	 * library calls abort() if this is NULL or returns.
	 */
	void (*on_fatal)(void *context, const char *message);
	/*
	 * Of many recordings: called before and after each one's conversion, by the thread that
	 * takes it, and so for several at once. If the first returns a text, the recording fails
	 * with that cause, and the second is not called.
	 */
	const char *(*on_recording_start)(void *context, const char *path);
	void (*on_recording_end)(void *context, const char *path);

	bool old_autofdo; /* --autofdo=0.19 */
	int (*on_gap)(void *context, const struct ti_gap *gap);
};

/* Results. Messages, notes and log lines may hold any bytes of the input. */

enum ti_error_code {
	TI_OK,
	TI_ERROR_OTHER,
	TI_ERROR_SETTINGS,
	TI_ERROR_INPUT,	 /* the recording cannot be opened, or is malformed */
	TI_ERROR_OUTPUT, /* the output or the summary cannot be written */
	TI_ERROR_LOSS,	 /* no trace could be decoded, or `strict` or `max_loss` was not met */
	TI_ERROR_CANCELLED
};

#define TI_NO_OFFSET UINT64_MAX

struct ti_error {
	enum ti_error_code code;
	const char *message;
	uint64_t offset; /* of the fault in the input file or in `itrace`, or TI_NO_OFFSET */
};

struct ti_stats {
	uint64_t trace_bytes;
	uint64_t instructions, spe_records; /* decoded */
	uint64_t samples;		    /* made */
	uint64_t gaps;			    /* places where trace was lost */
	uint64_t missing_files;		    /* that the trace ran through */
	double loss_percent;		    /* of the trace's bytes */
	bool input_was_cut;
};

enum ti_summary_form {
	TI_SUMMARY_TEXT, /* for people; after a failure, only the missing files */
	TI_SUMMARY_JSON
};

/* Conversions. */

struct ti_conversion;

/* Of the library, such as "0.2.0". */
TI_API const char *ti_version(void);

/*
 * `size` is sizeof(*settings), which tells the library what fields the caller knows. The struct is
 * copied; what it points to must last until ti_conversion_run() returns. Wrong settings give a
 * conversion that has an error. NULL only for lack of memory.
 */
TI_API struct ti_conversion *ti_conversion_new(const struct ti_settings *settings, size_t size);

/* Not while it runs. `conversion` may be NULL. */
TI_API void ti_conversion_free(struct ti_conversion *conversion);

/*
 * Does the work, on this thread and others, and returns when they are done. Files appear whole or
 * not at all. A second call only repeats the result.
 */
TI_API enum ti_error_code ti_conversion_run(struct ti_conversion *conversion);

/* Makes the run fail soon. Any thread or signal handler may call it, also before the run. */
TI_API void ti_conversion_cancel(struct ti_conversion *conversion);

/* Cancels, and removes unfinished files now. It is for a signal handler that ends the process. */
TI_API void ti_conversion_abandon(struct ti_conversion *conversion);

/* Adds a note of the caller's to the summaries, before the run or from a callback. */
TI_API void ti_conversion_add_note(struct ti_conversion *conversion, const char *text);

/*
 * Within a callback, with the locator that it was shown: where the code at any address of that
 * thread is. NULL if nothing is mapped there, or a found file's data is. Symbols and debug
 * information are read when they are first needed. The result is valid until the next call, and its
 * texts until the run returns.
 */
TI_API const struct ti_location *ti_locate(struct ti_locator *locator, uint64_t address);

/* Call these before or after the run. What they return lasts until the conversion is freed. */

/* NULL if there is none. */
TI_API const struct ti_error *ti_conversion_error(const struct ti_conversion *conversion);

/* What the user should know besides; NULL after the last. */
TI_API const char *ti_conversion_note(const struct ti_conversion *conversion, size_t index);

/* With `operands`: the recordings that failed, each with its cause; NULL after the last. */
TI_API const char *ti_conversion_failure(const struct ti_conversion *conversion, size_t index);

TI_API const struct ti_stats *ti_conversion_stats(const struct ti_conversion *conversion);

/* NULL before the run, and if the settings were wrong. */
TI_API const char *ti_conversion_summary(const struct ti_conversion *conversion,
					 enum ti_summary_form form);

#ifdef __cplusplus
}
#endif

#endif
