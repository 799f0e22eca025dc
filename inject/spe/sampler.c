#include "inject/spe/sampler.h"

#include "inject/output/branch_types.h"
#include "inject/output/place.h"

#define GROUP(name) (1U << SPE_GROUP_##name)
#define BRANCH_GROUPS (GROUP(BRANCH) | GROUP(BRANCH_MISS))

static uint32_t only_if(uint32_t condition, uint32_t bits)
{
	return condition ? bits : 0;
}

static uint32_t groups_of_events(uint32_t events)
{
	return only_if(events & SPE_L1D_REFILL, GROUP(L1D_MISS)) |
	       only_if(events & SPE_L1D_ACCESS, GROUP(L1D_ACCESS)) |
	       only_if(events & SPE_LLC_MISS, GROUP(LLC_MISS)) |
	       only_if(events & SPE_LLC_ACCESS, GROUP(LLC_ACCESS)) |
	       only_if(events & SPE_TLB_WALK, GROUP(TLB_MISS)) |
	       only_if(events & SPE_TLB_ACCESS, GROUP(TLB_ACCESS)) |
	       only_if(events & SPE_MISPREDICTED, GROUP(BRANCH_MISS)) |
	       only_if(events & SPE_REMOTE_ACCESS, GROUP(REMOTE_ACCESS));
}

static uint32_t groups_of_operation(enum spe_operation operation)
{
	return GROUP(INSTRUCTIONS) |
	       (operation == SPE_BRANCH ? GROUP(BRANCH)
					: only_if(operation != SPE_OTHER, GROUP(MEMORY)));
}

static bool needs_every_record(const struct output *output)
{
	return (output->needs.spe_records || output->needs.range_counts) &&
	       !output->needs.chooses_spe_records;
}

void spe_select(struct spe_selection *wanted, const struct output *output)
{
	uint32_t groups = output->plan->spe_groups;

	*wanted = (struct spe_selection){ 0 };
	for (uint32_t events = 0; events < SPE_GROUPED_EVENTS; events++)
		wanted->groups_by_events[events] = (uint16_t)(groups_of_events(events) & groups);
	for (uint32_t event = 1; event < SPE_GROUPED_EVENTS; event <<= 1)
		wanted->events |= only_if(wanted->groups_by_events[event], event);
	for (unsigned operation = SPE_OTHER; operation <= SPE_BRANCH; operation++) {
		wanted->groups_by_operation[operation] =
			(uint16_t)(groups_of_operation(operation) & groups);
		if (wanted->groups_by_operation[operation] || needs_every_record(output))
			wanted->operations |= 1U << operation;
	}
}

static enum branch_type type_of(const struct spe_record *record, const struct code_region *region)
{
	bool conditional = record->detail & SPE_BRANCH_CONDITIONAL;
	bool indirect = record->detail & SPE_BRANCH_INDIRECT;
	unsigned role = record->detail & SPE_BRANCH_ROLE;
	enum branch_type type = role ? TYPE_UNKNOWN : type_of_code(region, record->pc);

	if (role == SPE_BRANCH_CALL)
		return type_of_kind(indirect ? KIND_INDIRECT_CALL : KIND_CALL, conditional);
	if (role == SPE_BRANCH_RETURN)
		return type_of_kind(KIND_RETURN, conditional);
	if (type != TYPE_UNKNOWN)
		return type;
	if (!role && !conditional && !indirect)
		return TYPE_UNKNOWN;
	return type_of_kind(indirect ? KIND_INDIRECT_JUMP : KIND_JUMP, conditional);
}

static size_t make_stack(const struct spe_record *record, enum branch_type type,
			 struct branch stack[2])
{
	uint32_t events = record->events;
	size_t count = 0;

