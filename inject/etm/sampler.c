#include "inject/etm/sampler.h"

#include "inject/output/place.h"
#include "inject/stacks/chain.h"

enum {
	MAX_SAMPLES_PER_INSTRUCTION = 64
};

static void point_at_self(struct sampler *sampler)
{
	sampler->waiting_end = &sampler->waiting;
	sampler->tracker.part = sampler->ranges.part = &sampler->part;
	sampler->tracker.subinterval = sampler->ranges.subinterval = &sampler->subinterval;
	sampler->ranges.branches = &sampler->tracker;
}

void sampler_init(struct sampler *sampler, const struct output *output, struct counters *counters,
		  struct stack_set *stacks, uint32_t cpu)
{
	*sampler = (struct sampler){
		.plan = output->plan, .counters = counters, .cpu = cpu, .tid = NO_TASK
	};
	tracker_init(&sampler->tracker, output, cpu);
	ranges_init(&sampler->ranges, output, cpu);
	if (stacks)
		follower_init(&sampler->follower, stacks, cpu);
	point_at_self(sampler);
}

void sampler_copy(struct sampler *copy, const struct sampler *sampler, struct counters *counters,
		  struct stack_set *stacks)
{
	*copy = *sampler;
	copy->counters = counters;
	copy->tracker.history = history_copy(&sampler->tracker.history);
	if (sampler->follower.set)
		follower_copy(&copy->follower, &sampler->follower, stacks);
	point_at_self(copy);
}

static struct recorded_sample *take_waiting(struct sampler *sampler)
{
	struct recorded_sample *sample = sampler->waiting;

	sampler->waiting = sample->next;
	if (!sampler->waiting)
		sampler->waiting_end = &sampler->waiting;
	return sample;
}

void sampler_free(struct sampler *sampler)
{
	while (sampler->waiting)
		free(take_waiting(sampler));
	tracker_free(&sampler->tracker);
	interruptions_free(&sampler->interruptions);
	follower_free(&sampler->follower);
}

void sampler_await(struct sampler *sampler, struct recorded_sample *sample)
{
	*sampler->waiting_end = sample;
	sampler->waiting_end = &sample->next;
}

/* For the recording's own samples it has a follower, a tracker that keeps a history, or both. */
static bool is_in_gap(const struct sampler *sampler)
{
	return sampler->follower.set ? follower_is_in_gap(&sampler->follower)
				     : sampler->tracker.state == TRACKER_IN_GAP;
}

static void serve(struct sampler *sampler, struct recorded_sample *sample)
{
	const struct follower *follower = &sampler->follower;

	recorded_sample_serve(
		sample, sampler->part.batch->in_turn,
		(struct trace_moment){ follower->set ? follower->site : sampler->tracker.site,
				       &sampler->tracker.history, &sampler->interruptions,
				       follower->stack });
}

void sampler_serve_in_gap(struct sampler *sampler, struct recorded_sample *sample)
{
	serve(sampler, sample);
	if (is_in_gap(sampler))
		sampler->tracker.site = sampler->follower.site = NULL;
}

/* A range comes before the branch that ends it. */
static void follow_branches(struct sampler *sampler, struct flow_point to)
{
	ranges_advance(&sampler->ranges, to);
	tracker_advance(&sampler->tracker, to);
}

/* Takes the stack past the flow's instruction number `count`. */
static void follow_stack(struct sampler *sampler, uint64_t count)
{
	if (sampler->follower.set)
		follower_run(&sampler->follower, sampler->origin + count);
}

static uint64_t counted_amount(const struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;
	enum period_unit unit = sampler->plan->unit;

	if (unit == UNIT_INSTRUCTIONS)
		return stretch_length(subinterval);
	if (!subinterval->to.ticks) {
		if (sampler->part.batch && stretch_length(subinterval))
			sampler->part.batch->counts.counted_without_time = true;
		return stretch_length(subinterval);
	}
	return unit == UNIT_TICKS ? subinterval->to.ticks - subinterval->from.ticks
				  : subinterval->to.time - subinterval->from.time;
}

/* A sample falls only in a subinterval that has some of the period's unit. */
static struct period_worth worth_of(const struct sampler *sampler,
				    const struct period_counter *counter, uint64_t period)
{
	const struct stretch *subinterval = &sampler->subinterval;
	uint64_t whole = max64(counted_amount(sampler), 1);

	if (counter == &sampler->counters->time)
		return (struct period_worth){ .nanoseconds = period };
	if (sampler->plan->time_period)
		return (struct period_worth){ .instructions = period };
	return (struct period_worth){
		(uint64_t)((__uint128_t)period * stretch_length(subinterval) / whole),
		(uint64_t)((__uint128_t)period * (subinterval->to.time - subinterval->from.time) /
			   whole),
	};
}

