#include "inject/etm/sampler.h"

#include "inject/output/place.h"

enum {
	MAX_SAMPLES_PER_INSTRUCTION = 64
};

void sampler_init(struct sampler *sampler, struct output *output, struct counters *counters,
		  struct call_stacks *stacks, uint32_t cpu)
{
	*sampler = (struct sampler){ .output = output,
				     .counters = counters,
				     .cpu = cpu,
				     .tid = NO_TASK,
				     .loss_stats.output = output,
				     .waiting_end = &sampler->waiting };
	tracker_init(&sampler->tracker, output, stacks, cpu);
	sampler->tracker.subinterval = &sampler->subinterval;
}

static struct recorded_sample *take_waiting(struct sampler *sampler)
{
	struct recorded_sample *own = sampler->waiting;

	sampler->waiting = own->next;
	if (!sampler->waiting)
		sampler->waiting_end = &sampler->waiting;
	return own;
}

void sampler_free(struct sampler *sampler)
{
	while (sampler->waiting)
		free(take_waiting(sampler));
	tracker_free(&sampler->tracker);
	loss_stats_free(&sampler->loss_stats);
}

void sampler_await(struct sampler *sampler, struct recorded_sample *own)
{
	*sampler->waiting_end = own;
	sampler->waiting_end = &own->next;
}

void sampler_serve_in_gap(struct sampler *sampler, struct recorded_sample *own)
{
	recorded_sample_serve(own, sampler->output, &sampler->tracker);
	if (sampler->tracker.state == TRACKER_IN_GAP)
		sampler->tracker.site = NULL;
}

/* The tracker has reached the instruction. */
static void put_sample(struct sampler *sampler, enum sample_kind kind, struct sample *sample)
{
	const struct plan *plan = sampler->output->plan;
	const struct tracker *tracker = &sampler->tracker;
	uint64_t chain[2 * ITRACE_MAX_DEPTH];
	bool is_cut = false;

	sample->branches = tracker->history.newest;
	sample->branch_count = plan->branch_stacks ? history_count(&tracker->history) : 0;
	if (plan->call_chains) {
		const struct chain_request request = { sample->mode, sample->ip,
						       tracker->stack->frames.count,
						       plan->settings->itrace.chain_depth };

		sample->chain_length = call_stack_chain(tracker->stack, &request, chain);
		sample->chain = chain;
		is_cut = call_stack_is_cut(tracker->stack, &request);
	}
	if (output_put_sample(sampler->output, kind, sample) && plan->call_chains)
		stats_count_chain(sampler->output->stats, is_cut);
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
	const struct plan *plan = sampler->output->plan;
	struct sample sample;

	if (!plan->branch_stacks || !sampler->can_flush)
		return;
	sampler->can_flush = false;
	sample_place(&sample, plan, sampler->last_site, sampler->cpu, sampler->subinterval.to.time);
	sample.ip = sampler->last_ip;
	sample.period = counter_restart(&sampler->counters->instructions);
	if (!sample.period)
		return;
	tracker_advance(&sampler->tracker, sampler->at);
	put_sample(sampler, ETM_INSTRUCTIONS, &sample);
}

static bool leads_to_gap(const struct flow *flow, const struct mark *mark)
{
	for (const struct mark *next = mark, *end = flow->marks + flow->mark_count;
	     next < end && next->edge == mark->edge; next++) {
		if (next->type == MARK_GAP)
			return true;
	}
	return false;
}

