#include "inject/etm/clock.h"

void clock_separate_cycles(struct clock *clock, struct flow *flow, size_t first)
{
	for (size_t i = first; clock->counts_cycles && i < flow->mark_count; i++) {
		struct mark *mark = &flow->marks[i];
		uint32_t counted = clock->cycles_counted;

		if (mark->type == MARK_TIMESTAMP)
			clock->cycles_counted = (uint32_t)max64(counted, mark->cycles);
		else if (mark->type == MARK_CYCLES || mark->type == MARK_GAP)
			clock->cycles_counted = 0;
		mark->cycles -= (uint32_t)min64(counted, mark->cycles);
	}
}

static bool ends_leg(const struct mark *mark)
{
	return mark->type == MARK_TIMESTAMP || mark->type == MARK_CYCLES || mark->type == MARK_GAP;
}

static bool ends_step(const struct clock *clock, const struct mark *mark)
{
	if (!clock->is_dated)
		return ends_leg(mark);
	return mark->type == MARK_TIMESTAMP || (mark->type == MARK_GAP && clock->has_ticked);
}

bool clock_find_end(const struct clock *clock, const struct flow *flow, struct flow_point begin,
		    struct flow_point *end)
{
	for (size_t i = begin.marks; i < flow->mark_count; i++) {
		if (ends_step(clock, &flow->marks[i])) {
			*end = flow_after_mark(flow, i);
			return true;
		}
	}
	return false;
}

static const struct mark *last_mark(const struct flow *flow, const struct stretch *step)
{
	static const struct mark none = { .type = MARK_REGION };

	return step->end.marks > step->begin.marks ? &flow->marks[step->end.marks - 1] : &none;
}

void clock_date(const struct clock *clock, const struct flow *flow, struct stretch *step)
{
	const struct mark *mark = last_mark(flow, step);

	step->cycles = 0;
	for (size_t i = step->begin.marks; clock->counts_cycles && i < step->end.marks; i++)
		step->cycles += flow->marks[i].cycles;
	step->from = step->to = clock->now;
	if (!clock->is_dated || mark->type != MARK_TIMESTAMP || mark->value <= clock->now.ticks)
		return;
	step->to =
		(struct instant){ mark->value, time_from_ticks(&clock->conversion, mark->value) };
	if (clock->now.ticks)
		step->to.time = max64(step->to.time, clock->now.time);
	/* Time spent in a gap belongs to no instruction. */
	if (!clock->is_running)
		step->from = step->to;
}

void clock_pass(struct clock *clock, const struct flow *flow, const struct stretch *step)
{
	enum mark_type ending = last_mark(flow, step)->type;

	clock->now = step->to;
	clock->has_ticked |= ending == MARK_TIMESTAMP;
	if (ending == MARK_TIMESTAMP || ending == MARK_GAP)
		clock->is_running = ending == MARK_TIMESTAMP && clock->now.ticks;
}

static struct instant instant_at_leg_end(const struct legs *legs)
{
	const struct stretch *step = legs->step;
	uint64_t whole = step->cycles ? step->cycles : stretch_length(step);
	uint64_t part =
		step->cycles ? legs->cycles : legs->leg.end.instructions - step->begin.instructions;

	if (part == whole)
		return step->to;
	return (struct instant){
		step->from.ticks + share_of(step->to.ticks - step->from.ticks, part, whole),
		step->from.time + share_of(step->to.time - step->from.time, part, whole),
	};
}

bool legs_next(struct legs *legs, const struct flow *flow)
{
	const struct flow_point *end = &legs->step->end;
	struct stretch *leg = &legs->leg;

	if (leg->end.marks == end->marks && leg->end.edges == end->edges)
		return false;
	*leg = (struct stretch){ .begin = leg->end, .end = *end, .from = leg->to };
	for (size_t i = leg->begin.marks; i < end->marks; i++) {
		if (ends_leg(&flow->marks[i])) {
			leg->end = flow_after_mark(flow, i);
			leg->cycles = flow->marks[i].cycles;
			break;
		}
	}
	legs->cycles += leg->cycles;
	leg->to = instant_at_leg_end(legs);
	return true;
}
