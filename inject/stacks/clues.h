/* What the code tells of a branch that the trace does not. Any thread may ask. */
#ifndef INJECT_STACKS_CLUES_H
#define INJECT_STACKS_CLUES_H

#include "decode/isa/instruction.h"
#include "inject/stacks/names.h"

/* Where a branch leads, or a thread goes on. */
struct target {
	uint64_t address;	 /* or 0 */
	const struct site *site; /* NULL if that is 0 */
	struct named_file *file; /* the site's */
	/* For its function's label, and for code that only the sideband can place. */
	struct function_cache *cache;
	const struct query *when;
};

static inline struct placed_function target_function(const struct target *target)
{
	return function_at(target->cache, target->file, target->site, target->address);
}

enum branch_clue {
	CLUE_UNKNOWN,
	CLUE_NONE,
	/*
	 * The stack pointer was loaded just before: a switch of stacks, or a jump into an older
	 * frame. Of a call it is said only if the function that makes it has no way to return.
	 */
	CLUE_LOADS_SP,
	CLUE_DISPATCHES, /* a jump through a switch's table or a PLT's slot, which is as a direct
			    one */
	CLUE_BITS = 2,
	CLUES_PER_BYTE = 8 / CLUE_BITS,
};

/* For A64 user code in an ELF file; other code gives no clues. Call it before the next. */
void clues_prepare(struct named_file *file);

/* Of the call, return or indirect jump at that address. It is kept for clue_known(). */
enum branch_clue clue_find(struct named_file *file, const struct site *site, uint64_t address,
			   enum instruction_kind kind);

/* A file's clues, by the offset from an address at which it ran. */
struct clue_map {
	const _Atomic uint8_t *clues;
	uint64_t count, origin;
};

static inline struct clue_map clue_map_of(const struct named_file *file, const struct site *site,
					  uint64_t address)
{
	return (struct clue_map){ file->clues, file->clue_count,
				  address - site->bias - file->clues_start };
}

static inline enum branch_clue clue_known(const struct clue_map *map, uint32_t offset)
{
	uint64_t index = (map->origin + offset) / 4;
	unsigned clues;

	if (index >= map->count)
		return CLUE_NONE;
	clues = atomic_load_explicit(&map->clues[index / CLUES_PER_BYTE], memory_order_relaxed);
	return clues >> index % CLUES_PER_BYTE * CLUE_BITS & ((1 << CLUE_BITS) - 1);
}

/* The addresses of a function, or of one part of it. */
struct bounds {
	uint64_t start, size;
};

static inline bool bounds_have(struct bounds bounds, uint64_t address)
{
	return address - bounds.start < bounds.size;
}

/* Empty if no symbol covers the target. */
struct bounds target_bounds(const struct target *target);

/* Without a name, what looks like another function may be a part of the same. */
bool target_has_name(const struct target *target);

/* Whether it is where a function begins, or a program. */
bool target_is_start(const struct target *target);
bool target_is_entry_point(const struct target *target);

/* Whether that address lies in the target's function, in whichever part. */
bool target_shares_function(const struct target *target, uint64_t address);

const struct landing_pad *target_landing_pads(const struct target *target, size_t *count);

/* Whether a call could return there. */
bool target_follows_call(const struct target *target);

/* Whether the instruction at `address`, at the target's level, is a branch to itself. */
bool target_sees_dead_end(const struct target *target, uint64_t address);

/* The `adr` before it in its function that takes its address, as a handler's; or 0. */
uint64_t target_installer(const struct target *target);

/* Whether the code there does no more than return, as where swapcontext() resumes. */
bool target_only_returns(const struct target *target);

enum system_call {
	NO_SYSTEM_CALL,
	SYSTEM_CALL_UNKNOWN,
	SYSTEM_CALL_CLONE,
	SYSTEM_CALL_SIGRETURN,
	SYSTEM_CALL_OTHER,
};

/* The one that returns there. */
enum system_call target_system_call(const struct target *target);

#endif
