#include "inject/stacks/tree.h"

struct call_tree *tree_new(void)
{
	struct call_tree *tree = xaligned_alloc(_Alignof(struct call_tree), sizeof(*tree));

	for (size_t i = 0; i < TREE_SHARDS; i++)
		tree->shards[i] = (struct tree_shard){ .lock = PTHREAD_MUTEX_INITIALIZER };
	tree->count = 0;
	return tree;
}

void tree_free(struct call_tree *tree)
{
	for (size_t i = 0; tree && i < TREE_SHARDS; i++) {
		table_free(&tree->shards[i].nodes, NULL);
		vec_free(&tree->shards[i].weights);
	}
	free(tree);
}

static struct tree_shard *shard_of(struct call_tree *tree, uint64_t key)
{
	return &tree->shards[(key + (key >> 32)) % TREE_SHARDS];
}

static struct cached_node find_node(struct call_tree *tree, uint64_t key)
{
	struct tree_shard *shard = shard_of(tree, key);
	uintptr_t value;

	pthread_mutex_lock(&shard->lock);
	value = (uintptr_t)table_get(&shard->nodes, key);
	if (!value) {
		value = shard->weights.count << 32 | ++tree->count;
		table_put(&shard->nodes, key, (void *)value);
		*vec_add(&shard->weights) = 0;
	}
	pthread_mutex_unlock(&shard->lock);
	if ((uint32_t)value > INT32_MAX)
		give_up("there are more than 2 billion distinct call stacks");
	return (struct cached_node){ key, 0, (uint32_t)value, (uint32_t)(value >> 32) };
}

static void flush_slot(struct call_tree *tree, struct cached_node *slot)
{
	struct tree_shard *shard = shard_of(tree, slot->key);

	if (!slot->weight)
		return;
	pthread_mutex_lock(&shard->lock);
	shard->weights.items[slot->index] += slot->weight;
	pthread_mutex_unlock(&shard->lock);
	slot->weight = 0;
}

static uint64_t key_of(uint32_t parent, uint32_t label)
{
	return (uint64_t)parent << 32 | label;
}

static struct cached_node *slot_of(struct tree_cache *cache, uint64_t key)
{
	return &cache->slots[(key * UINT64_C(0x9e3779b97f4a7c15) >> 48) % TREE_CACHE_SIZE];
}

/* No key is 0, as every node has a label. */
static inline struct cached_node *find_slot(struct tree_cache *cache, uint64_t key)
{
	struct cached_node *slot = slot_of(cache, key);

	if (slot->key != key) {
		flush_slot(cache->tree, slot);
		*slot = find_node(cache->tree, key);
	}
	return slot;
}

uint32_t tree_child(struct tree_cache *cache, uint32_t parent, uint32_t label)
{
	return find_slot(cache, key_of(parent, label))->number;
}

static void add_delayed(struct tree_cache *cache, struct delayed_weight *delayed)
{
	if (delayed->key)
		find_slot(cache, delayed->key)->weight += delayed->weight;
	delayed->key = 0;
}

void tree_add(struct tree_cache *cache, uint32_t parent, uint32_t label, uint64_t weight)
{
	struct delayed_weight *delayed = &cache->delayed[cache->next_delayed++ % TREE_DELAY];

	add_delayed(cache, delayed);
	*delayed = (struct delayed_weight){ key_of(parent, label), weight };
	__builtin_prefetch(slot_of(cache, delayed->key));
}

void tree_flush(struct tree_cache *cache)
{
	for (size_t i = 0; i < TREE_DELAY; i++)
		add_delayed(cache, &cache->delayed[i]);
	for (size_t i = 0; i < TREE_CACHE_SIZE; i++)
		flush_slot(cache->tree, &cache->slots[i]);
}

/* By number. */
static struct node *list_nodes(const struct call_tree *tree)
{
	struct node *nodes = xcalloc(tree->count + 1, sizeof(*nodes));

	for (const struct tree_shard *shard = tree->shards; shard < tree->shards + TREE_SHARDS;
	     shard++) {
		table_for_each(slot, &shard->nodes) {
			uintptr_t value = (uintptr_t)slot->value;

			nodes[(uint32_t)value] =
				(struct node){ (uint32_t)(slot->key >> 32), (uint32_t)slot->key,
					       shard->weights.items[value >> 32] };
		}
	}
	return nodes;
}

