/* A node for each distinct call stack, with what ran there. */
#ifndef INJECT_OUTPUT_CALLS_TREE_H
#define INJECT_OUTPUT_CALLS_TREE_H

#include "inject/output/calls/labels.h"

enum {
	TREE_ROOT
};

struct node {
	uint32_t parent, label;
	uint64_t instructions, nanoseconds; /* its own */
	uint64_t calls;
};

struct node_slot {
	uint32_t parent, label, node;
};

struct call_tree {
	VEC(struct node) nodes;	 /* a parent comes before its children */
	struct node_slot *slots; /* a hash table of them, but for the root */
	size_t slot_count;
};

void tree_init(struct call_tree *tree);
void tree_free(struct call_tree *tree);

/* Adds the node if it is new. */
uint32_t tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);

/* Adds `more` to the tree, and frees it. */
void tree_merge(struct call_tree *tree, struct call_tree *more);

struct tree_visitor {
	void (*enter)(void *context, const struct node *node);
	void (*leave)(void *context, const struct node *node);
	void *context;
};

/* Goes through all but the root, depth first, with children in the order of their labels' text. */
void tree_visit(const struct call_tree *tree, const struct labels *labels,
		const struct tree_visitor *visitor);

#endif
