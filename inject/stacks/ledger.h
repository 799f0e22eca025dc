/*
 * What has run under a root whose callers may yet be proved. It is a small tree for the consumer to
 * fill, and is handed back when the root ends. Most roots end in the task in which they began. The
 * ledgers of the others go through batches, and are added up as those are committed.
 */
#ifndef INJECT_STACKS_LEDGER_H
#define INJECT_STACKS_LEDGER_H

#include "inject/output/output.h"

enum {
	LEDGER_WEIGHTS = 3
};

/* The label of a node whose parent is 0 says how many callers had been proved before it ran. */
struct ledger_node {
	uint32_t parent, label;
	uint64_t weights[LEDGER_WEIGHTS];
};

struct ledger {
	VEC(struct ledger_node) nodes; /* the first is none. A parent comes before its children */
	struct table by_key;
	uint32_t latest;       /* the last child of 0 that was asked for */
	VEC(uint32_t) callers; /* their labels, the innermost first */
};

/* What lies below the last of the callers. */
struct ledger_end {
	uint64_t outer_id; /* another pending root; or 0 */
	uint32_t outer_callers;
	uint32_t is_whole; /* nothing does, rather than unknown callers */
};

struct ledger *ledger_new(void) NEVER_NULL;

/* `ledger` may be NULL. */
void ledger_free(struct ledger *ledger);

/* Adds the node if it is new, and returns its index. */
uint32_t ledger_child(struct ledger *ledger, uint32_t parent, uint32_t label);

/* The node for what runs once that many callers have been proved. */
static inline uint32_t ledger_after(struct ledger *ledger, uint32_t callers)
{
	if (!ledger->latest || ledger->nodes.items[ledger->latest].label != callers)
		ledger->latest = ledger_child(ledger, 0, callers);
	return ledger->latest;
}

/* Appends a share of the ledger of the root with that ID. `end` is NULL unless it is the last. */
void ledger_put(struct buffer *batch, uint64_t id, const struct ledger *ledger,
		const struct ledger_end *end);

/* Adds those of a batch to `shared`, which is by ID, and gives the consumer each that is complete.
 */
void ledgers_commit(struct table *shared, struct output *output, const struct buffer *batch);
void ledgers_free(struct table *shared);

#endif
