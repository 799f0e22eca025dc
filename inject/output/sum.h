/*
 * What a text format has gathered from any number of recordings. It outlives their conversions,
 * and it owns the output.
 */
#ifndef INJECT_OUTPUT_SUM_H
#define INJECT_OUTPUT_SUM_H

#include <pthread.h>

#include "base/json.h"
#include "inject/settings.h"

struct sum;

/* They are called in this order. One that a format has no use for is NULL. */
struct sum_steps {
	/* It may set the sum's `state`. close() is called whether or not it succeeds. */
	int (*open)(struct sum *sum);
	/* The first completes the output, and the second lets it replace an earlier one. */
	int (*write)(struct sum *sum);
	/* These add to the summaries. Only the second is called after a failure too. */
	void (*print_text)(const struct sum *sum, FILE *out);
	void (*print_json)(const struct sum *sum, struct json *json);
	int (*publish)(struct sum *sum);
	void (*close)(struct sum *sum);
};

struct sum {
	const struct sum_steps *steps; /* NULL if the format has no sum */
	const struct settings *settings;
	bool is_written;
	/*
	 * A consumer's finish() adds its recording to `state`, under the lock. The result must not
	 * depend on the order in which recordings are added.
	 */
	pthread_mutex_t lock;
	void *state;
	size_t recordings, with_trace, converted; /* see sum_count_recording() */
};

/* All of these take a format without a sum too. Close it whether or not this succeeds. */
MUST_CHECK int sum_open(struct sum *sum, const struct settings *settings);
MUST_CHECK int sum_write(struct sum *sum);
void sum_print_text(const struct sum *sum, FILE *out);
void sum_print_json(const struct sum *sum, struct json *json);
MUST_CHECK int sum_publish(struct sum *sum);
void sum_close(struct sum *sum);

/* For any thread. What a recording held tells why a sum is empty. */
void sum_count_recording(struct sum *sum, bool has_trace, bool is_converted);

/*
 * For a format's write(), if it has got nothing. That fails, except for one shard of many. `cause`
 * is the format's own, or NULL.
 */
MUST_CHECK int sum_report_empty(const struct sum *sum, const char *cause);

#endif
