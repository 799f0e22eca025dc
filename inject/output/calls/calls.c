#include "inject/output/calls/calls.h"

#include "format/sample_view.h"
#include "inject/input/fragment_lookup.h"
#include "inject/output/named_binary.h"

int calls_open_aggregate(struct aggregate *aggregate, size_t size)
{
	struct calls_aggregate *calls = aggregate->state = xzalloc(size);

	labels_init(&calls->labels);
	aggregate->destination = &calls->output.destination;
	return text_output_open(&calls->output, aggregate->settings->output);
}

int calls_finish_aggregate(struct aggregate *aggregate)
{
	struct calls_aggregate *calls = aggregate->state;

	if (calls->has_calls && calls->has_records)
		note("instructions from ETM and records from SPE or BRBE were added up as if they "
		     "were one unit; convert them apart");
	if (!calls->lines && named_binary_report_empty(aggregate))
		return -1;
	return text_output_finish(&calls->output);
}

void calls_close_aggregate(struct aggregate *aggregate)
{
	struct calls_aggregate *calls = aggregate->state;

	text_output_close(&calls->output);
	labels_free(&calls->labels);
	free(calls);
}

void calls_count_recording(struct calls_aggregate *aggregate, const struct plan *plan)
{
	aggregate->has_calls |= plan->has_etm;
	aggregate->has_records |= !plan->has_etm;
	aggregate->lacks_time |= !plan->etm_is_dated;
}

void calls_print_lines(const struct calls_aggregate *aggregate, const char *noun, FILE *out)
{
	aggregate_print_count(out, aggregate->lines, noun);
}

void calls_suggest_viewer(const struct aggregate *aggregate, FILE *out)
{
	aggregate_suggest(aggregate, "speedscope", out);
}

static uint32_t add_label(struct labels *labels, const char *name, const struct code_file *file)
{
	return labels_add(labels, name, file ? file_listed_name(file) : "");
}

const char *calls_why_undated(const struct plan *plan)
{
	return plan->has_timestamps && plan->settings->itrace.letters['Z']
		       ? "--itrace=Z turns trace time off"
		       : "the trace has no usable timestamps";
}

int calls_open(struct output *output, const struct ingest *ingest, const char *timed_by)
{
	const struct plan *plan = output->plan;

	output->names = names_new(ingest->sideband,
				  &((struct calls_aggregate *)output->aggregate->state)->labels);
	output->names->add_label = add_label;
	if (plan->has_etm && !plan->etm_is_dated && timed_by)
		note("%s, so an instruction counts as a nanosecond", calls_why_undated(plan));
	if (plan->has_etm)
		return 0;
	if (timed_by)
		return fail_as(FAILURE_INPUT, "%s: %s needs ETM trace, and this recording has none",
			       plan->settings->input, timed_by);
	if (plan->has_spe || plan->has_brbe)
		note("SPE and BRBE show no call stacks, so each record counts once, for its function");
	else
		note("a recording without Arm trace adds nothing to this format");
	return 0;
}

void calls_close(struct output *output)
{
	ledgers_free(&output->names->ledgers);
	names_free(output->names);
}

struct hit {
	struct site site;
	uint64_t address, time;
};

/* Each is a call of one instruction. A stack is large, so they share one. */
static void count_hits(struct output *output, const struct hit *hits, size_t count)
{
	struct activation call;
	struct stack stack = { .activations = { &call, 1, 1 },
			       .now.kept.instructions = 1,
			       .root.is_whole = true };

	for (const struct hit *hit = hits; count; hit++, count--) {
		struct named_file *file = names_of_file(output->names, hit->site.file);

		call = (struct activation){ .is_outermost = true,
					    .label = function_at(&output->names->cache, file,
								 &hit->site, hit->address)
							     .label,
					    .self.instructions = 1 };
		if (output->needs.thread_names)
			stack.name = names_of_thread(output->names, hit->site.tid, hit->time);
		output->consumer->add_call(&output->batch, &stack, &call);
	}
}

void calls_add_spe_record(struct batch *batch, const struct spe_record *record,
			  const struct site *site, const struct sample *place)
{
	const struct hit hit = { *site, record->pc, place->time };

	put_bytes(&batch->bytes, &hit, sizeof(hit));
}

int calls_commit(struct output *output, const struct buffer *batch)
{
	if (output->plan->has_etm)
		ledgers_commit(&output->names->ledgers, output, batch);
	else
		count_hits(output, (const struct hit *)batch->bytes,
			   batch->size / sizeof(struct hit));
	return 0;
}

int calls_take_sample(struct output *output, const struct entry *entry, uint64_t replace,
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
	hit.site = *(const struct site *)lookup_in_sample(output->names->sideband, entry,
							  entry->record.misc & MISC_MODE_MASK,
							  hit.address)
			    .site;
	batch_hit_file(&output->batch, hit.site.file);
	count_hits(output, &hit, 1);
	return 0;
}

/* Without ETM, names are needed only here, where tasks are committed. */
int calls_take_record(struct output *output, const struct entry *entry)
{
	if (!output->plan->has_etm)
		thread_names_add(&output->names->threads, entry);
	return 0;
}
