/* The native decoder's program counter: follows atoms and addresses through the code. */
#ifndef DECODE_ETM_NATIVE_WALKER_H
#define DECODE_ETM_NATIVE_WALKER_H

#include "decode/etm/flow/piece.h"

/* The architecture allows 15 entries. */
enum {
	RETURN_STACK_SIZE = 16
};

enum pc_source {
	PC_UNKNOWN,
	PC_UNDECIDED, /* in a gap after a patch site, which ends after so many atoms */
	PC_AWAITED,   /* after an indirect branch: an address follows, or the return stack has it */
	PC_TRACED,    /* from the trace, with no instruction since */
	PC_FOLLOWED,  /* from the code */
};

/* The part that lasts from one piece of a trace to the next. */
struct walk_state {
	enum pc_source source;
	uint64_t pc;
	uint64_t returns[RETURN_STACK_SIZE]; /* a ring */
	unsigned return_top, return_count;
	bool has_lost_returns; /* the trace unit's return stack may hold more than ours */

	/* While PC_UNDECIDED, `pc` is the one after the gap. */
	enum pc_source source_after_gap;
	uint32_t atoms_in_gap;
};

struct walker {
	struct walk_state *state;
	bool check_code;
	unsigned flavour;
	struct cached_region *cached; /* with `block`: where the program counter is, if looked up */
	block_id block;
	struct capability_view *capabilities; /* or NULL */
	struct decision *decisions;	      /* NULL, or a cache of them for its user to free */
	uint64_t inferred_sites;
	struct region_cache regions; /* last, for its slots */
};

/* `pattern` has up to 63 atoms, as in struct atom_packet, and then a 1. */
void walk_atoms(struct walker *walker, uint64_t pattern);
void walk_address(struct walker *walker, uint64_t address);
void walk_source_address(struct walker *walker, uint64_t address);
void walk_exception(struct walker *walker, enum exception_type type, uint64_t return_address,
		    bool address_is_branch_target);
void walk_sync(struct walker *walker);
void walk_gap(struct walker *walker, enum gap_reason reason);

/* As walk_atoms(), in missing code whose gap has been marked. */
void walk_lost_atom(struct walker *walker);

/* Looks up the block at the program counter, if it is known and its code is there. */
bool walk_find_block(struct walker *walker);

/*
 * For a caller that wrote edges by itself: follows the flow's last edge, which lies in `cached`,
 * and then the atoms in `pattern`.
 */
void walk_resume(struct walker *walker, uint64_t pattern);

/* The program counter, or 0 if it is not known. */
uint64_t walk_next_address(const struct walk_state *state);

bool walk_state_equal(const struct walk_state *a, const struct walk_state *b);

#endif
