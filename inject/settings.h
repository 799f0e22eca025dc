/* What a conversion is asked to do. */
#ifndef INJECT_SETTINGS_H
#define INJECT_SETTINGS_H

#include <stdatomic.h>
#include <stdio.h>

#include "inject/filter.h"
#include "inject/format.h"
#include "inject/itrace.h"

struct code_settings {
	char *symfs;		    /* the folder alone */
	const char *symfs_argument; /* with its layout, if any */
	bool symfs_is_flat;
	const char *buildid_dir;
	VEC(const char *) code_dirs;
	const char *binary, *vmlinux, *kallsyms, *guest_vmlinux;
	bool ignore_vmlinux;
	bool is_checked; /* the trace will show up code that was wrongly assumed */
	bool verbose;
	const char *home, *perf_config; /* where perf's cache and configuration are; may be NULL */
	bool uses_debuginfod;
	struct shared_code *shared; /* with other conversions */
	/* If set, it is told of each path that is tried. Any thread may call it. */
	void (*log)(void *context, const char *text);
	void *log_context;
};

enum decoder_choice {
	DECODER_AUTO,
	DECODER_PORTABLE,
	DECODER_OPENCSD
};

/* The caller's. Where one gives other than 0, return fail_cancelled(). */
struct callbacks {
	int (*on_range)(void *context, const struct ti_range *range);
	int (*on_branch)(void *context, const struct ti_branch *branch);
	int (*on_spe_record)(void *context, const struct ti_spe_record *record);
	int (*on_progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

/* Whether any is set that receives trace. */
static inline bool callbacks_are_set(const struct callbacks *callbacks)
{
	return callbacks->on_range || callbacks->on_branch || callbacks->on_spe_record;
}

struct settings {
	const struct ti_settings *given; /* has the options that need no parsing */
	const char *input, *output;	 /* "-" for the standard streams; `output` may be NULL */
	VEC(const char *) operands; /* if there are any, `input` is NULL but for one's conversion */
	unsigned shard, shard_count; /* from 1; or both 0 */
	const char *summary, *save_code;
	/* As they would be typed. The first so many choose what is written of the trace. */
	VEC(char *) options;
	size_t sample_option_count;
	struct itrace itrace;
	struct filter filter;
	struct code_settings code;
	const struct format *format;
	FILE *dump_file;
	bool weighs_time, old_autofdo;
	bool has_min_duration;
	uint64_t min_duration; /* in nanoseconds */
	struct callbacks callbacks;
	unsigned threads;
	atomic_int *spare_threads; /* if set, each but the first is taken from there */
	int zstd_level;
	bool strip, keep_unknown, build_ids;
	enum decoder_choice decoder;
	bool no_code_check, keep_brbe, issue_latency;
	bool strict;
	double max_loss; /* in percent */
};

static inline bool settings_have_output(const struct settings *settings)
{
	return settings->output && settings->format->medium != MEDIUM_DUMP;
}

/* Whether `output` gets a file for each recording. */
static inline bool settings_fill_folder(const struct settings *settings)
{
	return settings->operands.count && !settings->format->adds_up;
}

static inline bool settings_write_recording(const struct settings *settings)
{
	return settings->output && settings->format->medium == MEDIUM_RECORDING;
}

/* The index's name if the output is a folder with a file for each binary, or NULL. */
static inline const char *settings_index(const struct settings *settings)
{
	return settings->code.binary ? NULL : settings->format->index;
}

#endif
