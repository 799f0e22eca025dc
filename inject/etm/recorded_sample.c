#include "inject/etm/recorded_sample.h"

#include "format/sample_view.h"
#include "inject/output/branch_types.h"

struct recorded_sample *recorded_sample_new(const struct entry *entry)
{
	struct recorded_sample *sample = xzalloc(sizeof(*sample) + entry->record.size);

	sample->entry = *entry;
	sample->entry.record.bytes = memcpy(sample + 1, entry->record.bytes, entry->record.size);
	return sample;
}

/* A sample is dated inside the handler of its interrupt, but it is of the interrupted code. */
static void take_branches(struct sample *changes, const struct history *history, uint64_t ip)
{
	size_t count = history_count(history), skipped = 0;

	for (size_t i = 0; i < count && !skipped; i++) {
		const struct branch *branch = &history->newest[i];

		if (branch->from == ip && type_is_exception(branch_type(branch)))
			skipped = i + 1;
	}
	changes->branch_count = count - skipped;
	changes->branches = count ? history->newest + skipped : NULL;
}

static int serve(const struct entry *entry, struct output *output, struct trace_moment trace)
{
	const struct plan *plan = output->plan;
	struct chain_request request = { .mode = entry->record.misc & MISC_MODE_MASK,
					 .longest = plan->settings->itrace.chain_depth };
	uint64_t chain[2 * ITRACE_MAX_DEPTH];
	struct sample changes = { .chain = chain };
	struct sample_view view;
	struct cursor ip;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	ip = sample_field(&view, SAMPLE_IP);
	request.ip = take64(&ip);
	if (trace.history && plan->adds_branch_stacks)
		take_branches(&changes, trace.history, request.ip);
	if (plan->adds_call_chains) {
		request.depth = trace.stack ? stack_depth_at(trace.stack, request.ip) : 0;
		changes.chain_length = stack_chain(trace.stack, &request, chain);
		batch_count_chain(&output->batch, stack_chain_is_cut(trace.stack, &request));
	}
	output_take_sample(output, entry, plan_extension(plan, entry->origin.event), &changes);
	return 0;
}

void recorded_sample_serve(struct recorded_sample *sample, struct output *output,
			   struct trace_moment trace)
{
	bool is_its_thread = trace.site && (trace.site->tid == sample->entry.origin.tid ||
					    trace.site->tid == NO_TASK);

	if (serve(&sample->entry, output, is_its_thread ? trace : (struct trace_moment){ 0 }))
		output->has_failed = true;
	free(sample);
}