	if (record->operation == SPE_BRANCH)
		stack[count++] = (struct branch){
			record->pc,
			record->target,
			BRANCH_TYPE(type) | BRANCH_CYCLES(record->latency) |
				flags_of_target(record->target_level ? MODE_KERNEL : MODE_USER) |
				(events & SPE_MISPREDICTED ? BRANCH_MISPREDICTED
							   : BRANCH_PREDICTED) |
				(events & SPE_IN_TRANSACTION ? BRANCH_IN_TRANSACTION : 0) |
				(events & SPE_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0),
		};
	if (record->previous_target)
		stack[count++] = (struct branch){ .to = record->previous_target };
	return count;
}

static inline void put_samples(struct batch *batch, uint32_t groups, const struct sample *sample)
{
	for (; groups; groups &= groups - 1)
		batch_put_sample(batch, (enum sample_kind)__builtin_ctz(groups), sample);
}

static bool needs_branch_types(const struct plan *plan)
{
	return plan->branch_stacks || plan->only_calls || plan->only_returns;
}

static void put_branch_samples(struct batch *batch, const struct spe_record *record,
			       const struct code_region *region, uint32_t groups,
			       struct sample sample)
{
	const struct plan *plan = batch->output->plan;
	enum branch_type type =
		record->operation == SPE_BRANCH ? type_of(record, region) : TYPE_UNKNOWN;
	struct branch stack[2];

	sample.branches = stack;
	sample.branch_count =
		min64(make_stack(record, type, stack), plan->settings->itrace.stack_depth);
	put_samples(batch, groups & ~only_if(!type_is_wanted(plan, type), BRANCH_GROUPS), &sample);
}

/* Without its code, an older core's return looks like any other indirect branch. */
static bool may_return(const struct spe_record *record, const struct code_region *region,
		       enum branch_type type)
{
	return type_is_function_return(type) ||
	       (type == TYPE_INDIRECT_JUMP && !(record->detail & SPE_BRANCH_ROLE) &&
		!region_has_instruction_at(region, record->pc));
}

/* A branch on a mispredicted path is sampled too, but does not retire and leads nowhere. */
static uint32_t flags_of_branch(const struct spe_record *record, const struct code_region *region)
{
	enum branch_type type = type_of(record, region);
	bool is_taken = !(record->events & SPE_NOT_TAKEN);

	if (!(record->events & SPE_RETIRED) || !type_is_branch(type) ||
	    (is_taken && !record->target))
		return RANGE_SAMPLED_BRANCH;
	return RANGE_SAMPLED_BRANCH | RANGE_BRANCHES | only_if(!is_taken, RANGE_NOT_TAKEN) |
	       only_if(record->events & SPE_MISPREDICTED, RANGE_MISPREDICTED) |
	       only_if(may_return(record, region, type), RANGE_MAY_RETURN);
}

static void count_record(struct spe_sampler *sampler, const struct spe_record *record,
			 const struct code_region *region, uint64_t time)
{
	const struct site *site = region->site, *target_site = site;
	struct range range = { .last = record->pc,
			       .target = record->pc + 4,
			       .flags = RANGE_SAMPLED };

	if (record->operation == SPE_BRANCH)
		range.flags |= flags_of_branch(record, region);
	if (range.flags & RANGE_BRANCHES && !(range.flags & RANGE_NOT_TAKEN)) {
		struct spe_record at_target = *record;

		range.target = at_target.pc = record->target;
		target_site = record_lookup_find(&sampler->record_lookup, &at_target, time)->site;
	}
	range_counts_add_between(&sampler->batch->range_counts, range, site, target_site);
}

static void enter_site(struct spe_sampler *sampler, const struct site *site)
{
	const struct plan *plan = sampler->batch->output->plan;

	batch_hit_file(sampler->batch, site->file);
	sampler->site = site;
	sample_place(&sampler->sample, plan, site, sampler->record_lookup.fragment.cpu, 0);
	sampler->sample.period = plan->spe_period;
}

