/* What a conversion is asked to do. */
#ifndef INJECT_SETTINGS_H
#define INJECT_SETTINGS_H

#include <stdatomic.h>
#include <stdio.h>

#include "inject/filter.h"
#include "inject/format.h"
#include "inject/itrace.h"

/* What finding code takes. The conversions of a run share it. */
struct code_settings {
	const struct ti_settings *given;
	char *symfs; /* the folder alone */
	bool symfs_is_flat;
	VEC(const char *) code_dirs;
	struct shared_code *shared;
};

/* The caller's. Where one gives other than 0, return fail_cancelled(). */
struct callbacks {
	int (*on_range)(void *context, const struct ti_range *range);
	int (*on_branch)(void *context, const struct ti_branch *branch);
	int (*on_spe_record)(void *context, const struct ti_spe_record *record);
	int (*on_gap)(void *context, const struct ti_gap *gap);
	int (*on_progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

/* Whether any is set that receives trace. */
static inline bool callbacks_are_set(const struct callbacks *callbacks)
{
	return callbacks->on_range || callbacks->on_branch || callbacks->on_spe_record ||
	       callbacks->on_gap;
}

struct settings {
	const struct ti_settings *given; /* has the options that need no parsing */
	const char *input, *output;	 /* "-" for the standard streams; `output` may be NULL */
	VEC(const char *) operands; /* if there are any, `input` is NULL but for one's conversion */
	unsigned shard, shard_count; /* from 1; or both 0 */
	/* As they would be typed. The first so many choose what is written of the trace. */
	VEC(char *) options;
	size_t sample_option_count;
	struct itrace itrace;
	struct filter filter;
	struct code_settings code;
	const struct format *format;
	uint64_t min_duration; /* in nanoseconds */
	struct callbacks callbacks;
	unsigned threads;
	atomic_int *spare_threads; /* if set, each but the first is taken from there */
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
	return settings->given->binary ? NULL : settings->format->index;
}

#endif