/* The tracker and the follower have reached the instruction. */
static void put_sample(struct sampler *sampler, enum sample_kind kind,
		       const struct period_counter *counter, struct sample *sample)
{
	const struct plan *plan = sampler->plan;
	struct batch *batch = sampler->part.batch;
	const struct tracker *tracker = &sampler->tracker;
	const struct stack *stack = sampler->follower.stack;
	uint64_t chain[2 * ITRACE_MAX_DEPTH];
	bool is_cut = false;

	sample->branches = tracker->history.newest;
	sample->branch_count = plan->branch_stacks ? history_count(&tracker->history) : 0;
	if (plan->call_chains) {
		const struct chain_request request = { sample->mode, sample->ip, stack_depth(stack),
						       plan->settings->itrace.chain_depth };

		sample->chain_length = stack_chain(stack, &request, chain);
		sample->chain = chain;
		is_cut = stack_chain_is_cut(stack, &request);
	}
	if (batch_put_sample(batch, kind, sample) && plan->call_chains) {
		batch_count_chain(batch, is_cut);
		if (batch->output->needs.chains)
			batch->output->consumer->add_chain(
				batch, sample, sampler->site, stack->space_born,
				worth_of(sampler, counter, sample->period));
	}
	sample->chain = NULL;
}

/* Notes the edge before the current place, while its region is still known. */
static void note_last_edge(struct sampler *sampler)
{
	if (sampler->at.edges == sampler->last_edge)
		return;
	sampler->last_edge = sampler->at.edges;
	sampler->last_ip = sampler->base;
	sampler->last_site = sampler->site;
	sampler->can_flush = sampler->lacks_last_offset = true;
}

/* Finds its last instruction too, which few regions need. */
static void remember_last(struct sampler *sampler)
{
	const struct flow *flow = sampler->flow;

	note_last_edge(sampler);
	if (!sampler->lacks_last_offset)
		return;
	sampler->last_ip += block_last(block_at(flow->store, flow->edges[sampler->last_edge - 1]));
	sampler->lacks_last_offset = false;
}

/* The branch history ends at a gap, so the instructions since the last sample get theirs now. */
static void flush(struct sampler *sampler)
{
	const struct plan *plan = sampler->plan;
	struct sample sample;

	if (!plan->branch_stacks || !sampler->can_flush)
		return;
	sampler->can_flush = false;
	sample_place(&sample, plan, sampler->last_site, sampler->cpu, sampler->subinterval.to.time);
	sample.ip = sampler->last_ip;
	sample.period = counter_restart(&sampler->counters->instructions);
	if (!sample.period)
		return;
	sampler->passed_over += part_is_ahead(&sampler->part, sampler->at.instructions);
	if (!part_has(&sampler->part, sampler->at.instructions))
		return;
	tracker_advance(&sampler->tracker, sampler->at);
	put_sample(sampler, ETM_INSTRUCTIONS, &sampler->counters->instructions, &sample);
}

static bool leads_to_gap(const struct flow *flow, const struct mark *mark)
{
	for (const struct mark *next = mark, *end = flow->marks + flow->mark_count;
	     next < end && next->edge == mark->edge; next++) {
		if (next->type == MARK_GAP && next->detail != GAP_UNDECIDED)
			return true;
	}
	return false;
}

static void put_loss(struct sampler *sampler, const struct mark *mark)
{
	const struct site *site = mark->site ? mark->site : sampler->last_site;
	const struct sample place = {
		.cpu = sampler->cpu,
		.pid = site ? site->pid : NO_TASK,
		.tid = site ? site->tid : sampler->tid,
		.ip = mark->site ? mark->value : sampler->last_ip,
		.time = sampler->subinterval.to.time,
	};

	/* The branches before the gap come first. */
	if (sampler_dates_branches(sampler))
		follow_branches(sampler, flow_after_mark(sampler->flow, sampler->at.marks));
	batch_put_loss(sampler->part.batch, mark->detail, &place);
}