static void describe(struct spe_sampler *sampler, const struct plan *plan,
		     const struct spe_record *record, uint64_t time)
{
	struct sample *sample = &sampler->sample;

	sample_date(sample, plan, sampler->site, time);
	sample->ip = record->pc;
	sample->address = record->operation == SPE_BRANCH ? record->target : record->data_address;
	sample->physical_address = record->physical_address;
	sample->weight = record->latency;
	if (plan->settings->given->issue_latency)
		sample->weight |= (uint64_t)record->issue_latency << 32;
	sample->data_source = spe_data_source(&sampler->data_sources, record);
}

/* `groups` are the wanted ones that it is in. With c or r, a branch must be of that type too. */
static bool is_chosen(const struct plan *plan, const struct spe_record *record,
		      const struct code_region *region, uint32_t groups)
{
	return groups & ~BRANCH_GROUPS || !needs_branch_types(plan) ||
	       type_is_wanted(plan, record->operation == SPE_BRANCH ? type_of(record, region)
								    : TYPE_UNKNOWN);
}

static void put_chosen(struct spe_sampler *sampler, const struct spe_record *record)
{
	struct batch *batch = sampler->batch;
	const struct site *site = sampler->site;
	const struct sample *sample = &sampler->sample;

	if (batch->output->needs.spe_records)
		batch_put_spe_record(batch, record, site, sample);
	else if (!batch->output->filter || batch_keeps(batch, sample))
		record_counts_add(&batch->worker->record_counts,
				  (struct counted_record){
					  site->file, record->pc - site->bias, record->latency,
					  (uint8_t)spe_facts_of(record, sample->data_source) });
}

static void take_record(struct spe_sampler *sampler, const struct spe_record *record)
{
	struct batch *batch = sampler->batch;
	const struct output *output = batch->output;
	const struct fragment *fragment = &sampler->record_lookup.fragment;
	uint32_t groups = sampler->wanted->groups_by_events[record->events % SPE_GROUPED_EVENTS] |
			  sampler->wanted->groups_by_operation[record->operation];
	const struct sample *sample = &sampler->sample;
	uint64_t time = 0, sample_time = fragment->view.time;
	const struct code_region *region;

	if (!groups && !needs_every_record(output))
		return;
	if (output->plan->spe_is_dated && record->timestamp) {
		sample_time = time = time_from_ticks(&fragment->clock, record->timestamp);
		batch->counts.used_trace_time = true;
	}
	region = record_lookup_find(&sampler->record_lookup, record, time);
	if (region->site != sampler->site)
		enter_site(sampler, region->site);
	sampler->ambiguous_mappings += sampler->site->ambiguous;
	describe(sampler, output->plan, record, sample_time);
	if (output->needs.chooses_spe_records) {
		if (is_chosen(output->plan, record, region, groups))
			put_chosen(sampler, record);
		return;
	}
	if (output->needs.spe_records)
		batch_put_spe_record(batch, record, sampler->site, sample);
	if (needs_branch_types(output->plan))
		put_branch_samples(batch, record, region, groups, *sample);
	else
		put_samples(batch, groups, sample);
	if (output->needs.range_counts && batch_keeps(batch, sample))
		count_record(sampler, record, region, time);
}

void spe_sampler_put_loss(struct spe_sampler *sampler, enum gap_reason reason)
{
	const struct fragment *fragment = &sampler->record_lookup.fragment;
	bool is_timed = sampler->batch->output->plan->timed;
	const struct sample place = { .cpu = fragment->cpu,
				      .pid = NO_TASK,
				      .tid = fragment->tid,
				      .time = is_timed ? fragment->view.time : 0 };

	batch_put_loss(sampler->batch, reason, &place);
}

void spe_sampler_take(struct spe_sampler *sampler, const struct spe_records *records,
		      uint64_t skipped)
{
	uint64_t period = sampler->batch->output->plan->spe_period;

	for (size_t i = 0; i < records->count; i++) {
		if (!(records->items[i].has & SPE_HAS_PC)) {
			spe_sampler_put_loss(sampler, GAP_BAD_TRACE);
		} else if (++skipped >= period) {
			skipped = 0;
			take_record(sampler, &records->items[i]);
		}
	}
}
