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

static bool ends_subinterval(const struct mark *mark)
{
	return mark->type == MARK_TIMESTAMP || mark->type == MARK_CYCLES || mark->type == MARK_GAP;
}

static bool ends_interval(const struct clock *clock, const struct mark *mark)
{
	if (!clock->is_dated)
		return ends_subinterval(mark);
	return mark->type == MARK_TIMESTAMP || (mark->type == MARK_GAP && clock->has_ticked);
}

bool clock_find_end(const struct clock *clock, const struct flow *flow, size_t first_mark,
		    struct flow_point *end)
{
	for (size_t i = first_mark; i < flow->mark_count; i++) {
		if (ends_interval(clock, &flow->marks[i])) {
			*end = flow_after_mark(flow, i);
			return true;
		}
	}
	return false;
}

static const struct mark *last_mark(const struct flow *flow, const struct stretch *interval)
{
	static const struct mark none = { .type = MARK_REGION };

	return interval->end.marks > interval->begin.marks ? &flow->marks[interval->end.marks - 1]
							   : &none;
}

void clock_date(const struct clock *clock, const struct flow *flow, struct stretch *interval)
{
	const struct mark *mark = last_mark(flow, interval);

	interval->cycles = 0;
	for (size_t i = interval->begin.marks; clock->counts_cycles && i < interval->end.marks; i++)
		interval->cycles += flow->marks[i].cycles;
	interval->from = interval->to = clock->now;
	if (!clock->is_dated || mark->type != MARK_TIMESTAMP || mark->value <= clock->now.ticks)
		return;
	interval->to =
		(struct instant){ mark->value, time_from_ticks(&clock->conversion, mark->value) };
	if (clock->now.ticks)
		interval->to.time = max64(interval->to.time, clock->now.time);
	/* Time spent in a gap belongs to no instruction. */
	if (!clock->is_running)
		interval->from = interval->to;
}

void clock_pass(struct clock *clock, const struct flow *flow, const struct stretch *interval)
{
	enum mark_type ending = last_mark(flow, interval)->type;

	clock->now = interval->to;
	clock->has_ticked |= ending == MARK_TIMESTAMP;
	if (ending == MARK_TIMESTAMP || ending == MARK_GAP)
		clock->is_running = ending == MARK_TIMESTAMP && clock->now.ticks;
}

static struct instant instant_at_subinterval_end(const struct subintervals *subintervals)
{
	const struct stretch *interval = subintervals->interval;
	uint64_t whole = interval->cycles ? interval->cycles : stretch_length(interval);
	uint64_t part = interval->cycles ? subintervals->cycles
					 : subintervals->subinterval->end.instructions -
						   interval->begin.instructions;

	if (part == whole)
		return interval->to;
	return (struct instant){
		interval->from.ticks +
			muldiv(interval->to.ticks - interval->from.ticks, part, whole),
		interval->from.time + muldiv(interval->to.time - interval->from.time, part, whole),
	};
}

bool subintervals_next(struct subintervals *subintervals, const struct flow *flow)
{
	const struct flow_point *end = &subintervals->interval->end;
	struct stretch *subinterval = subintervals->subinterval;

	if (subinterval->end.marks == end->marks && subinterval->end.edges == end->edges)
		return false;
	subinterval->begin = subinterval->end;
	subinterval->end = *end;
	subinterval->from = subinterval->to;
	subinterval->cycles = 0;
	for (size_t i = subinterval->begin.marks; i < end->marks; i++) {
		if (ends_subinterval(&flow->marks[i])) {
			subinterval->end = flow_after_mark(flow, i);
			subinterval->cycles = flow->marks[i].cycles;
			break;
		}
	}
	subintervals->cycles += subinterval->cycles;
	subinterval->to = instant_at_subinterval_end(subintervals);
	return true;
}
