#include "inject/etm/merge.h"

#include "inject/stacks/losses.h"

static void release(struct source_state *source)
{
	if (source && source->is_complete && !source->is_queued && source->buffer->latest != source)
		source_free(source);
}

static void set_latest(struct buffer_state *buffer, struct source_state *source)
{
	struct source_state *previous = buffer->latest;

	buffer->latest = source;
	if (previous != source)
		release(previous);
}

static void free_buffer(void *buffer)
{
	set_latest(buffer, NULL);
	free(buffer);
}

void merge_free(struct merge *merge)
{
	while (merge->sources.list.count) {
		struct source_state *source = heap_pop(&merge->sources);

		source->is_queued = false;
		release(source);
	}
	while (merge->samples.list.count)
		free(heap_pop(&merge->samples));
	vec_free(&merge->sources.list);
	vec_free(&merge->samples.list);
	table_free(&merge->buffers, free_buffer);
}

static uint64_t buffer_key(bool per_thread, uint32_t id)
{
	return (uint64_t)per_thread << 32 | id;
}

struct buffer_state *merge_buffer(struct merge *merge, bool per_thread, uint32_t id)
{
	const uint64_t *periods = merge->output->plan->periods;
	struct buffer_state *buffer = table_get(&merge->buffers, buffer_key(per_thread, id));

	if (buffer)
		return buffer;
	buffer = table_get_or_add(&merge->buffers, buffer_key(per_thread, id), sizeof(*buffer));
	buffer->counters.instructions = counter_with_period(periods[ETM_INSTRUCTIONS]);
	buffer->counters.cycles = counter_with_period(periods[ETM_CYCLES]);
	buffer->counters.time = counter_with_period(merge->output->plan->time_period);
	return buffer;
}

/* A wild timestamp must not hold its source back for ever. */
static uint64_t turn_of(const struct source_state *source, const struct stretch *interval)
{
	return min64(interval->to.time, source->until);
}

static void take_turn(struct merge *merge, struct source_state *source, bool is_due)
{
	struct turn turn = { .is_due = is_due };
	uint64_t position = source->sampler.position;

	source->is_queued =
		merge->replay ? replay_note_turn(merge->replay, source, &turn)
			      : source_take_turn(source, whole_part(&merge->output->batch), &turn);
	if (is_due && plan_extends_samples(merge->output->plan) &&
	    (source->sampler.position != position || source->clock.is_running))
		set_latest(source->buffer, source);
	if (source->is_queued)
		heap_push(&merge->sources,
			  (struct heap_key){ turn_of(source, &turn.next), source->id }, source);
	else
		release(source);
}

static void pass_losses(const struct source_state *source, uint64_t time)
{
	if (source->sampler.follower.set)
		losses_pass(source->sampler.follower.set,
			    source->is_merged ? source_watermark(source) : source->since, time);
}

void merge_add_source(struct merge *merge, struct source_state *source)
{
	/* Without times, it runs after all that was lost before it. */
	if (!source->is_merged)
		pass_losses(source, source->until);
	if (!source->is_queued)
		take_turn(merge, source, false);
}

void merge_add_sample(struct merge *merge, const struct entry *entry)
{
	heap_push(&merge->samples, (struct heap_key){ entry->origin.time, merge->sample_count++ },
		  recorded_sample_new(entry));
}

static void advance_sample(struct merge *merge)
{
	struct recorded_sample *sample = heap_pop(&merge->samples);
	const struct origin *origin = &sample->entry.origin;
	struct buffer_state *buffer = table_get(&merge->buffers, buffer_key(true, origin->tid));
	struct source_state *source;

	if (!buffer)
		buffer = table_get(&merge->buffers, buffer_key(false, origin->cpu));
	source = buffer ? buffer->latest : NULL;
	if (!source || origin->time < source->clock.now.time)
		recorded_sample_serve(sample, merge->output, (struct trace_moment){ 0 });
	else if (source->clock.is_running)
		sampler_await(&source->sampler, sample);
	else
		sampler_serve_in_gap(&source->sampler, sample);
}

static void advance_source(struct merge *merge)
{
	uint64_t time = heap_earliest(&merge->sources);
	struct source_state *source = heap_pop(&merge->sources);

	pass_losses(source, time);
	take_turn(merge, source, true);
}

void merge_advance(struct merge *merge, uint64_t watermark)
{
	for (;;) {
		if (heap_has_due(&merge->samples, min64(watermark, heap_earliest(&merge->sources))))
			advance_sample(merge);
		else if (heap_has_due(&merge->sources, watermark))
			advance_source(merge);
		else
			return;
	}
}

uint64_t merge_watermark(const struct merge *merge)
{
	uint64_t watermark = heap_earliest(&merge->samples);

	for (size_t i = 0; i < merge->sources.list.count; i++)
		watermark = min64(watermark, source_watermark(merge->sources.list.items[i].value));
	return watermark;
}
