/* Whose code a fragment's trace ran. A `time` of 0 says that it is not known more closely. */
#ifndef INJECT_INPUT_FRAGMENT_LOOKUP_H
#define INJECT_INPUT_FRAGMENT_LOOKUP_H

#include "inject/input/entry.h"
#include "inject/input/fragment.h"
#include "inject/sideband/lookup.h"

/* For trace that does not name its thread. */
struct running_thread lookup_thread(struct sideband *sideband, const struct fragment *fragment,
				    uint32_t cpu, uint64_t time);

/* Whether some of that trace may be another thread's than lookup_thread() says. */
bool lookup_is_unsure(struct sideband *sideband, const struct fragment *fragment, uint32_t cpu,
		      bool is_dated);

enum context_kind {
	CONTEXT_KNOWN,
	CONTEXT_FOREIGN, /* no record knows it, yet they say who ran: another PID namespace */
	CONTEXT_UNKNOWN, /* no record knows it, and none says better */
};

enum context_kind lookup_context(struct sideband *sideband, const struct fragment *fragment,
				 uint32_t context);

/* A question about all of the fragment's time. */
static inline struct query lookup_query(const struct fragment *fragment, uint32_t tid,
					enum cpu_mode mode, uint64_t address)
{
	return (struct query){ .tid = tid,
			       .mode = mode,
			       .address = address,
			       .since = fragment->since,
			       .view = fragment->view };
}

/* Makes a transient answer to the query exact, unless that time is before any code. */
void lookup_exactly(struct sideband *sideband, struct query query, uint64_t time,
		    struct code_region *region);

/* The code at an address that one of the recording's samples names. */
struct code_region lookup_in_sample(struct sideband *sideband, const struct entry *sample,
				    enum cpu_mode mode, uint64_t address);

#endif
