#include "inject/sideband/mappings.h"

#include "base/bytes.h"
#include "base/table.h"

enum {
	MAX_UNINDEXED = 64, /* most processes have fewer, and an index would outweigh them */
	DIGIT_BITS = 2,
	FAN_OUT = 1 << DIGIT_BITS,
	/* The first nodes are the roots, so 0 is no child. */
	COVER_ROOT = 0,
	BOUND_ROOT = 1,
};

/* An aligned block of addresses in a radix tree. Levels at which nothing branches are left out. */
struct node {
	uint64_t first, last;
	uint32_t children[FAN_OUT];
	dated_set set;
};

/*
 * Two radix trees. In the cover tree, a mapping is in the sets of the largest blocks that it fills,
 * so those that hold an address lie on the path to it. In the bound tree, it is in the set of
 * every block in which it starts or ends.
 */
struct mapping_index {
	struct dated_sets sets; /* its items are in step with the mappings */
	VEC(struct node) nodes;
};

void mappings_free(struct mappings *mappings)
{
	if (mappings->index) {
		dated_sets_free(&mappings->index->sets);
		vec_free(&mappings->index->nodes);
		free(mappings->index);
	}
	vec_free(&mappings->all);
}

static uint64_t code_label(const struct mapping *mapping)
{
	const uint64_t code[] = { (uintptr_t)mapping->file, mapping->start - mapping->file_offset };

	return table_hash(0, code, sizeof(code));
}

static bool holds(const struct node *node, uint64_t address)
{
	return node->first <= address && address <= node->last;
}

/* The node has more than one address. */
static unsigned digit_of(const struct node *node, uint64_t address)
{
	unsigned bits = 64 - (unsigned)__builtin_clzll(node->last - node->first);

	return address >> (bits - DIGIT_BITS) & (FAN_OUT - 1);
}

static uint32_t add_node(struct mapping_index *index, uint64_t first, uint64_t last)
{
	*vec_add(&index->nodes) = (struct node){ .first = first, .last = last };
	return (uint32_t)(index->nodes.count - 1);
}

/* Adds the smallest block that holds both the node `below` and another block. */
static uint32_t add_parent(struct mapping_index *index, uint32_t below, uint64_t first,
			   uint64_t last)
{
	const struct node old = index->nodes.items[below];
	uint64_t differing = min64(first, old.first) ^ max64(last, old.last), mask = 0;
	uint32_t parent;

	while (mask < differing)
		mask = mask << DIGIT_BITS | (FAN_OUT - 1);
	parent = add_node(index, first & ~mask, first | mask);
	index->nodes.items[parent].children[digit_of(&index->nodes.items[parent], old.first)] =
		below;
	return parent;
}

/* The next node on the way from `parent` down to a block, which is added if need be. */
static uint32_t descend(struct mapping_index *index, uint32_t root, uint32_t parent, uint64_t first,
			uint64_t last)
{
	unsigned digit = digit_of(&index->nodes.items[parent], first);
	uint32_t old = index->nodes.items[parent].children[digit], child;

	if (old && holds(&index->nodes.items[old], first) && holds(&index->nodes.items[old], last))
		return old;
	child = old ? add_parent(index, old, first, last) : add_node(index, first, last);
	if (old && root == BOUND_ROOT)
		index->nodes.items[child].set =
			dated_sets_copy(&index->sets, index->nodes.items[old].set);
	return index->nodes.items[parent].children[digit] = child;
}

static void add_cover(struct mapping_index *index, uint64_t first, uint64_t last, uint32_t item)
{
	uint32_t at = COVER_ROOT;

	while (index->nodes.items[at].first != first || index->nodes.items[at].last != last)
		at = descend(index, COVER_ROOT, at, first, last);
	dated_sets_insert(&index->sets, &index->nodes.items[at].set, item);
}

/* The path to `other`, if that is not NULL, has the item already. */
static void add_bound(struct mapping_index *index, uint64_t address, const uint64_t *other,
		      uint32_t item)
{
	for (uint32_t at = BOUND_ROOT;
	     index->nodes.items[at].first != index->nodes.items[at].last;) {
		at = descend(index, BOUND_ROOT, at, address, address);
		if (!other || !holds(&index->nodes.items[at], *other))
			dated_sets_insert(&index->sets, &index->nodes.items[at].set, item);
	}
}

static uint64_t largest_block(uint64_t start, uint64_t end)
{
	uint64_t size = 1;

	while (size <= (end - start) / FAN_OUT && start % (size * FAN_OUT) == 0)
		size *= FAN_OUT;
	return size;
}

