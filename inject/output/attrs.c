#include "inject/output/attrs.h"

/* The fields that decide where the ID lies, in a sample and in a trailer. */
#define POSITION_FIELDS (SAMPLE_IP | SAMPLE_ADDR | SAMPLE_TRAILER_FIELDS)

/* Without a branch type, which tells such stacks from recorded ones. */
#define SYNTHESIZED_FILTER (FILTER_TYPE_SAVE | FILTER_PRIV_SAVE)

enum {
	ID_DISTANCE = 1000000000 /* from the recording's IDs, as in perf */
};

const char *sample_kind_name(enum sample_kind kind)
{
	static const char *const names[SAMPLE_KIND_COUNT] = {
		"instructions", "cycles",	"branches",	"l1d-miss",
		"l1d-access",	"llc-miss",	"llc-access",	"tlb-miss",
		"tlb-access",	"branch",	"branch-miss",	"remote-access",
		"memory",	"instructions", "instructions", "branches",
	};

	return names[kind];
}

static bool is_spe(enum sample_kind kind)
{
	return kind >= SPE_GROUP_L1D_MISS && kind <= SPE_GROUP_INSTRUCTIONS;
}

static bool is_branches(enum sample_kind kind)
{
	return kind == ETM_BRANCHES || kind == BRBE_BRANCHES;
}

static bool needs_address(enum sample_kind kind)
{
	return is_spe(kind) || is_branches(kind);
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
	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
		if (plan->periods[kind] && needs_address(kind))
			return SAMPLE_ADDR;
	}
	return 0;
}

static bool is_trace_event(const struct attrs *attrs, const struct event *event)
{
	return aux_info_names_event(attrs->aux_info, TRACE_ETM, event) ||
	       aux_info_names_event(attrs->aux_info, TRACE_SPE, event);
}

static void extend(const struct plan *plan, struct event *event)
{
	if (plan->adds_call_chains)
		event->sample_type |= SAMPLE_CALLCHAIN;
	if (plan->adds_branch_stacks && !(event->sample_type & SAMPLE_BRANCH_STACK)) {
		event->sample_type |= SAMPLE_BRANCH_STACK;
		event->branch_filter = SYNTHESIZED_FILTER;
	}
}

struct event *attrs_adopt(struct attrs *attrs, const struct event *event)
{
	struct event *copy = event_copy(event);

	if (is_trace_event(attrs, event))
		event_make_dummy(copy);
	if (aux_info_has_trace(attrs->aux_info))
		event_forget_aux(copy);
	if (plan_extension(attrs->plan, event))
		extend(attrs->plan, copy);
	/* No deferred chain is left, and perf 6.1 reads no event's name if it finds these bits. */
	if (attrs->plan->settings->given->strip && plan_makes_samples(attrs->plan))
		copy->flags &= ~(ATTR_DEFER_CALLCHAIN | ATTR_DEFER_OUTPUT);
	copy->sample_type |= attrs->added_fields;
	if (!copy->ids.count && plan_makes_samples(attrs->plan))
		*vec_add(&copy->ids) = attrs->next_id++;
	*vec_add(&attrs->counterparts) = copy;
	return copy;
}

/* The event of the recording that the product's samples come from. */
static const struct event *source_of(const struct attrs *attrs, const struct header *input,
				     enum sample_kind kind)
{
	for (size_t i = 0; i < input->events.count; i++) {
		const struct event *event = input->events.items[i];

		if (kind >= BRBE_INSTRUCTIONS
			    ? plan_sees_brbe(attrs->plan, event)
			    : aux_info_names_event(attrs->aux_info,
						   is_spe(kind) ? TRACE_SPE : TRACE_ETM, event))
			return event;
	}
	return input->events.items[0];
}

static uint64_t position_fields(const struct attrs *attrs, const struct event *source,
				enum sample_kind kind)
{
	uint64_t first = attrs->counterparts.items[0]->sample_type;

	if (!(first & SAMPLE_IDENTIFIER))
		return first & POSITION_FIELDS;
	return SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | (attrs->plan->timed ? SAMPLE_TIME : 0) |
	       (needs_address(kind) ? SAMPLE_ADDR : 0) |
	       (kind <= ETM_BRANCHES ? SAMPLE_CPU : source->sample_type & SAMPLE_CPU);
}

static uint64_t payload_fields(const struct plan *plan, const struct event *source,
			       enum sample_kind kind)
{
	uint64_t fields = SAMPLE_PERIOD;

