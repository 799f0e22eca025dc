#include "inject/output/pprof/samples.h"

enum {
	FIRST_SLOT_COUNT = 64
};

/* An item starts with its key, which has no padding. */
struct item_type {
	size_t size, key_size;
};

static inline uint32_t *slot_for(const struct set *set, struct item_type type, const void *key)
{
	size_t at = table_hash(0, key, type.key_size) * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	for (;; at++) {
		uint32_t *slot = &set->slots[at & (set->slot_count - 1)];

		if (!*slot || memcmp(set->items + (*slot - 1) * type.size, key, type.key_size) == 0)
			return slot;
	}
}

static void grow(struct set *set, struct item_type type)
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
static inline uint32_t set_add(struct set *set, struct item_type type, const void *key)
{
	uint32_t *slot;

	if (2 * set->count >= set->slot_count)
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
	const struct chain chain = { caller, set_add_key(&samples->addresses, &address) };

	return set_add_key(&samples->chains, &chain);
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

/* These three give each item's number in the sum, in an array to be freed. */

static uint32_t *add_addresses(struct samples *sum, const struct samples *more,
			       struct builds *builds, struct code_store *store)
{
	uint32_t *numbers = xcalloc(more->addresses.count, sizeof(*numbers));
	struct table known = { 0 };

	for (size_t i = 0; i < more->addresses.count; i++) {
		struct code_address address = SET_ITEMS(struct code_address, more->addresses)[i];
		struct build *build = table_get(&known, (uintptr_t)address.owner);

		if (!build)
			table_put(&known, (uintptr_t)address.owner,
				  build = builds_add(builds, store, address.owner));
		address.owner = build;
		numbers[i] = set_add_key(&sum->addresses, &address);
	}
	table_free(&known, NULL);
	return numbers;
}

/* A caller comes before the chains that it is in. */
static uint32_t *add_chains(struct samples *sum, const struct samples *more,
			    const uint32_t *addresses)
{
	uint32_t *numbers = xcalloc(more->chains.count, sizeof(*numbers));

	for (size_t i = 0; i < more->chains.count; i++) {
		struct chain chain = SET_ITEMS(struct chain, more->chains)[i];

		chain = (struct chain){ chain.caller == NO_CALLER ? NO_CALLER
								  : numbers[chain.caller],
					addresses[chain.address] };
		numbers[i] = set_add_key(&sum->chains, &chain);
	}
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
	uint32_t *addresses = add_addresses(sum, more, builds, store);
	uint32_t *chains = add_chains(sum, more, addresses), *groups = add_groups(sum, more);

	for (size_t i = 0; i < more->sums.count; i++) {
		struct sample_sum sample = SET_ITEMS(struct sample_sum, more->sums)[i];

		sample.chain = chains[sample.chain];
		sample.group = groups[sample.group];
		samples_add(sum, &sample);
	}
	free(addresses);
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
