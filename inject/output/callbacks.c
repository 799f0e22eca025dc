/* The consumer that hands the trace to a library user's callbacks. With none, it only counts. */
#include "base/stopwatch.h"
#include "inject/output/output.h"

struct call {
	enum {
		CALL_RANGE,
		CALL_BRANCH,
		CALL_SPE_RECORD
	} callback;
	union {
		struct ti_range range;
		struct ti_branch branch;
		struct ti_spe_record spe_record;
	};
};

static struct needs needs(const struct settings *settings)
{
	const struct callbacks *callbacks = &settings->callbacks;

	return (struct needs){ .samples = !callbacks_are_set(callbacks),
			       .branches = callbacks->on_branch,
			       .ranges = callbacks->on_range,
			       .spe_records = callbacks->on_spe_record };
}

static void add_sample(struct batch *batch, enum sample_kind kind, const struct sample *sample)
{
	struct call call = { CALL_BRANCH, .branch = { .from = sample->ip,
						      .to = sample->address,
						      .time = sample->time,
						      .pid = sample->pid,
						      .tid = sample->tid,
						      .cpu = sample->cpu } };
	enum branch_type type;

	if (!batch->output->needs.branches || (kind != ETM_BRANCHES && kind != BRBE_BRANCHES))
		return;
	type = branch_type(sample->branches);
	if (type == TYPE_EXTENDED)
		call.branch.type = TI_BRANCH_EXCEPTION;
	else if (type <= TYPE_SYSTEM_ERROR)
		call.branch.type = (enum ti_branch_type)type;
	put_bytes(&batch->bytes, &call, sizeof(call));
}

static void add_range(struct batch *batch, uint64_t first, const struct sample *sample)
{
	const struct call call = { CALL_RANGE, .range = { .first = first,
							  .last = sample->ip,
							  .instructions = sample->period,
							  .time = sample->time,
							  .pid = sample->pid,
							  .tid = sample->tid,
							  .cpu = sample->cpu,
							  .mode = (enum ti_mode)sample->mode } };

	put_bytes(&batch->bytes, &call, sizeof(call));
}

static void add_spe_record(struct batch *batch, const struct spe_record *record,
			   const struct site *site, const struct sample *place)
{
	const struct call call = {
		CALL_SPE_RECORD,
		.spe_record = { .pc = record->pc,
				.branch_target = record->target,
				.data_address = record->data_address,
				.physical_address = record->physical_address,
				.events = record->events,
				.time = place->time,
				.pid = place->pid,
				.tid = place->tid,
				.cpu = place->cpu,
				.mode = (enum ti_mode)place->mode,
				.operation = (enum ti_spe_operation)record->operation,
				.total_latency = record->latency,
				.issue_latency = record->issue_latency },
	};

	(void)site;
	put_bytes(&batch->bytes, &call, sizeof(call));
}

static int make_call(const struct callbacks *callbacks, const struct call *call)
{
	if (call->callback == CALL_RANGE)
		return callbacks->on_range(callbacks->context, &call->range);
	if (call->callback == CALL_BRANCH)
		return callbacks->on_branch(callbacks->context, &call->branch);
	return callbacks->on_spe_record(callbacks->context, &call->spe_record);
}

static int commit(struct output *output, const struct buffer *batch)
{
	const struct call *calls = (const struct call *)batch->bytes;
	double start = stopwatch_now();

	for (size_t i = 0; i < batch->size / sizeof(*calls); i++) {
		if (make_call(&output->plan->settings->callbacks, &calls[i]))
			return fail_cancelled();
	}
	output->write_seconds += stopwatch_now() - start;
	return 0;
}

const struct consumer callback_consumer = {
	.needs = needs,
	.add_sample = add_sample,
	.add_range = add_range,
	.add_spe_record = add_spe_record,
	.commit = commit,
};
