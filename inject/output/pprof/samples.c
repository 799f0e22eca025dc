#include "inject/output/pprof/samples.h"

enum {
	FIRST_SLOT_COUNT = 64
};

/* An item starts with its key, which has no padding. */
struct item_type {
	size_t size, key_size;
};

#define INLINE static inline __attribute__((always_inline))

static const struct item_type chain_type = { sizeof(struct chain),
					     offsetof(struct chain, address) };

INLINE size_t home_of(const struct set *set, struct item_type type, const void *key)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < type.key_size; at += sizeof(uint32_t))
		hash = (hash + load32((const uint8_t *)key + at, false)) *
		       UINT64_C(0x9e3779b97f4a7c15);
	return hash >> 32 & (set->slot_count - 1);
}

INLINE uint32_t *slot_for(const struct set *set, struct item_type type, const void *key)
{
	size_t at = home_of(set, type, key);

	while (set->slots[at] &&
	       memcmp(set->items + (set->slots[at] - 1) * type.size, key, type.key_size) != 0)
		at = (at + 1) & (set->slot_count - 1);
	return &set->slots[at];
}

INLINE void grow(struct set *set, struct item_type type)
{
	if (set->count >= UINT32_MAX / 4)
		give_up("a profile has more than a billion call chains");
	free(set->slots);
	set->slot_count = max64(2 * set->slot_count, FIRST_SLOT_COUNT);
	set->slots = xcalloc_table(set->slot_count, sizeof(*set->slots));
	for (size_t i = 0; i < set->count; i++)
		*slot_for(set, type, set->items + i * type.size) = (uint32_t)i + 1;
}

/* A new item has zeros after its key. */
INLINE uint32_t set_add(struct set *set, struct item_type type, const void *key)
{
	uint32_t *slot;

	if (4 * set->count >= set->slot_count)
		grow(set, type);
	slot = slot_for(set, type, key);
	if (!*slot) {
		set->items = vec_grow(set->items, &set->capacity, set->count + 1, type.size);
		memset(mempcpy(set->items + set->count * type.size, key, type.key_size), 0,
		       type.size - type.key_size);
		*slot = (uint32_t)++set->count;
	}
	return *slot - 1;
}

#define set_add_key(set, key) \
	set_add(set, (struct item_type){ sizeof(*(key)), sizeof(*(key)) }, key)

static bool is_text(const void *text, const void *wanted)
{
	return strcmp(text, wanted) == 0;
}

const char *samples_text(struct samples *samples, const char *text)
{
	uint64_t hash = table_hash(0, text, strlen(text));
	char *kept = table_find(&samples->texts, hash, is_text, text);

	if (!kept)
		table_add(&samples->texts, hash, kept = xstrdup(text));
	return kept;
}

uint32_t samples_chain(struct samples *samples, uint32_t caller, struct code_address address)
{
	return set_add(&samples->chains, chain_type, &(struct chain){ address, caller, 0 });
}

uint32_t samples_group(struct samples *samples, const struct sample_group *group)
{
	return set_add_key(&samples->groups, group);
}

void samples_add(struct samples *samples, const struct sample_sum *more)
{
	const struct item_type type = { sizeof(*more), offsetof(struct sample_sum, values) };
	uint32_t number = set_add(&samples->sums, type, more);
	struct sample_sum *sum = &SET_ITEMS(struct sample_sum, samples->sums)[number];

	for (size_t i = 0; i < MAX_VALUES; i++)
		sum->values[i] += more->values[i];
}

/* These two give each item's number in the sum, in an array to be freed. Callers come first. */

static uint32_t *add_chains(struct samples *sum, const struct samples *more, struct builds *builds,
			    struct code_store *store)
{
	uint32_t *numbers = xcalloc(more->chains.count, sizeof(*numbers));
	struct table known = { 0 };

	for (size_t i = 0; i < more->chains.count; i++) {
		struct chain chain = SET_ITEMS(struct chain, more->chains)[i];
		struct build *build = table_get(&known, (uintptr_t)chain.last.owner);

		if (!build)
			table_put(&known, (uintptr_t)chain.last.owner,
				  build = builds_add(builds, store, chain.last.owner));
		chain.last.owner = build;
		numbers[i] = samples_chain(
			sum, chain.caller == NO_CALLER ? NO_CALLER : numbers[chain.caller],
			chain.last);
		SET_ITEMS(struct chain, sum->chains)
		[numbers[i]].address = set_add_key(&sum->addresses, &chain.last);
	}
	table_free(&known, NULL);
	return numbers;
}

static uint32_t *add_groups(struct samples *sum, const struct samples *more)
{
	uint32_t *numbers = xcalloc(more->groups.count, sizeof(*numbers));

	for (size_t i = 0; i < more->groups.count; i++) {
		struct sample_group group = SET_ITEMS(struct sample_group, more->groups)[i];

		group.thread = samples_text(sum, group.thread);
		group.event = samples_text(sum, group.event);
		numbers[i] = samples_group(sum, &group);
	}
	return numbers;
}

void samples_add_all(struct samples *sum, const struct samples *more, struct builds *builds,
		     struct code_store *store)
{
	uint32_t *chains = add_chains(sum, more, builds, store), *groups = add_groups(sum, more);

	for (size_t i = 0; i < more->sums.count; i++) {
		struct sample_sum sample = SET_ITEMS(struct sample_sum, more->sums)[i];

		sample.chain = chains[sample.chain];
		sample.group = groups[sample.group];
		samples_add(sum, &sample);
	}
	free(chains);
	free(groups);
}

void samples_free(struct samples *samples)
{
	struct set *sets[] = { &samples->addresses, &samples->chains, &samples->groups,
			       &samples->sums };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		free(sets[i]->items);
		free(sets[i]->slots);
	}
	table_free(&samples->texts, free);
	*samples = (struct samples){ 0 };
}
