#include "inject/etm/sampler.h"

#include "inject/output/place.h"

enum {
	MAX_SAMPLES_PER_INSTRUCTION = 64
};

void sampler_init(struct sampler *sampler, struct output *output, struct meters *meters,
		  struct callstacks *stacks, uint32_t cpu)
{
	*sampler = (struct sampler){ .output = output,
				     .meters = meters,
				     .cpu = cpu,
				     .tid = NO_TASK,
				     .ledger.output = output,
				     .waiting_end = &sampler->waiting };
	tracker_init(&sampler->tracker, output, stacks, cpu);
	sampler->tracker.leg = &sampler->leg;
}

static struct own_sample *take_waiting(struct sampler *sampler)
{
	struct own_sample *own = sampler->waiting;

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
	ledger_free(&sampler->ledger);
}

void sampler_await(struct sampler *sampler, struct own_sample *own)
{
	*sampler->waiting_end = own;
	sampler->waiting_end = &own->next;
}

void sampler_serve_in_gap(struct sampler *sampler, struct own_sample *own)
{
	own_sample_serve(own, sampler->output, &sampler->tracker);
	if (sampler->tracker.state == TRACKER_IN_GAP)
		sampler->tracker.site = NULL;
}

/* The tracker has reached the instruction. */
static void put_sample(struct sampler *sampler, enum product product, struct sample *sample)
{
	const struct plan *plan = sampler->output->plan;
	const struct tracker *tracker = &sampler->tracker;
	uint64_t chain[2 * ITRACE_MAX_DEPTH];
	bool is_cut = false;

	sample->branches = tracker->history.newest;
	sample->branch_count = plan->stacks ? history_count(&tracker->history) : 0;
	if (plan->chains) {
		const struct chain_request request = { sample->mode, sample->ip,
						       tracker->stack->frames.count,
						       plan->options->itrace.chain_depth };

		sample->chain_length = callstack_chain(tracker->stack, &request, chain);
		sample->chain = chain;
		is_cut = callstack_is_cut(tracker->stack, &request);
	}
	if (output_put_sample(sampler->output, product, sample) && plan->chains)
		tally_count_chain(sampler->output->tally, is_cut);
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
	sampler->last_ip += block_last(block_at(flow->cache, flow->edges[sampler->last_edge - 1]));
	sampler->lacks_last_offset = false;
}

/* The branch history ends at a gap, so the instructions since the last sample get theirs now. */
static void flush(struct sampler *sampler)
{
	const struct plan *plan = sampler->output->plan;
	struct sample sample;

	if (!plan->stacks || !sampler->can_flush)
		return;
	sampler->can_flush = false;
	sample_place(&sample, plan, sampler->last_site, sampler->cpu, sampler->leg.to.time);
	sample.ip = sampler->last_ip;
	sample.period = meter_restart(&sampler->meters->instructions);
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
		.time = sampler->leg.to.time,
	};

	flush(sampler);
	sampler->meters->instructions.carried = sampler->meters->cycles.carried = 0;
	ledger_count_gap(&sampler->ledger, mark, &place);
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
		ledger_count_site(&sampler->ledger, mark->site);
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

	while (sampler->at.marks < sampler->leg.end.marks &&
	       flow->marks[sampler->at.marks].instructions < count)
		pass_mark(sampler);
	flow_seek(flow, &sampler->at, count);
	tracker_enter(&sampler->tracker, sampler->at);
	block = block_at(flow->cache, flow->edges[sampler->at.edges]);
	return sampler->base + block->offset +
	       (count - sampler->at.instructions - 1) * block_instruction_size(block);
}

