/*
 * The consumer behind --format=folded, functions and timeline. ETM's calls come straight from the
 * tracker. SPE and BRBE have none, so each of their records is a stack of one frame.
 */
#include "format/sample_view.h"
#include "inject/input/fragment_lookup.h"
#include "inject/output/calls/calls.h"
#include "inject/output/calls/stacks.h"

struct hit {
	struct site site;
	uint64_t address, time;
};

static struct needs needs(const struct settings *settings)
{
	return (struct needs){ .calls = true,
			       .call_times = settings->format->id != TI_FORMAT_FOLDED ||
					     settings->weighs_time ||
					     settings->filter.times.list.count };
}

static int check_trace(const struct output *output)
{
	const struct plan *plan = output->plan;
	const struct settings *settings = plan->settings;

	if (plan->has_etm && !plan->etm_is_dated && settings->format->id == TI_FORMAT_FUNCTIONS)
		note("the trace has no usable timestamps, so the times are left empty");
	else if (plan->has_etm && !plan->etm_is_dated &&
		 (output->calls->timeline || settings->weighs_time))
		note("the trace has no usable timestamps, so an instruction counts as a nanosecond");
	if (plan->has_etm)
		return 0;
	if (output->calls->timeline || settings->weighs_time)
		return fail_as(FAILURE_INPUT, "%s: %s needs ETM trace, and this recording has none",
			       settings->input,
			       settings->weighs_time ? "--weight=time" : "a timeline");
	if (plan->has_spe || plan->has_brbe)
		note("SPE and BRBE show no call stacks, so each record counts once, for its function");
	else
		note("a recording without Arm trace adds nothing to this format");
	return 0;
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	struct calls *calls = output->calls = xzalloc(sizeof(*calls));

	calls->format = output->plan->settings->format->id;
	calls->has_filter = output->filter;
	calls->sideband = ingest->sideband;
	tree_init(&calls->tree);
	if (calls->format == TI_FORMAT_TIMELINE) {
		calls->timeline = output->sum->state;
		calls->labels = timeline_start(calls->timeline, output->plan);
	} else {
		calls->labels = &((struct stacks *)output->sum->state)->labels;
	}
	return check_trace(output);
}

static void count_hit(struct calls *calls, const struct hit *hit)
{
	uint32_t root = calls_root(calls, calls_thread_label(calls, hit->site.tid, hit->time));
	uint32_t node = tree_child(&calls->tree, root,
				   calls_function_at(calls, &hit->site, hit->address).label);

	calls->tree.nodes.items[node].instructions++;
}

static void add_spe_record(const struct output *output, struct buffer *batch,
			   const struct spe_record *record, const struct site *site,
			   const struct sample *place)
{
	const struct hit hit = { *site, record->pc, place->time };

	(void)output;
	put_bytes(batch, &hit, sizeof(hit));
}

static int commit(struct output *output, const struct buffer *batch)
{
	for (size_t i = 0; i < batch->size / sizeof(struct hit); i++)
		count_hit(output->calls, (const struct hit *)batch->bytes + i);
	return 0;
}

static int take_sample(struct output *output, const struct entry *entry, uint64_t replace,
		       const struct sample *changes)
{
	struct hit hit = { .time = entry->origin.time };
	struct sample_view view;
	struct cursor ip;

	(void)replace, (void)changes;
	if (output->plan->has_etm || output->plan->has_spe ||
	    !plan_sees_brbe(output->plan, entry->origin.event))
		return 0;
	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	ip = sample_field(&view, SAMPLE_IP);
	hit.address = take64(&ip);
	hit.site = *(const struct site *)lookup_in_sample(output->calls->sideband, entry,
							  entry->record.misc & MISC_MODE_MASK,
							  hit.address)
			    .site;
	batch_hit_file(&output->batch, hit.site.file);
	count_hit(output->calls, &hit);
	return 0;
}

static int take_record(struct output *output, const struct entry *entry)
{
	thread_names_add(&output->calls->names, entry);
	return output->calls->timeline ? timeline_check(output->calls->timeline) : 0;
}

static int finish(struct output *output, const struct header *input)
{
	(void)input;
	if (!output->calls->timeline)
		stacks_add(output->sum, &output->calls->tree, output->plan);
	return 0;
}

static void free_functions(void *functions)
{
	functions_free(functions);
}

static void close_output(struct output *output)
{
	struct calls *calls = output->calls;

	tree_free(&calls->tree);
	thread_names_free(&calls->names);
	table_free(&calls->functions, free_functions);
	free(calls);
}

#define STEPS                                                                                    \
	.needs = needs, .open = open_output, .add_spe_record = add_spe_record, .commit = commit, \
	.take_sample = take_sample, .take_record = take_record, .finish = finish,                \
	.close = close_output

const struct consumer stacks_consumer = { STEPS, .sum = &stacks_sum };
const struct consumer timeline_consumer = { STEPS, .sum = &timeline_sum };