static void add_to_index(struct mapping_index *index, const struct mapping *mapping)
{
	uint32_t item = dated_sets_add(&index->sets,
				       (struct dated){ mapping->moment, code_label(mapping) });

	for (uint64_t at = mapping->start, size; at < mapping->end; at += size) {
		size = largest_block(at, mapping->end);
		add_cover(index, at, at + size - 1, item);
	}
	add_bound(index, mapping->start, NULL, item);
	add_bound(index, mapping->end, &mapping->start, item);
}

void mappings_add(struct mappings *mappings, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return;
	*vec_add(&mappings->all) = *mapping;
	if (mappings->all.count <= MAX_UNINDEXED)
		return;
	if (!mappings->index) {
		mappings->index = xzalloc(sizeof(*mappings->index));
		add_node(mappings->index, 0, UINT64_MAX);
		add_node(mappings->index, 0, UINT64_MAX);
	}
	for (size_t i = mappings->index->sets.items.count; i < mappings->all.count; i++)
		add_to_index(mappings->index, &mappings->all.items[i]);
}

static const struct dated *find_in_index(const struct mapping_index *index, uint64_t address,
					 const struct dated_search *search)
{
	const struct node *node = &index->nodes.items[COVER_ROOT];
	const struct dated *best = NULL;

	while (holds(node, address)) {
		const struct dated *found = dated_sets_find(&index->sets, node->set, search);
		uint32_t child =
			node->first == node->last ? 0 : node->children[digit_of(node, address)];

		if (found && (!best || dated_before(found, best) == search->wants_first))
			best = found;
		if (!child)
			break;
		node = &index->nodes.items[child];
	}
	return best;
}

static const struct mapping *find_in_list(const struct mappings *mappings, uint64_t address,
					  const struct dated_search *search)
{
	const struct mapping *best = NULL;

	for (size_t i = 0; i < mappings->all.count; i++) {
		const struct mapping *mapping = &mappings->all.items[i];

		if (address < mapping->start || address >= mapping->end ||
		    !window_holds(&search->window, mapping->moment) ||
		    (search->left_out && code_label(mapping) == *search->left_out))
			continue;
		if (!best || moment_before(mapping->moment, best->moment) == search->wants_first)
			best = mapping;
	}
	return best;
}

static const struct mapping *find(const struct mappings *mappings, uint64_t address,
				  struct dated_search search)
{
	const struct dated *found;

	if (!mappings->index)
		return find_in_list(mappings, address, &search);
	found = find_in_index(mappings->index, address, &search);
	return found ? &mappings->all.items[found - mappings->index->sets.items.items] : NULL;
}

const struct mapping *mappings_first(const struct mappings *mappings, uint64_t address,
				     struct window window)
{
	return find(mappings, address, (struct dated_search){ window, true, NULL });
}

const struct mapping *mappings_last(const struct mappings *mappings, uint64_t address,
				    struct window window)
{
	return find(mappings, address, (struct dated_search){ window, false, NULL });
}

const struct mapping *mappings_last_unlike(const struct mappings *mappings, uint64_t address,
					   struct window window, const struct mapping *unlike)
{
	const uint64_t label = code_label(unlike);

	return find(mappings, address, (struct dated_search){ window, false, &label });
}

struct narrowing {
	uint64_t address, start, end;
	struct window window;
};

static void cut_at(struct narrowing *range, uint64_t bound)
{
	if (bound <= range->address)
		range->start = max64(range->start, bound);
	else
		range->end = min64(range->end, bound);
}

static void narrow_below(const struct mapping_index *index, const struct node *node,
			 struct narrowing *range)
{
	uint64_t nearest = min64(max64(range->address, node->first), node->last);
	unsigned home = digit_of(node, nearest);

	/* Nearer children come first, so that a bound in one of them rules out the farther. */
	for (unsigned i = 0; i < FAN_OUT; i++) {
		uint32_t at = node->children[i <= home ? home - i : i];
		const struct node *child = &index->nodes.items[at];

		if (!at || child->last <= range->start || child->first >= range->end ||
		    (!holds(child, range->address) &&
		     !dated_sets_last(&index->sets, child->set, range->window)))
			continue;
		if (child->first != child->last)
			narrow_below(index, child, range);
		else if (dated_sets_last(&index->sets, child->set, range->window))
			cut_at(range, child->first);
	}
}

void mappings_narrow(const struct mappings *mappings, uint64_t address, struct window window,
		     uint64_t *start, uint64_t *end)
{
	struct narrowing range = { address, *start, *end, window };

	if (mappings->index)
		narrow_below(mappings->index, &mappings->index->nodes.items[BOUND_ROOT], &range);
	for (size_t i = 0; !mappings->index && i < mappings->all.count; i++) {
		const struct mapping *mapping = &mappings->all.items[i];

		if (window_holds(&window, mapping->moment)) {
			cut_at(&range, mapping->start);
			cut_at(&range, mapping->end);
		}
	}
	*start = range.start;
	*end = range.end;
}
