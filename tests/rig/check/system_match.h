/*
 * Holds what traceinject makes of a whole-system recording against the path that ran. Each
 * comparison runs traceinject, prints its findings as `name value` lines, and shows examples on
 * lines that start with `#`. What must hold is left to the caller.
 */
#ifndef TESTS_RIG_CHECK_SYSTEM_MATCH_H
#define TESTS_RIG_CHECK_SYSTEM_MATCH_H

#include "tests/rig/emulate/system_path.h"
#include "tests/rig/kallsyms.h"
#include "tests/rig/write/capture.h"

#define SYSTEM_UNPLACED UINT32_MAX

struct system_decoded {
	uint64_t address;
	uint64_t time;
	uint32_t tid;
	uint32_t step; /* of the path, or SYSTEM_UNPLACED if losses leave that in doubt */
};

struct system_match {
	/* Set by the caller, with the rest zero. */
	struct system_path path;
	const bool *traced; /* for each step */
	struct rig_kallsyms kallsyms;
	struct rig_clock clock;
	const char *command; /* for sh: runs traceinject on the recording, given more options */

	struct system_decoded *decoded[SYSTEM_CPUS];
	size_t decoded_count[SYSTEM_CPUS];
};

/*
 * Every instruction, in order, and its thread. It must come first.
 *
 *	kernel.ran, user.ran	instructions in the trace
 *	.lost			of those, the ones that were not decoded
 *	.invented		executions of an address beyond those that it had
 *	misplaced		decoded instructions that do not fit the path in their order
 *	wrong_thread
 */
void system_compare_instructions(struct system_match *match);

/*
 * The kernel's frames in the call chains of `g`.
 *
 *	chains.right
 *	chains.short		that lack outer frames which the path shows
 *	chains.wrong
 */
void system_compare_chains(const struct system_match *match);

/*
 * The branch stacks that `L` adds to the recording's own samples.
 *
 *	stacks.right		that begin with the branches before the sample's interrupt
 *	stacks.empty
 *	stacks.wrong
 */
void system_compare_branch_stacks(const struct system_match *match);

/*
 * The calls of each kernel function in the function table.
 *
 *	calls.ran, calls.lost, calls.invented	summed over the functions
 *	calls.ran.NAME, calls.decoded.NAME
 */
void system_compare_calls(const struct system_match *match);

static inline uint64_t system_time(const struct system_match *match, uint64_t ns)
{
	return rig_clock_time(match->clock, ns / SYSTEM_NS_PER_TICK);
}

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

#endif
