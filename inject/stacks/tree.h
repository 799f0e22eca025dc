/* A node for each distinct call stack, with what ran there. All threads add to one tree at once. */
#ifndef INJECT_STACKS_TREE_H
#define INJECT_STACKS_TREE_H

#include <stdatomic.h>

#include "inject/stacks/labels.h"

enum {
	TREE_ROOT,
	TREE_SHARDS = 64,
	TREE_CACHE_SIZE = 1 << 14,
	TREE_DELAY = 8,
};

struct node {
	uint32_t parent, label;
	uint64_t weight; /* its own */
};

struct call_tree {
	struct tree_shard {
		_Alignas(64) pthread_mutex_t lock;
		/* By parent and label: the index of the weight, above the node's number. */
		struct table nodes;
		VEC(uint64_t) weights;
	} shards[TREE_SHARDS];
	_Atomic uint32_t count; /* of nodes, but for the root. A parent has a lower number */
};

/* A thread's way into a tree: the nodes that it has used lately. Zeros and `tree` make one. */
struct tree_cache {
	struct call_tree *tree;
	struct cached_node {
		uint64_t key;
		uint64_t weight; /* that has yet to be added to the node */
		uint32_t number, index;
	} slots[TREE_CACHE_SIZE];
	struct delayed_weight {
		uint64_t key, weight;
	} delayed[TREE_DELAY]; /* while their slots are fetched */
	size_t next_delayed;
};

struct call_tree *tree_new(void) NEVER_NULL;
void tree_free(struct call_tree *tree);

/* These add the node if it is new. The first returns its number. */
uint32_t tree_child(struct tree_cache *cache, uint32_t parent, uint32_t label);
void tree_add(struct tree_cache *cache, uint32_t parent, uint32_t label, uint64_t weight);

/* Moves all weights to the tree. */
void tree_flush(struct tree_cache *cache);

/* The rest is for trees that no thread adds to. This frees one, and returns the other. */
struct call_tree *tree_merge(struct call_tree *a, struct call_tree *b) NEVER_NULL;

struct tree_visitor {
	void (*enter)(void *context, const struct node *node);
	void (*leave)(void *context, const struct node *node);
	void *context;
};

/*
 * Goes through all but the root, depth first, with children in the order of their labels' text.
 * The weight of a path of more than `most` nodes moves to one with LABEL_DEEPER for its middle.
 */
void tree_visit(struct call_tree *tree, const struct labels *labels, uint32_t most,
		const struct tree_visitor *visitor);

#endif
