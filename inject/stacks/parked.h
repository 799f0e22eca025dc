/*
 * The stacks of a process that wait to be resumed. Equal ones are one entry. The trace does not say
 * which is resumed, so a thread keeps the candidates that fit, until its returns leave only one.
 */
#ifndef INJECT_STACKS_PARKED_H
#define INJECT_STACKS_PARKED_H

#include "inject/stacks/stack.h"

struct parked {
	unsigned users;
	bool is_listed;
	bool is_doubtful; /* it is not known how many wait so, and it stays for good */
	uint64_t waiting, resumed;
	uint64_t hash;
	size_t count;
	struct saved_frame frames[];
};

/* All zeros is an empty one. */
struct parking {
	VEC(struct parked *) list;
	struct table by_hash; /* the latest of each */
	size_t frames;
	bool has_strangers; /* others wait too, so none is known to be the only one that fits */
};

struct candidate {
	struct parked *parked;
	size_t count; /* the last of these frames is the one that runs; 0 if any may */
};

struct candidates {
	VEC(struct candidate) list;
};

/* How an address may belong to a frame. */
enum fit {
	FIT_RETURN,   /* its call returns there */
	FIT_SIGNAL,   /* a signal has interrupted it, in that function */
	FIT_FUNCTION, /* it is of that function */
};

struct wanted {
	enum fit fit;
	uint64_t address;
	struct bounds function;
};

/* It has one user. */
struct parked *parked_new(const struct saved_frames *saved) NEVER_NULL;

/* Makes `*held` that one, in place of the one it was. Either may be NULL. */
void parked_hold(struct parked **held, struct parked *parked);

void parking_clear(struct parking *parking);

/* One more waits so. Returns the entry, or NULL if there is no room. */
struct parked *parking_add(struct parking *parking, struct parked *like, bool is_doubtful);

void candidates_clear(struct candidates *candidates);

/* Adds a candidate for each of the entry's newest `reach` frames that fits. */
void candidates_add(struct candidates *candidates, struct parked *parked, size_t reach,
		    const struct wanted *wanted);

/* Whether the frame that runs may have been left for that place, in some candidate. */
bool candidates_fit(const struct candidates *candidates, const struct wanted *wanted);

/* It has been left so. Keeps the candidates that allow it. */
void candidates_narrow(struct candidates *candidates, const struct wanted *wanted);

/*
 * Gives the frames that all have in common, and makes the oldest of those the one that runs. Once
 * nothing is left to decide, there are no candidates. If one stack fits alone it waits no longer,
 * and `*taken` holds it.
 */
void candidates_merge(struct candidates *candidates, struct parking *parking,
		      struct saved_frames *common, struct parked **taken);

/* Appends the candidate's older frames, and then `newer`, whose first is the one that runs. */
void candidate_join(const struct candidate *candidate, const struct saved_frames *newer,
		    struct saved_frames *joined);

#endif
