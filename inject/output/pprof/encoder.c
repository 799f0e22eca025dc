#include "inject/output/pprof/encoder.h"

#include <inttypes.h>

#include "base/sort.h"
#include "inject/output/pprof/locations.h"

enum {
	MAX_LABELS = 3
};

struct value_type {
	const char *name, *unit;
};

/* A group of samples, as it is written. */
struct group {
	const struct sample_group *of;
	size_t number;
	size_t value_count, columns[MAX_VALUES]; /* each value's place among the profile's types */
	size_t label_count;
	Pprof__Label labels[MAX_LABELS], *label_list[MAX_LABELS];
};

struct encoder {
	struct pprof_stream stream;
	const struct samples *samples;
	uint32_t *location_ids; /* by address */
	struct group *groups;	/* in their order */
	uint32_t *group_ranks;	/* by their number among the samples */
	VEC(struct value_type) types;
	VEC(uint32_t) chain;
	uint64_t *values;
};

struct ranked {
	uint64_t key;
	uint32_t number;
};

static void weigh_builds(const struct samples *samples)
{
	for (size_t i = 0; i < samples->sums.count; i++) {
		const struct sample_sum *sum = &SET_ITEMS(struct sample_sum, samples->sums)[i];
		const struct chain *chain = &SET_ITEMS(struct chain, samples->chains)[sum->chain];

		((struct build *)chain->last.owner)->weight += sum->values[0];
	}
}

/* The name of a group's value, or NULL after the last. */
static struct value_type type_of_value(const struct sample_group *group, size_t index)
{
	static const struct value_type types[][MAX_VALUES + 1] = {
		[SOURCE_ETM] = { { "samples", "count" }, { "instructions", "count" } },
		[SOURCE_DATED_ETM] = { { "samples", "count" },
				       { "instructions", "count" },
				       { "cpu", "nanoseconds" } },
		[SOURCE_SPE] = { { "samples", "count" },
				 { "latency", "cycles" },
				 { "l1d_misses", "count" },
				 { "llc_misses", "count" },
				 { "tlb_misses", "count" },
				 { "mispredicts", "count" } },
		[SOURCE_EVENT] = { { "samples", "count" }, { NULL, "count" } },
		[SOURCE_CLOCK] = { { "samples", "count" }, { NULL, "nanoseconds" } },
	};
	struct value_type type = types[group->source][index];

	if (type.unit && !type.name)
		type.name = group->event;
	return type;
}

static size_t column_of(struct encoder *encoder, struct value_type type)
{
	for (size_t i = 0; i < encoder->types.count; i++) {
		if (strcmp(encoder->types.items[i].name, type.name) == 0 &&
		    strcmp(encoder->types.items[i].unit, type.unit) == 0)
			return i;
	}
	*vec_add(&encoder->types) = type;
	return encoder->types.count - 1;
}

static void add_label(struct encoder *encoder, struct group *group, const char *key,
		      const char *text)
{
	Pprof__Label *label = &group->labels[group->label_count];

	pprof__label__init(label);
	label->key = pprof_stream_string(&encoder->stream, key);
	label->text = pprof_stream_string(&encoder->stream, text);
	group->label_list[group->label_count++] = label;
}

/* As text: pprof would scale a number like an amount, and drop a 0. */
static void add_id_label(struct encoder *encoder, struct group *group, const char *key, uint32_t id)
{
	char text[sizeof("4294967295")];

	snprintf(text, sizeof(text), "%" PRIu32, id);
	if (id != NO_TASK)
		add_label(encoder, group, key, text);
}

static int by_group(const void *left, const void *right)
{
	const struct sample_group *a = ((const struct group *)left)->of,
				  *b = ((const struct group *)right)->of;
	int order = a->source == b->source  ? strcmp(a->event, b->event)
		    : a->source < b->source ? -1
					    : 1;

	if (order)
		return order;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return a->tid == b->tid ? strcmp(a->thread, b->thread) : a->tid < b->tid ? -1 : 1;
}

static void list_groups(struct encoder *encoder)
{
	const struct set *groups = &encoder->samples->groups;

	encoder->groups = xcalloc(groups->count, sizeof(*encoder->groups));
	encoder->group_ranks = xcalloc(groups->count, sizeof(*encoder->group_ranks));
	for (size_t i = 0; i < groups->count; i++)
		encoder->groups[i] =
			(struct group){ .of = &SET_ITEMS(struct sample_group, *groups)[i],
					.number = i };
	qsort(encoder->groups, groups->count, sizeof(*encoder->groups), by_group);
	for (struct group *group = encoder->groups; group < encoder->groups + groups->count;
	     group++) {
		encoder->group_ranks[group->number] = (uint32_t)(group - encoder->groups);
		for (struct value_type type;
		     (type = type_of_value(group->of, group->value_count)).name;)
			group->columns[group->value_count++] = column_of(encoder, type);
		if (group->of->thread[0])
			add_label(encoder, group, "thread", group->of->thread);
		add_id_label(encoder, group, "pid", group->of->pid);
		add_id_label(encoder, group, "tid", group->of->tid);
	}
}

