#include "inject/output/layout.h"

/* The fields that decide where the ID lies, in a sample and in a trailer. */
#define POSITION_FIELDS (SAMPLE_IP | SAMPLE_ADDR | SAMPLE_TRAILER_FIELDS)

/* Without a branch type, which tells such stacks from recorded ones. */
#define SYNTHESIZED_FILTER (FILTER_TYPE_SAVE | FILTER_PRIV_SAVE)

enum {
	ID_DISTANCE = 1000000000 /* from the recording's IDs, as in perf */
};

const char *product_name(enum product product)
{
	static const char *const names[PRODUCT_COUNT] = {
		"instructions", "cycles",	"branches",	"l1d-miss",
		"l1d-access",	"llc-miss",	"llc-access",	"tlb-miss",
		"tlb-access",	"branch",	"branch-miss",	"remote-access",
		"memory",	"instructions", "instructions", "branches",
	};

	return names[product];
}

static bool is_spe(enum product product)
{
	return product >= SPE_GROUP_L1D_MISS && product <= SPE_GROUP_INSTRUCTIONS;
}

static bool is_branches(enum product product)
{
	return product == ETM_BRANCHES || product == BRBE_BRANCHES;
}

static bool needs_address(enum product product)
{
	return is_spe(product) || is_branches(product);
}

static bool can_keep_id_position(const struct header *input)
{
	const uint64_t needed = SAMPLE_IP | SAMPLE_TID | SAMPLE_ID;
	uint64_t fields = input->events.items[0]->sample_type & POSITION_FIELDS;

	for (size_t i = 1; i < input->events.count; i++) {
		if ((input->events.items[i]->sample_type & POSITION_FIELDS) != fields)
			return false;
	}
	return (fields & (needed | SAMPLE_IDENTIFIER)) == needed;
}

static uint64_t fields_to_add(const struct plan *plan, const struct header *input)
{
	if (!plan_makes_samples(plan))
		return 0;
	if (!can_keep_id_position(input))
		return SAMPLE_IDENTIFIER;
	for (unsigned product = 0; product < PRODUCT_COUNT; product++) {
		if (plan->periods[product] && needs_address(product))
			return SAMPLE_ADDR;
	}
	return 0;
}

static bool is_trace_event(const struct layout *layout, const struct event *event)
{
	return traces_come_from(layout->traces, TRACE_ETM, event) ||
	       traces_come_from(layout->traces, TRACE_SPE, event);
}

static void extend(const struct plan *plan, struct event *event)
{
	if (plan->own_chains)
		event->sample_type |= SAMPLE_CALLCHAIN;
	if (plan->own_stacks && !(event->sample_type & SAMPLE_BRANCH_STACK)) {
		event->sample_type |= SAMPLE_BRANCH_STACK;
		event->branch_filter = SYNTHESIZED_FILTER;
	}
}

struct event *layout_adopt(struct layout *layout, const struct event *event)
{
	struct event *copy = event_copy(event);

	if (is_trace_event(layout, event))
		event_make_dummy(copy);
	if (traces_exist(layout->traces))
		event_forget_aux(copy);
	if (plan_extension(layout->plan, event))
		extend(layout->plan, copy);
	copy->sample_type |= layout->added_fields;
	if (!copy->ids.count && plan_makes_samples(layout->plan))
		*vec_add(&copy->ids) = layout->next_id++;
	*vec_add(&layout->counterparts) = copy;
	return copy;
}

/* The event of the recording that the product's samples come from. */
static const struct event *source_of(const struct layout *layout, const struct header *input,
				     enum product product)
{
	for (size_t i = 0; i < input->events.count; i++) {
		const struct event *event = input->events.items[i];

		if (product >= BRBE_INSTRUCTIONS
			    ? plan_sees_brbe(layout->plan, event)
			    : traces_come_from(layout->traces,
					       is_spe(product) ? TRACE_SPE : TRACE_ETM, event))
			return event;
	}
	return input->events.items[0];
}

static uint64_t position_fields(const struct layout *layout, const struct event *source,
				enum product product)
{
	uint64_t first = layout->counterparts.items[0]->sample_type;

	if (!(first & SAMPLE_IDENTIFIER))
		return first & POSITION_FIELDS;
	return SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID |
	       (layout->plan->timed ? SAMPLE_TIME : 0) |
	       (needs_address(product) ? SAMPLE_ADDR : 0) |
	       (product <= ETM_BRANCHES ? SAMPLE_CPU : source->sample_type & SAMPLE_CPU);
}

static uint64_t payload_fields(const struct plan *plan, const struct event *source,
			       enum product product)
{
	uint64_t fields = SAMPLE_PERIOD;

