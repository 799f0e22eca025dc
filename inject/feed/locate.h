/* Whose code a fragment's trace ran. A `time` of 0 says that it is not known more closely. */
#ifndef INJECT_FEED_LOCATE_H
#define INJECT_FEED_LOCATE_H

#include "inject/feed/entry.h"
#include "inject/feed/fragment.h"
#include "inject/timeline/resolver.h"

/* For trace that does not name its thread. */
struct tenancy locate_thread(struct timeline *timeline, const struct fragment *fragment,
			     uint32_t cpu, uint64_t time);

/* Whether some of that trace may be another thread's than locate_thread() says. */
bool locate_is_unsure(struct timeline *timeline, const struct fragment *fragment, uint32_t cpu,
		      bool is_dated);

enum context_kind {
	CONTEXT_KNOWN,
	CONTEXT_FOREIGN, /* no record knows it, yet they say who ran: another PID namespace */
	CONTEXT_UNKNOWN, /* no record knows it, and none says better */
};

enum context_kind locate_context(struct timeline *timeline, const struct fragment *fragment,
				 uint32_t context);

/* A question about all of the fragment's time. */
static inline struct question locate_question(const struct fragment *fragment, uint32_t tid,
					      enum cpu_mode mode, uint64_t address)
{
	return (struct question){ tid, mode, address, fragment->since, fragment->view };
}

/* Makes a transient answer to `question` exact, unless that time is before any code. */
void locate_exactly(struct timeline *timeline, struct question question, uint64_t time,
		    struct code_region *region);

/* The code at an address that one of the recording's samples names. */
struct code_region locate_in_sample(struct timeline *timeline, const struct entry *sample,
				    enum cpu_mode mode, uint64_t address);

#endif
