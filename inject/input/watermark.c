/*
 * There are two bounds on the trace to come, and the later one holds. A buffer's next trace is no
 * older than its last AUX record, which says little if its CPU or thread has since been idle. And
 * trace is made only while a traced task runs, which the records may show.
 */
#include "inject/input/watermark.h"

#include "base/heap.h"

struct watermark {
	struct ingest *ingest;
	const struct prescan *prescan;
	bool follows_buffers;
	size_t cpu_count;

	uint64_t latest, latest_by_round[2]; /* now; at the last round and the one before */
	uint64_t settled; /* the same a round earlier: all that happened by then has been seen */
	bool starts_are_announced;
	bool follows_tasks; /* trace stops when its task leaves the CPU */

	/* Until bytes come it is open which buffers exist: [0] are those of CPUs, [1] of threads.
	 */
	VEC(struct aux_buffer *) listed[2]; /* those that may have trace to come */
	size_t started[2], started_unannounced[2];
	struct heap stopped; /* room for oldest_while_running() */
};

struct watermark *watermark_new(struct ingest *ingest, const struct prescan *prescan,
				bool follows_buffers)
{
	const struct aux_info *info = &ingest->aux_info;
	struct cursor cpus =
		buffer_cursor(&reader_header(ingest->reader)->features[FEATURE_CPU_COUNT]);
	struct watermark *watermark = xzalloc(sizeof(*watermark));

	watermark->ingest = ingest;
	watermark->prescan = prescan;
	watermark->follows_buffers = follows_buffers;
	watermark->cpu_count =
		max64(max64(info->etm.unit_count, info->spe.cpu_count), take32(&cpus));
	return watermark;
}

void watermark_free(struct watermark *watermark)
{
	vec_free(&watermark->listed[0]);
	vec_free(&watermark->listed[1]);
	vec_free(&watermark->stopped.list);
	free(watermark);
}

uint64_t watermark_latest(const struct watermark *watermark)
{
	return watermark->latest;
}

static bool expects_records(const struct watermark *watermark, const struct aux_buffer *buffer)
{
	return watermark->prescan->done ? buffer->activity.records_left
					: !buffer->activity.has_exited;
}

/* What one CPU writes to a shared sink comes with the AUX record of the last one to leave it. */
static bool may_share_sink(const struct aux_buffer *buffer)
{
	return buffer->kind == TRACE_ETM && !buffer->raw;
}

static void start_running(struct watermark *watermark, struct aux_buffer *buffer)
{
	struct activity *activity = &buffer->activity;

	activity->has_exited = false;
	if (!activity->has_started && expects_records(watermark, buffer)) {
		activity->has_started = true;
		watermark->started[buffer->per_thread]++;
		watermark->started_unannounced[buffer->per_thread] += activity->starts_unannounced;
	}
	if (!activity->is_listed)
		*vec_add(&watermark->listed[buffer->per_thread]) = buffer;
	/* Tracing starts a little before the record that says so. */
	if (!activity->may_hold_trace)
		activity->from = max64(buffer->since, watermark->settled);
	activity->is_listed = activity->may_hold_trace = true;
	activity->until = FOREVER;
}

void watermark_take_trace(struct watermark *watermark, struct aux_buffer *buffer, uint64_t time)
{
	struct activity *activity = &buffer->activity;
	/* A task's switch record comes just before the AUX record that its leaving causes. */
	uint64_t left_at = activity->has_started ? 0 : activity->until;

	if (!watermark->follows_buffers)
		return;
	if (!activity->may_hold_trace)
		start_running(watermark, buffer);
	if (left_at)
		activity->until = left_at;
	activity->from = time;
	activity->records_left -= activity->records_left != 0;
	if (watermark->prescan->done && !activity->runs_past_records)
		activity->until = min64(activity->until, time);
}

static void announce_start(struct watermark *watermark, const struct entry *entry)
{
	struct aux_buffers *buffers = &watermark->ingest->buffers;
	enum trace_kind kind = aux_info_kind_of(&watermark->ingest->aux_info, entry->origin.event);
	struct aux_buffer *of_thread = aux_buffers_get(buffers, kind, true, entry->origin.tid);

	if (!of_thread->activity.has_started)
		of_thread->since = entry->view.time;
	watermark->starts_are_announced = true;
	start_running(watermark, of_thread);
	start_running(watermark, aux_buffers_get(buffers, kind, false, entry->origin.cpu));
}

static void change_activity(struct watermark *watermark, struct aux_buffer *buffer,
			    const struct entry *entry)
{
	const struct record *record = &entry->record;
	struct activity *activity = &buffer->activity;
	bool exits = record->type == RECORD_EXIT;

	if (exits && !buffer->per_thread && !watermark->follows_tasks)
		return;
	if (exits || (record->type == RECORD_SWITCH && record->misc & MISC_SWITCH_OUT))
		activity->until = entry->view.time;
	else if (activity->has_started || activity->is_listed)
		start_running(watermark, buffer);
	else
		activity->until = FOREVER;
	activity->has_exited |= exits && buffer->per_thread;
}

