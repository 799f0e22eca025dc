/*
 * Address spaces through time. No mapping is ever replaced: a lookup picks among all mappings by
 * their times, so records may be added in any order of time and a fork copies nothing.
 */
#ifndef INJECT_SIDEBAND_SPACES_H
#define INJECT_SIDEBAND_SPACES_H

#include "inject/sideband/expiring_table.h"
#include "inject/sideband/mappings.h"

/* Spaces that belong to no process; the others are named by pid. */
#define SPACE_KERNEL (UINT64_C(1) << 32)
#define SPACE_GUEST_KERNEL (SPACE_KERNEL + 1)
#define SPACE_GUEST_USER (SPACE_KERNEL + 2)
/* Address 0 of this one tells, in `file_offset`, where the process has mapped its jitdump. */
#define SPACE_JITDUMP(pid) (2 * SPACE_KERNEL + (pid))

struct spaces {
	struct expiring_table by_id;
	struct hole_cache *holes;
};

void spaces_init(struct spaces *spaces);
void spaces_free(struct spaces *spaces);

/* These three are called in the order of the sequence numbers. */
void spaces_map(struct spaces *spaces, uint64_t id, const struct mapping *mapping);
void spaces_exec(struct spaces *spaces, uint32_t pid, struct moment moment);
void spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent, struct moment moment);

/*
 * Lets the spaces of the processes in `ended` expire, except for those from which another process
 * still inherits at `time` or later.
 */
void spaces_expire(struct spaces *spaces, const struct table *ended, uint64_t time,
		   struct viewpoint reader);
void spaces_release(struct spaces *spaces, struct viewpoint oldest);

static inline bool spaces_has(const struct spaces *spaces, uint64_t id)
{
	return table_get(&spaces->by_id.current, id);
}

/* Whether anything was ever mapped in the range. */
bool spaces_overlap(const struct spaces *spaces, uint64_t id, uint64_t start, uint64_t end);

/* What is at an address, and for which addresses and times that is the answer. */
struct placement {
	const struct mapping *mapping; /* NULL in a hole; valid until the next is added */
	uint64_t start, end;
	uint64_t from, until;
	uint64_t born;	/* the exec or fork that began the space, by its sequence number */
	uint64_t owner; /* the space that made the mapping, which may be an ancestor */
	bool is_moved;	/* see anonymous.h */
};

struct placement spaces_find(const struct spaces *spaces, uint64_t id, uint64_t address,
			     struct viewpoint view);

/* The same, but `from` goes back over mappings that repeat the code, no further than to `since`. */
struct placement spaces_find_since(const struct spaces *spaces, uint64_t id, uint64_t address,
				   uint64_t since, struct viewpoint view);

#endif
