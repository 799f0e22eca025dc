#include "inject/output/calls/tree.h"

enum {
	FIRST_SLOT_COUNT = 1024
};

void tree_init(struct call_tree *tree)
{
	*tree = (struct call_tree){ .slots = xcalloc(FIRST_SLOT_COUNT, sizeof(*tree->slots)),
				    .slot_count = FIRST_SLOT_COUNT };
	*vec_add(&tree->nodes) = (struct node){ 0 };
}

void tree_free(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	free(tree->slots);
	tree->slots = NULL;
}

/* The node's slot, or the free one that it would get. */
static inline struct node_slot *slot_of(const struct call_tree *tree, uint32_t parent,
					uint32_t label)
{
	for (size_t at =
		     (parent + label * UINT32_C(0x9e3779b1)) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
	     ; at++) {
		struct node_slot *slot = &tree->slots[at & (tree->slot_count - 1)];

		if ((slot->parent == parent && slot->label == label) || !slot->node)
			return slot;
	}
}

static void put_node(struct call_tree *tree, uint32_t index)
{
	const struct node *node = &tree->nodes.items[index];

	*slot_of(tree, node->parent, node->label) =
		(struct node_slot){ node->parent, node->label, index };
}

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = (uint32_t)tree->nodes.count, first = child;

	if (child > INT32_MAX)
		give_up("there are more than 2 billion distinct call stacks");
	*vec_add(&tree->nodes) = (struct node){ .parent = parent, .label = label };
	if (2 * tree->nodes.count > tree->slot_count) {
		free(tree->slots);
		tree->slot_count *= 2;
		tree->slots = xcalloc(tree->slot_count, sizeof(*tree->slots));
		first = 1;
	}
	while (first <= child)
		put_node(tree, first++);
	return child;
}

uint32_t tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = slot_of(tree, parent, label)->node;

	return child ? child : add_node(tree, parent, label);
}

void tree_merge(struct call_tree *tree, struct call_tree *more)
{
	uint32_t *places;

	if (tree->nodes.count < more->nodes.count) {
		struct call_tree smaller = *tree;

		*tree = *more;
		*more = smaller;
	}
	places = xcalloc(more->nodes.count, sizeof(*places));
	for (size_t i = 1; i < more->nodes.count; i++) {
		const struct node *from = &more->nodes.items[i];
		struct node *to;

		places[i] = tree_child(tree, places[from->parent], from->label);
		to = &tree->nodes.items[places[i]];
		to->instructions += from->instructions;
		to->nanoseconds += from->nanoseconds;
		to->calls += from->calls;
	}
	free(places);
	tree_free(more);
}

struct family {
	uint32_t first_child, next_sibling;
};

/* The nodes in the order of their labels' text. It is a counting sort. */
static uint32_t *sort_nodes(const struct call_tree *tree, const struct labels *labels)
{
	uint32_t *ranks = labels_rank(labels);
	uint32_t *starts = xcalloc(labels->list.count + 1, sizeof(*starts));
	uint32_t *sorted = xcalloc(tree->nodes.count, sizeof(*sorted));

	for (size_t i = 0; i < tree->nodes.count; i++)
		starts[ranks[tree->nodes.items[i].label] + 1]++;
	for (size_t rank = 0; rank < labels->list.count; rank++)
		starts[rank + 1] += starts[rank];
	for (uint32_t i = 0; i < tree->nodes.count; i++)
		sorted[starts[ranks[tree->nodes.items[i].label]]++] = i;
	free(ranks);
	free(starts);
	return sorted;
}

static struct family *link_families(const struct call_tree *tree, const struct labels *labels)
{
	struct family *families = xcalloc(tree->nodes.count, sizeof(*families));
	uint32_t *sorted = sort_nodes(tree, labels);

	for (size_t i = tree->nodes.count; i--;) {
		struct family *parent = &families[tree->nodes.items[sorted[i]].parent];

		if (sorted[i] == TREE_ROOT)
			continue;
		families[sorted[i]].next_sibling = parent->first_child;
		parent->first_child = sorted[i];
	}
	free(sorted);
	return families;
}

void tree_visit(const struct call_tree *tree, const struct labels *labels,
		const struct tree_visitor *visitor)
{
	struct family *families = link_families(tree, labels);
	const struct node *nodes = tree->nodes.items;

	for (uint32_t at = families[TREE_ROOT].first_child, next; at; at = next) {
		visitor->enter(visitor->context, &nodes[at]);
		for (next = families[at].first_child; !next && at; at = nodes[at].parent) {
			visitor->leave(visitor->context, &nodes[at]);
			next = families[at].next_sibling;
		}
	}
	free(families);
}
