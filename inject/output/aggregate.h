/*
 * One output, and what its format has gathered for it from any number of recordings. It outlives
 * their conversions.
 */
#ifndef INJECT_OUTPUT_AGGREGATE_H
#define INJECT_OUTPUT_AGGREGATE_H

#include <pthread.h>

#include "base/json.h"
#include "format/destination.h"
#include "inject/settings.h"

struct aggregate {
	const struct consumer *consumer; /* NULL until it is opened */
	const struct settings *settings;
	struct destination *destination; /* held back until it is published; or NULL */
	bool is_written;
	/*
	 * A consumer's finish() adds its recording to `state`, under the lock. The result must not
	 * depend on the order in which recordings are added.
	 */
	pthread_mutex_t lock;
	void *state;
	size_t recordings, with_trace, converted; /* see aggregate_count_recording() */
};

/* Close it whether or not this succeeds. One that is all zeros prints and publishes nothing. */
MUST_CHECK int aggregate_open(struct aggregate *aggregate, const struct settings *settings);
MUST_CHECK int aggregate_write(struct aggregate *aggregate);
void aggregate_print_text(const struct aggregate *aggregate, FILE *out);
void aggregate_print_json(const struct aggregate *aggregate, struct json *json);
MUST_CHECK int aggregate_publish(struct aggregate *aggregate);
void aggregate_close(struct aggregate *aggregate);

/* For any thread. What a recording held tells why an aggregate is empty. */
void aggregate_count_recording(struct aggregate *aggregate, bool has_trace, bool is_converted);

/*
 * For a format's write(), if it has got nothing. That fails, except for one shard of many. `cause`
 * is the format's own, or NULL.
 */
MUST_CHECK int aggregate_report_empty(const struct aggregate *aggregate, const char *cause);

/* For a format's print_text(): the start of the line on what was written, and a way to open that.
 */
void aggregate_print_count(FILE *out, uint64_t count, const char *noun);
void aggregate_suggest(const struct aggregate *aggregate, const char *command, FILE *out);

#endif
