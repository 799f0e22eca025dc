#include "inject/etm/recorded_sample.h"

#include "format/sample_view.h"
#include "inject/output/branch_types.h"
#include "inject/stacks/chain.h"

struct recorded_sample *recorded_sample_new(const struct entry *entry)
{
	struct recorded_sample *sample = xzalloc(sizeof(*sample) + entry->record.size);

	sample->entry = *entry;
	sample->entry.record.bytes = memcpy(sample + 1, entry->record.bytes, entry->record.size);
	return sample;
}

void interruptions_add(struct interruptions *interruptions, const struct tracker *tracker)
{
	struct interruption *oldest =
		&interruptions->latest[interruptions->count++ % KEPT_INTERRUPTIONS];

	history_free(&oldest->history);
	*oldest = (struct interruption){ tracker->ip, tracker->site->tid,
					 history_copy(&tracker->history) };
}

void interruptions_free(struct interruptions *interruptions)
{
	for (size_t i = 0; i < KEPT_INTERRUPTIONS; i++)
		history_free(&interruptions->latest[i].history);
}

static const struct history *history_before_exception(struct trace_moment trace, uint64_t ip)
{
	const struct interruptions *all = trace.interruptions;

	for (size_t age = 1; age <= min64(all->count, KEPT_INTERRUPTIONS); age++) {
		const struct interruption *one =
			&all->latest[(all->count - age) % KEPT_INTERRUPTIONS];

		if (one->address == ip && one->tid == trace.site->tid)
			return &one->history;
	}
	return NULL;
}

/*
 * A sample that no exception took, as of a tracepoint, has the return address of the call that led
 * into perf's code. Where that call is not found, all branches may be perf's.
 */
static size_t count_branches_after_call(const struct history *history, uint64_t return_address)
{
	size_t count = 0;

	while (count < history_count(history) &&
	       (history->newest[count].from + sizeof(uint32_t) != return_address ||
		!type_is_call(branch_type(&history->newest[count]))))
		count++;
	return count;
}

static void take_branches(struct sample *changes, struct trace_moment trace, uint64_t ip)
{
	const struct history *history = history_before_exception(trace, ip);
	size_t skipped = 0;

	if (!history) {
		history = trace.history;
		skipped =
			mode_is_user(trace.site->mode) ? 0 : count_branches_after_call(history, ip);
	}
	changes->branch_count = history_count(history) - skipped;
	changes->branches = changes->branch_count ? history->newest + skipped : NULL;
}

static int serve(const struct entry *entry, struct output *output, struct trace_moment trace)
{
	const struct plan *plan = output->plan;
	struct chain_request request = { .mode = entry->record.misc & MISC_MODE_MASK,
					 .longest = plan->settings->itrace.chain_depth };
	uint64_t added = plan_extension(plan, entry->origin.event);
	uint64_t chain[2 * ITRACE_MAX_DEPTH];
	struct sample changes = { .chain = chain };
	struct sample_view view;
	struct cursor ip;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	ip = sample_field(&view, SAMPLE_IP);
	request.ip = take64(&ip);
	if (trace.site && added & SAMPLE_BRANCH_STACK)
		take_branches(&changes, trace, request.ip);
	if (added & SAMPLE_CALLCHAIN) {
		request.depth = trace.stack ? stack_depth_at(trace.stack, request.ip) : 0;
		changes.chain_length = stack_chain(trace.stack, &request, chain);
		batch_count_chain(&output->batch, stack_chain_is_cut(trace.stack, &request));
	}
	output->stats->added_fields |= added;
	output_take_sample(output, entry, added, &changes);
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