static void on_gap(struct sampler *sampler, const struct mark *mark)
{
	/* An undecided gap is a few instructions long, and there is one at many patch sites. */
	if (mark->detail != GAP_UNDECIDED) {
		flush(sampler);
		sampler->counters->instructions.carried = sampler->counters->cycles.carried =
			sampler->counters->time.carried = 0;
	}
	if (mark->detail != GAP_TRACE_ON && !mark->is_repeat &&
	    part_has(&sampler->part, mark->instructions))
		put_loss(sampler, mark);
}

/* A sample is never of a system call's instruction. */
static void note_interruption(struct sampler *sampler, const struct mark *mark)
{
	if (mark->type != MARK_EXCEPTION || mark->detail == EXCEPTION_CALL)
		return;
	follow_branches(sampler, flow_after_mark(sampler->flow, sampler->at.marks));
	interruptions_add(&sampler->interruptions, &sampler->tracker);
}

static void pass_mark(struct sampler *sampler)
{
	const struct mark *mark = &sampler->flow->marks[sampler->at.marks];

	sampler->at.edges = mark->edge;
	sampler->at.instructions = mark->instructions;
	if (mark->type == MARK_REGION) {
		note_last_edge(sampler);
		sampler->base = mark->value;
		sampler->site = mark->site;
	} else if (mark->type == MARK_GAP || mark->type == MARK_EXCEPTION) {
		remember_last(sampler);
		follow_stack(sampler, mark->instructions);
		/* A flush is of the last instruction, so it comes before an exception is taken. */
		if (mark->type == MARK_GAP)
			on_gap(sampler, mark);
		else if (sampler->can_flush && leads_to_gap(sampler->flow, mark))
			flush(sampler);
		if (sampler->plan->adds_branch_stacks)
			note_interruption(sampler, mark);
		if (sampler->follower.set)
			follower_take_mark(&sampler->follower);
	}
	sampler->at.marks++;
}

/* Moves to the block of the flow's instruction number `count`, and returns its address. */
static uint64_t seek(struct sampler *sampler, uint64_t count)
{
	const struct flow *flow = sampler->flow;
	const struct block *block;

	while (sampler->at.marks < sampler->subinterval.end.marks &&
	       flow->marks[sampler->at.marks].instructions < count)
		pass_mark(sampler);
	flow_seek(flow, &sampler->at, count);
	tracker_enter(&sampler->tracker, sampler->at);
	follow_stack(sampler, count);
	block = block_at(flow->store, flow->edges[sampler->at.edges]);
	return sampler->base + block->offset +
	       (count - sampler->at.instructions - 1) * block_instruction_size(block);
}

static void fire(struct sampler *sampler, enum sample_kind kind, struct period_counter *counter,
		 uint64_t instruction)
{
	uint64_t count = sampler->subinterval.begin.instructions + instruction;
	uint64_t periods = counter_fire(counter, instruction), ip = seek(sampler, count);
	bool are_summed = periods > MAX_SAMPLES_PER_INSTRUCTION;
	struct sample sample;

	sample_place(&sample, sampler->plan, sampler->site, sampler->cpu,
		     subinterval_time(&sampler->subinterval, count));
	sample.ip = ip;
	sample.period = counter->period * (are_summed ? periods : 1);
	for (uint64_t left = are_summed ? 1 : periods; left; left--)
		put_sample(sampler, kind, counter, &sample);
}

/* Like counter_next(): the first instruction that is no older than the next waiting sample. */
static uint64_t next_awaited(const struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;
	uint64_t time = sampler->waiting ? sampler->waiting->entry.origin.time : FOREVER;

	if (!sampler->waiting || time > subinterval->to.time || !stretch_length(subinterval))
		return COUNTER_NEVER;
	if (time <= subinterval->from.time)
		return 1;
	return muldiv_up(stretch_length(subinterval), time - subinterval->from.time,
			 subinterval->to.time - subinterval->from.time);
}

static void make_samples(struct sampler *sampler)
{
	struct counters *counters = sampler->counters;

	for (;;) {
		uint64_t by_period = counter_next(&counters->instructions);
		uint64_t by_cycles = counter_next(&counters->cycles);
		uint64_t by_time = counter_next(&counters->time), awaited = next_awaited(sampler);
		uint64_t first = min64(min64(by_period, by_cycles), min64(by_time, awaited));

		if (first == COUNTER_NEVER ||
		    part_is_past(&sampler->part, sampler->subinterval.begin.instructions + first))
			return;
		if (first == by_period) {
			fire(sampler, ETM_INSTRUCTIONS, &counters->instructions, first);
		} else if (first == by_cycles) {
			fire(sampler, ETM_CYCLES, &counters->cycles, first);
		} else if (first == by_time) {
			fire(sampler, ETM_INSTRUCTIONS, &counters->time, first);
		} else {
			seek(sampler, sampler->subinterval.begin.instructions + first);
			serve(sampler, take_waiting(sampler));
		}
	}
}