	if (plan->branch_stacks && kind < BRBE_INSTRUCTIONS)
		fields |= SAMPLE_BRANCH_STACK;
	if (plan->call_chains && kind < ETM_BRANCHES)
		fields |= SAMPLE_CALLCHAIN;
	if (is_spe(kind))
		fields |= (plan->settings->given->issue_latency ? SAMPLE_WEIGHT_STRUCT
								: SAMPLE_WEIGHT) |
			  SAMPLE_DATA_SRC | (source->sample_type & SAMPLE_PHYS_ADDR);
	return fields;
}

static uint64_t hardware_config(enum sample_kind kind)
{
	if (is_branches(kind))
		return HARDWARE_BRANCHES;
	return strcmp(sample_kind_name(kind), "instructions") == 0 ? HARDWARE_INSTRUCTIONS
								   : HARDWARE_CYCLES;
}

/* perf names these events itself, with their level, and scripts match on that. */
static void name_event(struct event *event, enum sample_kind kind)
{
	uint64_t excluded = event->flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL);
	const char *level = excluded == ATTR_EXCLUDE_KERNEL ? ":u"
			    : excluded == ATTR_EXCLUDE_USER ? ":k"
							    : "";

	event->name = xprintf("%s%s", sample_kind_name(kind), is_spe(kind) ? "" : level);
}

static struct event *new_event(struct attrs *attrs, const struct event *source,
			       enum sample_kind kind)
{
	const uint64_t inherited = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV |
				   ATTR_EXCLUDE_HOST | ATTR_EXCLUDE_GUEST | ATTR_SAMPLE_ID_ALL;
	struct event *event = event_new((const uint8_t *)"", 0, source->big_endian);

	event->type = EVENT_TYPE_HARDWARE;
	event->config = hardware_config(kind);
	event->period = attrs->plan->periods[kind];
	event->sample_type =
		position_fields(attrs, source, kind) | payload_fields(attrs->plan, source, kind);
	event->read_format = source->read_format;
	event->flags = source->flags & inherited;
	/* On an event without stacks, the filter marks a BRBE recording as expanded. */
	if (event->sample_type & SAMPLE_BRANCH_STACK || kind >= BRBE_INSTRUCTIONS)
		event->branch_filter = SYNTHESIZED_FILTER;
	*vec_add(&event->ids) = attrs->next_id++;
	name_event(event, kind);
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
static enum sample_kind choose_leader(const struct attrs *attrs)
{
	static const enum sample_kind preferred[] = { ETM_INSTRUCTIONS, SPE_GROUP_INSTRUCTIONS,
						      SPE_GROUP_MEMORY };
	const struct plan *plan = attrs->plan;
	unsigned kind = 0;

	if (!plan->settings->given->strip && !event_is_dummy(attrs->counterparts.items[0]))
		return SAMPLE_KIND_COUNT;
	for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
		if (plan->periods[preferred[i]])
			return preferred[i];
	}
	while (kind < SAMPLE_KIND_COUNT && !plan->periods[kind])
		kind++;
	return kind;
}

void attrs_make(struct attrs *attrs, const struct plan *plan, const struct aux_info *aux_info,
		const struct header *input, struct header *output)
{
	struct event **adopted, *made[SAMPLE_KIND_COUNT + 1] = { 0 };
	enum sample_kind leader;

	*attrs = (struct attrs){ .plan = plan,
				 .aux_info = aux_info,
				 .next_id = first_free_id(input) };
	if (!input->events.count)
		return;
	attrs->added_fields = fields_to_add(plan, input);
	adopted = xcalloc(input->events.count, sizeof(struct event *));
	for (size_t i = 0; i < input->events.count; i++)
		adopted[i] = attrs_adopt(attrs, input->events.items[i]);
	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
		if (plan->periods[kind])
			attrs->events[kind] = made[kind] =
				new_event(attrs, source_of(attrs, input, kind), kind);
	}
	leader = choose_leader(attrs);
	attrs->leader = made[leader];
	if (made[leader])
		header_add_event(output, made[leader]);
	for (size_t i = 0; i < input->events.count; i++)
		header_add_event(output, adopted[i]);
	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
		if (made[kind] && kind != leader)
			header_add_event(output, made[kind]);
	}
	free(adopted);
}

void attrs_free(struct attrs *attrs)
{
	vec_free(&attrs->counterparts);
}
