/* From a thread and an address to the code there, and to what a sample of it should say. */
#ifndef INJECT_SIDEBAND_LOOKUP_H
#define INJECT_SIDEBAND_LOOKUP_H

#include "decode/region.h"
#include "inject/code/extent.h"
#include "inject/sideband/sideband.h"

/*
 * A thread in a file at a level. For one horizon, equal sites are one object, which lives as long
 * as that horizon is held: see sideband_hold().
 */
struct site {
	struct code_file *file;
	uint64_t bias;		   /* see code_file_bias() */
	uint64_t earliest, latest; /* the times at which perf finds this thread and mapping */
	uint64_t thread_born, space_born; /* they tell reused IDs, and programs, apart */
	uint32_t pid, tid;
	uint32_t mode;	    /* an enum cpu_mode */
	uint32_t ambiguous; /* something else was mapped here earlier in the window */
};

struct query {
	uint32_t tid;
	enum cpu_mode mode; /* MODE_UNKNOWN leaves it to the address */
	uint64_t address;
	uint64_t since;		    /* the code ran at some time from this... */
	struct viewpoint view;	    /* ...up to this */
	bool expects_live_patching; /* see struct etm_piece */
};

/* The region's tag is its site. It is transient if the answer changes within the window. */
struct code_region sideband_lookup(struct sideband *sideband, const struct query *query);

/*
 * The site of a branch's target, if the trace pauses before it gets there; NULL if that is 0.
 * `when` has the times of the trace.
 */
const struct site *sideband_site_beyond(struct sideband *sideband, struct query when,
					const struct site *from, uint64_t target);

static inline uint64_t site_time(const struct site *site, uint64_t time)
{
	return max64(min64(time, site->latest), site->earliest);
}

#endif