	if (plan->stacks && product < BRBE_INSTRUCTIONS)
		fields |= SAMPLE_BRANCH_STACK;
	if (plan->chains && product < ETM_BRANCHES)
		fields |= SAMPLE_CALLCHAIN;
	if (is_spe(product))
		fields |= (plan->options->issue_latency ? SAMPLE_WEIGHT_STRUCT : SAMPLE_WEIGHT) |
			  SAMPLE_DATA_SRC | (source->sample_type & SAMPLE_PHYS_ADDR);
	return fields;
}

static uint64_t hardware_config(enum product product)
{
	if (is_branches(product))
		return HARDWARE_BRANCHES;
	return strcmp(product_name(product), "instructions") == 0 ? HARDWARE_INSTRUCTIONS
								  : HARDWARE_CYCLES;
}

/* perf names these events itself, with their level, and scripts match on that. */
static void name_product(struct event *event, enum product product)
{
	uint64_t excluded = event->flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL);
	const char *level = excluded == ATTR_EXCLUDE_KERNEL ? ":u"
			    : excluded == ATTR_EXCLUDE_USER ? ":k"
							    : "";

	event->name = xprintf("%s%s", product_name(product), is_spe(product) ? "" : level);
}

static struct event *new_product(struct layout *layout, const struct event *source,
				 enum product product)
{
	const uint64_t inherited = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV |
				   ATTR_EXCLUDE_HOST | ATTR_EXCLUDE_GUEST | ATTR_SAMPLE_ID_ALL;
	struct event *event = event_new((const uint8_t *)"", 0, source->big_endian);

	event->type = EVENT_TYPE_HARDWARE;
	event->config = hardware_config(product);
	event->period = layout->plan->periods[product];
	event->sample_type = position_fields(layout, source, product) |
			     payload_fields(layout->plan, source, product);
	event->read_format = source->read_format;
	event->flags = source->flags & inherited;
	/* On an event without stacks, the filter marks a BRBE recording as expanded. */
	if (event->sample_type & SAMPLE_BRANCH_STACK || product >= BRBE_INSTRUCTIONS)
		event->branch_filter = SYNTHESIZED_FILTER;
	*vec_add(&event->ids) = layout->next_id++;
	name_product(event, product);
	return event;
}

static uint64_t first_free_id(const struct header *input)
{
	uint64_t highest = 0;

	for (size_t i = 0; i < input->events.count; i++) {
		const struct event *event = input->events.items[i];

		for (size_t id = 0; id < event->ids.count; id++)
			highest = max64(highest, event->ids.items[id]);
	}
	return highest + ID_DISTANCE;
}

/* PRODUCT_COUNT if the recording's first event keeps its place. */
static enum product choose_leader(const struct layout *layout)
{
	static const enum product preferred[] = { ETM_INSTRUCTIONS, SPE_GROUP_INSTRUCTIONS,
						  SPE_GROUP_MEMORY };
	const struct plan *plan = layout->plan;
	unsigned product = 0;

	if (!plan->options->strip && !event_is_dummy(layout->counterparts.items[0]))
		return PRODUCT_COUNT;
	for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
		if (plan->periods[preferred[i]])
			return preferred[i];
	}
	while (product < PRODUCT_COUNT && !plan->periods[product])
		product++;
	return product;
}

void layout_make(struct layout *layout, const struct plan *plan, const struct traces *traces,
		 const struct header *input, struct header *output)
{
	struct event **adopted, *made[PRODUCT_COUNT + 1] = { 0 };
	enum product leader;

	*layout =
		(struct layout){ .plan = plan, .traces = traces, .next_id = first_free_id(input) };
	if (!input->events.count)
		return;
	layout->added_fields = fields_to_add(plan, input);
	adopted = xcalloc(input->events.count, sizeof(struct event *));
	for (size_t i = 0; i < input->events.count; i++)
		adopted[i] = layout_adopt(layout, input->events.items[i]);
	for (unsigned product = 0; product < PRODUCT_COUNT; product++) {
		if (plan->periods[product])
			layout->products[product] = made[product] =
				new_product(layout, source_of(layout, input, product), product);
	}
	leader = choose_leader(layout);
	layout->leader = made[leader];
	if (made[leader])
		header_add_event(output, made[leader]);
	for (size_t i = 0; i < input->events.count; i++)
		header_add_event(output, adopted[i]);
	for (unsigned product = 0; product < PRODUCT_COUNT; product++) {
		if (made[product] && product != leader)
			header_add_event(output, made[product]);
	}
	free(adopted);
}

void layout_free(struct layout *layout)
{
	vec_free(&layout->counterparts);
}