struct call_tree *tree_merge(struct call_tree *a, struct call_tree *b)
{
	struct call_tree *larger = a->count < b->count ? b : a, *smaller = larger == a ? b : a;
	struct node *nodes = list_nodes(smaller);
	uint32_t *numbers = xcalloc(smaller->count + 1, sizeof(*numbers)); /* in the larger */

	for (size_t i = 1; i <= smaller->count; i++) {
		struct cached_node node =
			find_node(larger, key_of(numbers[nodes[i].parent], nodes[i].label));

		numbers[i] = node.number;
		node.weight = nodes[i].weight;
		flush_slot(larger, &node);
	}
	free(nodes);
	free(numbers);
	tree_free(smaller);
	return larger;
}

/* Moves the node's weight to a path of `head`, the mark, and the node's last `count` labels. */
static void move_weight(struct call_tree *tree, const struct node *nodes, uint32_t number,
			uint32_t head, uint32_t *labels, size_t count)
{
	struct cached_node from =
		find_node(tree, key_of(nodes[number].parent, nodes[number].label));
	struct cached_node to = find_node(tree, key_of(head, LABEL_DEEPER));

	for (size_t i = count, at = number; i--; at = nodes[at].parent)
		labels[i] = nodes[at].label;
	for (size_t i = 0; i < count; i++)
		to = find_node(tree, key_of(to.number, labels[i]));
	to.weight = nodes[number].weight;
	from.weight = -to.weight;
	flush_slot(tree, &to);
	flush_slot(tree, &from);
}

/* Returns whether it has changed the tree. */
static bool shorten(struct call_tree *tree, const struct node *nodes, uint32_t most)
{
	const uint32_t count = tree->count, kept = most / 2;
	struct path {
		uint32_t length, head; /* the node at which its first part ends */
	} *paths = xcalloc(count + 1, sizeof(*paths));
	uint32_t *labels = xcalloc(most, sizeof(*labels));

	for (uint32_t i = 1; i <= count; i++) {
		paths[i] = paths[nodes[i].parent];
		if (++paths[i].length <= kept)
			paths[i].head = i;
		if (paths[i].length > most && nodes[i].weight)
			move_weight(tree, nodes, i, paths[i].head, labels, most - kept - 1);
	}
	free(paths);
	free(labels);
	return tree->count != count;
}

struct family {
	uint32_t first_child, next_sibling;
};

/* The nodes in the order of their labels' text. It is a counting sort. */
static uint32_t *sort_nodes(const struct node *nodes, size_t count, const struct labels *labels)
{
	uint32_t *ranks = labels_rank(labels);
	uint32_t *starts = xcalloc(labels->list.count + 1, sizeof(*starts));
	uint32_t *sorted = xcalloc(count, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		starts[ranks[nodes[i].label] + 1]++;
	for (size_t rank = 0; rank < labels->list.count; rank++)
		starts[rank + 1] += starts[rank];
	for (uint32_t i = 0; i < count; i++)
		sorted[starts[ranks[nodes[i].label]]++] = i;
	free(ranks);
	free(starts);
	return sorted;
}

static struct family *link_families(const struct node *nodes, size_t count,
				    const struct labels *labels)
{
	struct family *families = xcalloc(count, sizeof(*families));
	uint32_t *sorted = sort_nodes(nodes, count, labels);

	for (size_t i = count; i--;) {
		struct family *parent = &families[nodes[sorted[i]].parent];

		if (sorted[i] == TREE_ROOT)
			continue;
		families[sorted[i]].next_sibling = parent->first_child;
		parent->first_child = sorted[i];
	}
	free(sorted);
	return families;
}

void tree_visit(struct call_tree *tree, const struct labels *labels, uint32_t most,
		const struct tree_visitor *visitor)
{
	struct node *nodes = list_nodes(tree);
	struct family *families;

	if (shorten(tree, nodes, most)) {
		free(nodes);
		nodes = list_nodes(tree);
	}
	families = link_families(nodes, tree->count + 1, labels);
	for (uint32_t at = families[TREE_ROOT].first_child, next; at; at = next) {
		visitor->enter(visitor->context, &nodes[at]);
		for (next = families[at].first_child; !next && at; at = nodes[at].parent) {
			visitor->leave(visitor->context, &nodes[at]);
			next = families[at].next_sibling;
		}
	}
	free(families);
	free(nodes);
}
