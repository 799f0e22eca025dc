/* The sum of --format=folded and functions: one call tree for all recordings. */
#ifndef INJECT_OUTPUT_CALLS_STACKS_H
#define INJECT_OUTPUT_CALLS_STACKS_H

#include "format/text_output.h"
#include "inject/output/calls/tree.h"
#include "inject/output/sum.h"
#include "inject/plan.h"

struct stacks {
	struct labels labels;
	struct call_tree tree;
	bool has_calls, has_records, lacks_time; /* some recording does */
	struct text_output output;
	uint64_t lines;
};

extern const struct sum_steps stacks_sum;

/* Takes over the recording's tree. */
void stacks_add(struct sum *sum, struct call_tree *tree, const struct plan *plan);

#endif