static void on_gap(struct sampler *sampler, const struct mark *mark)
{
	const struct site *site = mark->site ? mark->site : sampler->last_site;
	const struct sample place = {
		.cpu = sampler->cpu,
		.pid = site ? site->pid : NO_TASK,
		.tid = site ? site->tid : sampler->tid,
		.ip = mark->site ? mark->value : sampler->last_ip,
		.time = sampler->subinterval.to.time,
	};

	flush(sampler);
	sampler->counters->instructions.carried = sampler->counters->cycles.carried = 0;
	loss_stats_count_gap(&sampler->loss_stats, mark, &place);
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
		loss_stats_count_site(&sampler->loss_stats, mark->site);
	} else if (mark->type == MARK_GAP) {
		remember_last(sampler);
		on_gap(sampler, mark);
	} else if (mark->type == MARK_EXCEPTION) {
		/* The sample is of the last instruction, so the tracker must not get further. */
		remember_last(sampler);
		if (sampler->can_flush && leads_to_gap(sampler->flow, mark))
			flush(sampler);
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

	sample_place(&sample, sampler->output->plan, sampler->site, sampler->cpu,
		     subinterval_time(&sampler->subinterval, count));
	sample.ip = ip;
	sample.period = counter->period * (are_summed ? periods : 1);
	for (uint64_t left = are_summed ? 1 : periods; left; left--)
		put_sample(sampler, kind, &sample);
}

/* Like meter_next(): the first instruction that is no older than the next waiting sample. */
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
		uint64_t by_cycles = counter_next(&counters->cycles),
			 awaited = next_awaited(sampler);
		uint64_t first = min64(min64(by_period, by_cycles), awaited);

		if (first == COUNTER_NEVER)
			return;
		if (first == by_period) {
			fire(sampler, ETM_INSTRUCTIONS, &counters->instructions, first);
		} else if (first == by_cycles) {
			fire(sampler, ETM_CYCLES, &counters->cycles, first);
		} else {
			seek(sampler, sampler->subinterval.begin.instructions + first);
			recorded_sample_serve(take_waiting(sampler), sampler->output,
					      &sampler->tracker);
		}
	}
}

static uint64_t counted_amount(const struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;
	enum period_unit unit = sampler->output->plan->unit;

	if (unit == UNIT_INSTRUCTIONS)
		return stretch_length(subinterval);
	if (!subinterval->to.ticks) {
		sampler->output->stats->undated_instructions += stretch_length(subinterval);
		return stretch_length(subinterval);
	}
	return unit == UNIT_TICKS ? subinterval->to.ticks - subinterval->from.ticks
				  : subinterval->to.time - subinterval->from.time;
}

static void take_subinterval(struct sampler *sampler)
{
	const struct stretch *subinterval = &sampler->subinterval;
	struct counters *counters = sampler->counters;

	loss_stats_count_instructions(&sampler->loss_stats, stretch_length(subinterval));
	counter_load(&counters->instructions, counted_amount(sampler), stretch_length(subinterval));
	counter_load(&counters->cycles, subinterval->cycles, stretch_length(subinterval));
	make_samples(sampler);
	counter_end_subinterval(&counters->instructions);
	counter_end_subinterval(&counters->cycles);
	while (sampler->at.marks < subinterval->end.marks)
		pass_mark(sampler);
	sampler->at = subinterval->end;
	if (sampler->tracker.makes_samples)
		tracker_advance(&sampler->tracker, sampler->at);
}

void sampler_attach(struct sampler *sampler, const struct flow *flow, struct flow_point at)
{
	sampler->flow = sampler->tracker.flow = flow;
	sampler->at = sampler->tracker.at = at;
	sampler->last_edge = at.edges;
}

void sampler_take(struct sampler *sampler, const struct stretch *interval)
{
	struct subintervals subintervals = subintervals_of(interval);

	sampler->output->stats->used_trace_time |= interval->to.ticks != 0;
	while (subintervals_next(&subintervals, sampler->flow)) {
		sampler->subinterval = subintervals.subinterval;
		take_subinterval(sampler);
	}
}

void sampler_detach(struct sampler *sampler)
{
	remember_last(sampler);
	tracker_advance(&sampler->tracker, sampler->at);
	while (sampler->waiting &&
	       (sampler->tracker.state == TRACKER_IN_GAP ||
		sampler->waiting->entry.origin.time <= sampler->subinterval.to.time))
		sampler_serve_in_gap(sampler, take_waiting(sampler));
}
