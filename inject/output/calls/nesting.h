/* Where a slice lies in a timeline, so that viewers nest it rightly and do not drop it. */
#ifndef INJECT_OUTPUT_CALLS_NESTING_H
#define INJECT_OUTPUT_CALLS_NESTING_H

#include "inject/stacks/root.h"

struct nesting {
	uint32_t label; /* NO_LABEL if it is not drawn */
	uint32_t level; /* higher than that of any slice around it */
	uint64_t begin;
	bool may_tie; /* the slice around it may have the same extent */
};

struct nesting nesting_of_call(const struct stack *stack, struct activation *call);
struct nesting nesting_of_absence(const struct stack *stack, const struct absence *absence);

#endif
