/* The consumer that hands the trace to a library user's callbacks. With none, it only counts. */
#include "base/stopwatch.h"
#include "inject/output/locator.h"
#include "inject/output/output.h"

struct call {
	enum {
		CALL_RANGE,
		CALL_BRANCH,
		CALL_SPE_RECORD,
		CALL_GAP,
		NEW_TRACE, /* no call: the next ones are of trace that ran `when` */
	} callback;
	enum cpu_mode mode;
	union {
		struct ti_range range;
		struct ti_branch branch;
		struct ti_spe_record spe_record;
		struct ti_gap gap;
		struct query when;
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

static int open_output(struct output *output, const struct ingest *ingest)
{
	output->state = locator_new(ingest->sideband);
	return 0;
}

/* It is the `when` that the worker has last put into a batch. */
static void *new_worker(const struct output *output)
{
	(void)output;
	return xzalloc(sizeof(struct query));
}

static void put_call(struct batch *batch, const struct call *call)
{
	struct query *last = batch->worker->state;
	const struct query *when = batch->when;

	if (!batch->bytes.size || when->since != last->since ||
	    when->view.time != last->view.time || when->view.horizon != last->view.horizon)
		put_bytes(&batch->bytes, &(struct call){ NEW_TRACE, .when = *last = *when },
			  sizeof(*call));
	put_bytes(&batch->bytes, call, sizeof(*call));
}

static void add_sample(struct batch *batch, enum sample_kind kind, const struct sample *sample)
{
	struct call call = { CALL_BRANCH, sample->mode,
			     .branch = { .from = sample->ip,
					 .to = sample->address,
					 .time = sample->time,
					 .pid = sample->pid,
					 .tid = sample->tid,
					 .cpu = sample->cpu,
					 .locator = batch->output->state } };
	enum branch_type type;

	if (!batch->output->needs.branches || (kind != ETM_BRANCHES && kind != BRBE_BRANCHES))
		return;
	type = branch_type(sample->branches);
	if (type == TYPE_EXTENDED)
		call.branch.type = TI_BRANCH_EXCEPTION;
	else if (type <= TYPE_SYSTEM_ERROR)
		call.branch.type = (enum ti_branch_type)type;
	put_call(batch, &call);
}

static void add_range(struct batch *batch, uint64_t first, const struct sample *sample)
{
	const struct call call = { CALL_RANGE, sample->mode,
				   .range = { .first = first,
					      .last = sample->ip,
					      .instructions = sample->period,
					      .time = sample->time,
					      .pid = sample->pid,
					      .tid = sample->tid,
					      .cpu = sample->cpu,
					      .mode = (enum ti_mode)sample->mode,
					      .locator = batch->output->state } };

	put_call(batch, &call);
}

static void add_spe_record(struct batch *batch, const struct spe_record *record,
			   const struct site *site, const struct sample *sample)
{
	const struct call call = {
		CALL_SPE_RECORD,
		sample->mode,
		.spe_record = { .pc = record->pc,
				.branch_target = record->target,
				.data_address = record->data_address,
				.physical_address = record->physical_address,
				.events = record->events,
				.time = sample->time,
				.pid = sample->pid,
				.tid = sample->tid,
				.cpu = sample->cpu,
				.mode = (enum ti_mode)sample->mode,
				.operation = (enum ti_spe_operation)record->operation,
				.total_latency = record->latency,
				.issue_latency = record->issue_latency,
				.translation_latency = record->translation_latency,
				.data_source = sample->data_source,
				.data_source_name = spe_source_name(sample->data_source),
				.locator = batch->output->state },
	};

	(void)site;
	put_call(batch, &call);
}

static void add_loss(struct batch *batch, enum gap_reason reason, const struct sample *place)
{
	const struct call call = { CALL_GAP, place->mode,
				   .gap = { .reason = gap_reason_name(reason),
					    .address = place->ip,
					    .time = place->time,
					    .pid = place->pid,
					    .tid = place->tid,
					    .cpu = place->cpu,
					    .locator = batch->output->state } };

	if (batch->output->plan->settings->callbacks.on_gap)
		put_call(batch, &call);
}

/* Each kind of call has a thread and a time. */
#define CALL(callback, what)                                                 \
	(locator->place.tid = (what).tid, locator->place.time = (what).time, \
	 callbacks->callback(callbacks->context, &(what)))

static int make_call(const struct callbacks *callbacks, struct ti_locator *locator,
		     const struct call *call)
{
	locator->place.mode = call->mode;
	switch (call->callback) {
	case CALL_RANGE:
		return CALL(on_range, call->range);
	case CALL_BRANCH:
		return CALL(on_branch, call->branch);
	case CALL_SPE_RECORD:
		return CALL(on_spe_record, call->spe_record);
	case CALL_GAP:
		return CALL(on_gap, call->gap);
	default:
		locator->when = call->when;
		return 0;
	}
}

static int commit(struct output *output, const struct buffer *batch)
{
	const struct call *calls = (const struct call *)batch->bytes;
	double start = stopwatch_now();

	for (size_t i = 0; i < batch->size / sizeof(*calls); i++) {
		if (make_call(&output->plan->settings->callbacks, output->state, &calls[i]))
			return fail_cancelled();
	}
	output->write_seconds += stopwatch_now() - start;
	return 0;
}

static void close_output(struct output *output)
{
	locator_free(output->state);
}

const struct consumer callback_consumer = {
	.needs = needs,
	.open = open_output,
	.new_worker = new_worker,
	.free_worker = free,
	.add_sample = add_sample,
	.add_range = add_range,
	.add_spe_record = add_spe_record,
	.add_loss = add_loss,
	.commit = commit,
	.close = close_output,
};