static uint64_t skip_samples(struct period_counter *counter, uint64_t instructions)
{
	return min64(counter_skip(counter, instructions),
		     instructions * MAX_SAMPLES_PER_INSTRUCTION);
}

/* Passes over the subinterval's instructions before the part. */
static void approach_part(struct sampler *sampler)
{
	struct counters *counters = sampler->counters;
	uint64_t begin = sampler->subinterval.begin.instructions;
	uint64_t length = stretch_length(&sampler->subinterval);
	uint64_t count = min64(part_distance(&sampler->part, begin), length);

	if (!count)
		return;
	sampler->passed_over += skip_samples(&counters->instructions, count) +
				skip_samples(&counters->cycles, count) +
				skip_samples(&counters->time, count);
	/* This lets the trackers skip too. */
	if (count < length && sampler_dates_branches(sampler)) {
		seek(sampler, begin + count);
		ranges_advance(&sampler->ranges, sampler->at);
	}
}

static void date_calls(struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;

	follower_date(&sampler->follower,
		      (struct timestamp){ sampler->origin + subinterval->begin.instructions,
					  subinterval->from.time },
		      (struct timestamp){ sampler->origin + subinterval->end.instructions,
					  subinterval->to.time });
}

static void take_subinterval(struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;
	struct counters *counters = sampler->counters;

	if (sampler->follower.has_calls)
		date_calls(sampler);
	counter_load(&counters->instructions, counted_amount(sampler), stretch_length(subinterval));
	counter_load(&counters->cycles, subinterval->cycles, stretch_length(subinterval));
	counter_load(&counters->time, subinterval->to.time - subinterval->from.time,
		     stretch_length(subinterval));
	approach_part(sampler);
	make_samples(sampler);
	counter_end_subinterval(&counters->instructions);
	counter_end_subinterval(&counters->cycles);
	counter_end_subinterval(&counters->time);
	while (sampler->at.marks < subinterval->end.marks)
		pass_mark(sampler);
	sampler->at = subinterval->end;
	if (sampler_dates_branches(sampler))
		follow_branches(sampler, sampler->at);
	if (sampler->follower.has_calls)
		follow_stack(sampler, sampler->at.instructions);
}

void sampler_attach(struct sampler *sampler, const struct flow *flow, struct flow_point at)
{
	sampler->flow = sampler->tracker.cursor.flow = sampler->ranges.cursor.flow = flow;
	sampler->at = sampler->tracker.cursor.at = sampler->ranges.cursor.at = at;
	sampler->last_edge = at.edges;
	sampler->part.origin = sampler->position - at.instructions;
	sampler->origin = follower_position(&sampler->follower) - at.instructions;
}

void sampler_take(struct sampler *sampler, const struct stretch *interval)
{
	struct subintervals subintervals = subintervals_of(interval, &sampler->subinterval);

	if (sampler->part.batch)
		sampler->part.batch->when = &sampler->ranges.fragment;
	if (sampler->part.batch && interval->to.ticks)
		sampler->part.batch->counts.used_trace_time = true;
	sampler->position += stretch_length(interval);
	while (!part_is_past(&sampler->part, sampler->at.instructions) &&
	       subintervals_next(&subintervals, sampler->flow))
		take_subinterval(sampler);
}

void sampler_detach(struct sampler *sampler)
{
	remember_last(sampler);
	follow_branches(sampler, sampler->at);
	follow_stack(sampler, sampler->at.instructions);
	while (sampler->waiting && (is_in_gap(sampler) || sampler->waiting->entry.origin.time <=
								  sampler->subinterval.to.time))
		sampler_serve_in_gap(sampler, take_waiting(sampler));
	sampler->flow = NULL;
}

void sampler_pass_to_end(struct sampler *sampler, uint64_t instructions)
{
	struct period_counter *counter = &sampler->counters->instructions;

	sampler->position += instructions;
	counter_load(counter, instructions, instructions);
	sampler->passed_over += counter_skip(counter, instructions);
	counter_end_subinterval(counter);
	/* A source ends in a gap, and so in a flush. */
	if (sampler->plan->branch_stacks)
		counter_restart(counter);
}