static void fire(struct sampler *sampler, enum product product, struct meter *meter,
		 uint64_t instruction)
{
	uint64_t count = sampler->leg.begin.instructions + instruction;
	uint64_t periods = meter_fire(meter, instruction), ip = seek(sampler, count);
	bool are_summed = periods > MAX_SAMPLES_PER_INSTRUCTION;
	struct sample sample;

	sample_place(&sample, sampler->output->plan, sampler->site, sampler->cpu,
		     leg_time(&sampler->leg, count));
	sample.ip = ip;
	sample.period = meter->period * (are_summed ? periods : 1);
	for (uint64_t left = are_summed ? 1 : periods; left; left--)
		put_sample(sampler, product, &sample);
}

/* Like meter_next(): the first instruction that is no older than the next waiting sample. */
static uint64_t next_awaited(const struct sampler *sampler)
{
	const struct stretch *leg = &sampler->leg;
	uint64_t time = sampler->waiting ? sampler->waiting->entry.origin.time : FOREVER;

	if (!sampler->waiting || time > leg->to.time || !stretch_length(leg))
		return METER_NEVER;
	if (time <= leg->from.time)
		return 1;
	return share_up(stretch_length(leg), time - leg->from.time, leg->to.time - leg->from.time);
}

static void make_samples(struct sampler *sampler)
{
	struct meters *meters = sampler->meters;

	for (;;) {
		uint64_t by_period = meter_next(&meters->instructions);
		uint64_t by_cycles = meter_next(&meters->cycles), awaited = next_awaited(sampler);
		uint64_t first = min64(min64(by_period, by_cycles), awaited);

		if (first == METER_NEVER)
			return;
		if (first == by_period) {
			fire(sampler, ETM_INSTRUCTIONS, &meters->instructions, first);
		} else if (first == by_cycles) {
			fire(sampler, ETM_CYCLES, &meters->cycles, first);
		} else {
			seek(sampler, sampler->leg.begin.instructions + first);
			own_sample_serve(take_waiting(sampler), sampler->output, &sampler->tracker);
		}
	}
}

static uint64_t metered_amount(const struct sampler *sampler)
{
	const struct stretch *leg = &sampler->leg;
	enum period_unit unit = sampler->output->plan->unit;

	if (unit == UNIT_INSTRUCTIONS)
		return stretch_length(leg);
	if (!leg->to.ticks) {
		sampler->output->tally->undated_instructions += stretch_length(leg);
		return stretch_length(leg);
	}
	return unit == UNIT_TICKS ? leg->to.ticks - leg->from.ticks : leg->to.time - leg->from.time;
}

static void take_leg(struct sampler *sampler)
{
	const struct stretch *leg = &sampler->leg;
	struct meters *meters = sampler->meters;

	ledger_count_instructions(&sampler->ledger, stretch_length(leg));
	meter_load(&meters->instructions, metered_amount(sampler), stretch_length(leg));
	meter_load(&meters->cycles, leg->cycles, stretch_length(leg));
	make_samples(sampler);
	meter_end_leg(&meters->instructions);
	meter_end_leg(&meters->cycles);
	while (sampler->at.marks < leg->end.marks)
		pass_mark(sampler);
	sampler->at = leg->end;
	if (sampler->tracker.makes_samples)
		tracker_advance(&sampler->tracker, sampler->at);
}

void sampler_attach(struct sampler *sampler, const struct flow *flow, struct flow_point at)
{
	sampler->flow = sampler->tracker.flow = flow;
	sampler->at = sampler->tracker.at = at;
	sampler->last_edge = at.edges;
}

void sampler_take(struct sampler *sampler, const struct stretch *step)
{
	struct legs legs = legs_of(step);

	sampler->output->tally->used_trace_time |= step->to.ticks != 0;
	while (legs_next(&legs, sampler->flow)) {
		sampler->leg = legs.leg;
		take_leg(sampler);
	}
}

void sampler_detach(struct sampler *sampler)
{
	remember_last(sampler);
	tracker_advance(&sampler->tracker, sampler->at);
	while (sampler->waiting && (sampler->tracker.state == TRACKER_IN_GAP ||
				    sampler->waiting->entry.origin.time <= sampler->leg.to.time))
		sampler_serve_in_gap(sampler, take_waiting(sampler));
}