/* A task comes or goes. After lost records, it may have come. */
static void follow_task(struct watermark *watermark, const struct entry *entry)
{
	struct aux_buffers *buffers = &watermark->ingest->buffers;
	const struct origin *origin = &entry->origin;

	watermark->follows_tasks |= entry->record.type == RECORD_SWITCH;
	for (unsigned kind = 0; kind < TRACE_KIND_COUNT; kind++) {
		if (!watermark->ingest->aux_info.has[kind])
			continue;
		change_activity(watermark, aux_buffers_get(buffers, kind, false, origin->cpu),
				entry);
		if (!buffers->filled.count || buffers->filled.items[0]->per_thread)
			change_activity(watermark,
					aux_buffers_get(buffers, kind, true, origin->tid), entry);
	}
}

static uint64_t end_round(struct watermark *watermark)
{
	/* The input promises that later records are no older than all before the last round. */
	uint64_t promised = watermark->latest_by_round[0];

	watermark->settled = watermark->latest_by_round[1];
	watermark->latest_by_round[1] = promised;
	watermark->latest_by_round[0] = watermark->latest;
	/* A sample may be dated a little before its AUX record, to stay ahead of an EXIT. */
	if (!watermark->follows_buffers && aux_info_has_trace(&watermark->ingest->aux_info))
		return watermark->settled;
	return promised;
}

void watermark_pass(struct watermark *watermark, struct entry *entry)
{
	uint32_t type = entry->record.type;

	watermark->latest = max64(watermark->latest, entry->origin.time);
	if (type == RECORD_FINISHED_ROUND)
		entry->view.time = end_round(watermark);
	else if (!watermark->follows_buffers)
		return;
	else if (type == RECORD_ITRACE_START)
		announce_start(watermark, entry);
	else if (type == RECORD_SWITCH || type == RECORD_EXIT || type == RECORD_LOST)
		follow_task(watermark, entry);
}

/* Whether it is known of each buffer that has not started that it is still empty. */
static bool unstarted_are_empty(const struct watermark *watermark, bool per_thread)
{
	if (watermark->prescan->done)
		return watermark->started_unannounced[per_thread] >=
		       watermark->prescan->unannounced_counts[per_thread];
	return watermark->starts_are_announced ||
	       watermark->started[per_thread] >= (per_thread ? 1 : watermark->cpu_count);
}

/* It also strikes off the buffers that are done. */
static uint64_t oldest_by_records(struct watermark *watermark, bool per_thread)
{
	const struct prescan *prescan = watermark->prescan;
	struct aux_buffer **listed = watermark->listed[per_thread].items;
	size_t *count = &watermark->listed[per_thread].count;
	uint64_t oldest = FOREVER;

	for (size_t i = *count; i--;) {
		struct activity *activity = &listed[i]->activity;

		if (expects_records(watermark, listed[i]) ||
		    (!prescan->done && activity->may_hold_trace)) {
			oldest = min64(oldest, listed[i]->since);
		} else if (!activity->may_hold_trace) {
			activity->is_listed = false;
			listed[i] = listed[--*count];
		}
	}
	if (prescan->done && watermark->started[per_thread] < prescan->buffer_counts[per_thread])
		return 0;
	return oldest;
}

/*
 * A buffer that has stopped has had its AUX record, unless another one was using its sink at the
 * time and has had none since. That one in turn may have left its trace to a third.
 */
static uint64_t oldest_while_running(struct watermark *watermark, bool per_thread)
{
	struct heap *stopped = &watermark->stopped;
	uint64_t oldest = watermark->settled, oldest_in_sinks = watermark->settled;

	for (size_t i = 0; i < watermark->listed[per_thread].count; i++) {
		struct aux_buffer *buffer = watermark->listed[per_thread].items[i];
		struct activity *activity = &buffer->activity;
		bool is_recent = activity->until >= watermark->settled;

		if (!activity->may_hold_trace)
			continue;
		if (may_share_sink(buffer) && is_recent)
			oldest_in_sinks = min64(oldest_in_sinks, activity->from);
		else if (may_share_sink(buffer))
			heap_push(stopped, (struct heap_key){ .time = ~activity->until }, activity);
		else if (is_recent && (!watermark->prescan->done || activity->records_left))
			oldest = min64(oldest, activity->from);
		else
			activity->may_hold_trace = false;
	}
	while (stopped->list.count) {
		struct activity *last_to_stop = heap_pop(stopped);

		if (last_to_stop->until >= oldest_in_sinks)
			oldest_in_sinks = min64(oldest_in_sinks, last_to_stop->from);
		else
			last_to_stop->may_hold_trace = false;
	}
	return min64(oldest, oldest_in_sinks);
}

uint64_t watermark_of_trace(struct watermark *watermark)
{
	const struct aux_buffers *buffers = &watermark->ingest->buffers;
	const struct aux_buffer *first = buffers->filled.count ? buffers->filled.items[0] : NULL;
	uint64_t while_running;

	if (!watermark->follows_buffers)
		return FOREVER;
	if (!first || !buffers->has_aux_records[first->kind] ||
	    !unstarted_are_empty(watermark, first->per_thread))
		return 0;
	while_running = oldest_while_running(watermark, first->per_thread);
	return max64(while_running, oldest_by_records(watermark, first->per_thread));
}
