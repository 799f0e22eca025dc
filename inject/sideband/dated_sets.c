#include "inject/sideband/dated_sets.h"

enum {
	EARLIER,
	LATER
};

/* A set is an AA tree, ordered by moment. Node 0 stands for no node, and has level 0. */
struct dated_node {
	dated_set children[2];
	uint32_t item;
	uint32_t first_item; /* the lowest index in the subtree, and so the lowest sequence */
	uint8_t level;
	bool has_mixed_labels;
};

void dated_sets_free(struct dated_sets *sets)
{
	vec_free(&sets->items);
	vec_free(&sets->nodes);
}

static uint32_t checked_index(size_t count)
{
	if (count >= UINT32_MAX)
		give_up("the recording has too many mappings or threads");
	return (uint32_t)count;
}

uint32_t dated_sets_add(struct dated_sets *sets, struct dated item)
{
	*vec_add(&sets->items) = item;
	return checked_index(sets->items.count - 1);
}

static dated_set add_node(struct dated_sets *sets, struct dated_node node)
{
	if (!sets->nodes.count)
		*vec_add(&sets->nodes) = (struct dated_node){ 0 };
	*vec_add(&sets->nodes) = node;
	return checked_index(sets->nodes.count - 1);
}

static void summarise(struct dated_sets *sets, struct dated_node *node)
{
	const struct dated *items = sets->items.items;

	node->first_item = node->item;
	node->has_mixed_labels = false;
	for (unsigned side = EARLIER; side <= LATER; side++) {
		const struct dated_node *child = &sets->nodes.items[node->children[side]];

		if (!node->children[side])
			continue;
		if (child->first_item < node->first_item)
			node->first_item = child->first_item;
		node->has_mixed_labels |= child->has_mixed_labels ||
					  items[child->item].label != items[node->item].label;
	}
}

/* Puts the child on that side in its parent's place. */
static dated_set rotate(struct dated_sets *sets, dated_set parent, unsigned side)
{
	struct dated_node *nodes = sets->nodes.items;
	dated_set child = nodes[parent].children[side];

	nodes[parent].children[side] = nodes[child].children[!side];
	nodes[child].children[!side] = parent;
	summarise(sets, &nodes[parent]);
	summarise(sets, &nodes[child]);
	return child;
}

static dated_set balance(struct dated_sets *sets, dated_set set)
{
	struct dated_node *nodes = sets->nodes.items;

	if (nodes[nodes[set].children[EARLIER]].level == nodes[set].level)
		set = rotate(sets, set, EARLIER);
	if (nodes[nodes[nodes[set].children[LATER]].children[LATER]].level == nodes[set].level) {
		set = rotate(sets, set, LATER);
		nodes[set].level++;
	}
	return set;
}

static dated_set insert(struct dated_sets *sets, dated_set set, dated_set leaf)
{
	struct dated_node *node = &sets->nodes.items[set];
	const struct dated *items = sets->items.items;
	uint32_t item = sets->nodes.items[leaf].item;
	unsigned side;

	if (!set)
		return leaf;
	side = dated_before(&items[item], &items[node->item]) ? EARLIER : LATER;
	if (item < node->first_item)
		node->first_item = item;
	node->has_mixed_labels |= items[item].label != items[node->item].label;
	node->children[side] = insert(sets, node->children[side], leaf);
	return balance(sets, set);
}

void dated_sets_insert(struct dated_sets *sets, dated_set *set, uint32_t item)
{
	const struct dated_node leaf = { .item = item, .first_item = item, .level = 1 };

	*set = insert(sets, *set, add_node(sets, leaf));
}

dated_set dated_sets_copy(struct dated_sets *sets, dated_set set)
{
	struct dated_node node;

	if (!set)
		return 0;
	node = sets->nodes.items[set];
	for (unsigned side = EARLIER; side <= LATER; side++)
		node.children[side] = dated_sets_copy(sets, node.children[side]);
	return add_node(sets, node);
}

const struct dated *dated_sets_find(const struct dated_sets *sets, dated_set set,
				    const struct dated_search *search)
{
	const struct window *window = &search->window;
	unsigned near = search->wants_first ? EARLIER : LATER;

	while (set) {
		const struct dated_node *node = &sets->nodes.items[set];
		const struct dated *item = &sets->items.items[node->item], *nearer;
		bool is_left_out = search->left_out && item->label == *search->left_out;

		if (sets->items.items[node->first_item].moment.sequence >= window->horizon ||
		    (is_left_out && !node->has_mixed_labels))
			break;
		if (!moment_before(window->after, item->moment)) {
			set = node->children[LATER];
		} else if (!moment_before(item->moment, window->before)) {
			set = node->children[EARLIER];
		} else {
			nearer = dated_sets_find(sets, node->children[near], search);
			if (nearer || (item->moment.sequence < window->horizon && !is_left_out))
				return nearer ? nearer : item;
			set = node->children[!near];
		}
	}
	return NULL;
}