/* pprof would show the last type. The first after `samples` is the one that is wanted most. */
static void put_types(struct encoder *encoder)
{
	for (size_t i = 0; i < encoder->types.count; i++) {
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *list = &type;
		Pprof__Profile part = PPROF__PROFILE__INIT;

		type.name = pprof_stream_string(&encoder->stream, encoder->types.items[i].name);
		type.unit = pprof_stream_string(&encoder->stream, encoder->types.items[i].unit);
		part.n_sample_types = 1;
		part.sample_types = &list;
		part.default_sample_type = i == 1 ? type.name : 0;
		pprof_stream_put(&encoder->stream, &part);
	}
}

/*
 * Each chain's place in a walk of the tree that takes the callees by their locations. Neighbours
 * then have the same callers, which compresses well. To be freed.
 */
static uint32_t *rank_chains(const struct encoder *encoder)
{
	const struct chain *chains = SET_ITEMS(struct chain, encoder->samples->chains);
	size_t count = encoder->samples->chains.count;
	struct ranked *list = xcalloc(count, sizeof(*list));
	uint32_t *sizes = xcalloc(count, sizeof(*sizes)), *ranks = xcalloc(count, sizeof(*ranks));
	uint32_t next = 0;

	for (size_t i = count; i--;) {
		sizes[i]++;
		if (chains[i].caller != NO_CALLER)
			sizes[chains[i].caller] += sizes[i];
		list[i] = (struct ranked){ (uint64_t)(uint32_t)(chains[i].caller + 1) << 32 |
						   encoder->location_ids[chains[i].address],
					   (uint32_t)i };
	}
	/* A caller has a lower number than its callees, and so gets its place before them. */
	list = sort_by_key(list, count, sizeof(*list), offsetof(struct ranked, key));
	for (size_t i = 0; i < count; i++) {
		uint32_t caller = chains[list[i].number].caller;

		if (i && caller != chains[list[i - 1].number].caller)
			next = ranks[caller] + 1;
		ranks[list[i].number] = next;
		next += sizes[list[i].number];
	}
	free(list);
	free(sizes);
	return ranks;
}

static void put_sample(struct encoder *encoder, const struct sample_sum *sum)
{
	const struct chain *chains = SET_ITEMS(struct chain, encoder->samples->chains);
	struct group *group = &encoder->groups[encoder->group_ranks[sum->group]];
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
	Pprof__Profile part = PPROF__PROFILE__INIT;

	encoder->chain.count = 0;
	for (uint32_t at = sum->chain; at != NO_CALLER; at = chains[at].caller)
		*vec_add(&encoder->chain) = encoder->location_ids[chains[at].address];
	memset(encoder->values, 0, encoder->types.count * sizeof(*encoder->values));
	for (size_t i = 0; i < group->value_count; i++)
		encoder->values[group->columns[i]] = sum->values[i];
	sample.n_location_ids = encoder->chain.count;
	sample.location_ids = encoder->chain.items;
	sample.n_values = encoder->types.count;
	sample.values = encoder->values;
	sample.n_labels = group->label_count;
	sample.labels = group->label_list;
	part.n_samples = 1;
	part.samples = &list;
	pprof_stream_put(&encoder->stream, &part);
}

static int put_samples(struct encoder *encoder)
{
	const struct sample_sum *sums = SET_ITEMS(struct sample_sum, encoder->samples->sums);
	size_t count = encoder->samples->sums.count;
	struct ranked *list = xcalloc(count, sizeof(*list));
	uint32_t *ranks = rank_chains(encoder);
	int result = 0;

	for (size_t i = 0; i < count; i++)
		list[i] = (struct ranked){ (uint64_t)encoder->group_ranks[sums[i].group] << 32 |
						   ranks[sums[i].chain],
					   (uint32_t)i };
	list = sort_by_key(list, count, sizeof(*list), offsetof(struct ranked, key));
	encoder->values = xcalloc(encoder->types.count, sizeof(*encoder->values));
	for (size_t i = 0; i < count && !(result = check_cancelled()); i++)
		put_sample(encoder, &sums[list[i].number]);
	free(encoder->values);
	free(ranks);
	free(list);
	return result;
}

int pprof_encode(const struct samples *samples, struct builds *builds, FILE *out)
{
	struct encoder encoder = { .samples = samples };
	int result;

	pprof_stream_begin(&encoder.stream, out);
	weigh_builds(samples);
	list_groups(&encoder);
	put_types(&encoder);
	encoder.location_ids = pprof_put_locations(&encoder.stream, samples, builds);
	result = put_samples(&encoder);
	pprof_stream_end(&encoder.stream);
	free(encoder.location_ids);
	free(encoder.groups);
	free(encoder.group_ranks);
	vec_free(&encoder.types);
	vec_free(&encoder.chain);
	return result;
}
