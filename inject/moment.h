#ifndef INJECT_MOMENT_H
#define INJECT_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

#define FOREVER UINT64_MAX

/* When a record happened. In a recording without times, `time` is the sequence number too. */
struct moment {
	uint64_t time;
	uint64_t sequence; /* its place in the file, from 1 */
};

/*
 * A time to look at. Records from `horizon` on are ignored, so that an answer does not depend on
 * how far the reader has run ahead of the asking thread.
 */
struct viewpoint {
	uint64_t time;
	uint64_t horizon;
};

static inline bool moment_before(struct moment a, struct moment b)
{
	return a.time != b.time ? a.time < b.time : a.sequence < b.sequence;
}

static inline bool is_past(struct moment moment, struct viewpoint view)
{
	return moment.sequence < view.horizon && moment.time <= view.time;
}

static inline bool is_future(struct moment moment, struct viewpoint view)
{
	return moment.sequence < view.horizon && moment.time > view.time;
}

#endif
