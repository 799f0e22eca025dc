#include "inject/input/fragment_lookup.h"

static bool follows_thread(const struct fragment *fragment)
{
	return fragment->per_thread && fragment->tid != NO_TASK;
}

static bool others_ran(struct sideband *sideband, const struct fragment *fragment, uint32_t cpu,
		       enum switch_source source, uint32_t tid)
{
	bool result;

	pthread_mutex_lock(&sideband->lock);
	result = switches_show_other(&sideband->switches, cpu, source, tid, fragment->since,
				     fragment->view);
	pthread_mutex_unlock(&sideband->lock);
	return result;
}

/* When a whole CPU is traced, tracing starts once and the threads then change without a record. */
static bool start_is_outdated(const struct fragment *fragment, uint32_t cpu,
			      struct running_thread last)
{
	return last.source == FROM_TRACE_START && cpu == fragment->cpu && last.tid != NO_TASK &&
	       fragment->tid != NO_TASK && last.tid != fragment->tid;
}

/* With a shared sink, each time slice has its ITRACE_START but only the last an AUX record. */
static bool starts_tell_slices(struct sideband *sideband, const struct fragment *fragment)
{
	return sideband_thread_on(sideband, fragment->cpu, fragment->view).tid == fragment->tid &&
	       others_ran(sideband, fragment, fragment->cpu, FROM_TRACE_START, fragment->tid);
}

struct running_thread lookup_thread(struct sideband *sideband, const struct fragment *fragment,
				    uint32_t cpu, uint64_t time)
{
	const struct running_thread recorded = { .tid = fragment->tid, .until = FOREVER };
	struct viewpoint view = fragment->view;
	struct running_thread running_thread;

	if (follows_thread(fragment))
		return recorded;
	view.time = time ? min64(time, view.time) : view.time;
	running_thread = sideband_thread_on(sideband, cpu, view);
	if (running_thread.tid == NO_TASK ||
	    (running_thread.source == FROM_TRACE_START && fragment->tid != NO_TASK &&
	     cpu == fragment->cpu && !starts_tell_slices(sideband, fragment)))
		return recorded;
	/* An AUX record is written as its thread leaves, just after the switch is announced. */
	if (view.time == fragment->view.time && fragment->tid != NO_TASK &&
	    running_thread.leaving_tid == fragment->tid)
		running_thread.tid = fragment->tid;
	return running_thread;
}

bool lookup_is_unsure(struct sideband *sideband, const struct fragment *fragment, uint32_t cpu,
		      bool is_dated)
{
	struct running_thread last;

	if (follows_thread(fragment))
		return false;
	if (cpu == NO_CPU)
		return true;
	last = sideband_thread_on(sideband, cpu, fragment->view);
	return start_is_outdated(fragment, cpu, last) ||
	       (!is_dated && others_ran(sideband, fragment, cpu, last.source,
					lookup_thread(sideband, fragment, cpu, 0).tid));
}

static bool records_say_who_ran(struct sideband *sideband, const struct fragment *fragment)
{
	struct running_thread last = sideband_thread_on(sideband, fragment->cpu, fragment->view);

	if (follows_thread(fragment))
		return true;
	if (last.source == FROM_TRACE_START)
		return last.tid && last.tid != NO_TASK && last.tid == fragment->tid;
	return last.tid != NO_TASK;
}

enum context_kind lookup_context(struct sideband *sideband, const struct fragment *fragment,
				 uint32_t context)
{
	bool is_recorded;

	pthread_mutex_lock(&sideband->lock);
	is_recorded = threads_find(&sideband->threads, context, fragment->view).is_recorded;
	pthread_mutex_unlock(&sideband->lock);
	/* 0 is the idle task in every namespace. */
	if (is_recorded || !context)
		return CONTEXT_KNOWN;
	return records_say_who_ran(sideband, fragment) ? CONTEXT_FOREIGN : CONTEXT_UNKNOWN;
}

void lookup_exactly(struct sideband *sideband, struct query query, uint64_t time,
		    struct code_region *region)
{
	struct code_region exact;

	if (!time)
		return;
	query.since = query.view.time = min64(time, query.view.time);
	exact = sideband_lookup(sideband, &query);
	exact.transient = true;
	/* Timestamps are sparse, so one may well lie before the mapping that its trace needs. */
	if (((const struct site *)exact.site)->file->kind < FILE_UNMAPPED ||
	    time > ((const struct site *)region->site)->latest)
		*region = exact;
}

struct code_region lookup_in_sample(struct sideband *sideband, const struct entry *sample,
				    enum cpu_mode mode, uint64_t address)
{
	const struct query query = { .tid = sample->origin.tid,
				     .mode = mode,
				     .address = address,
				     .since = sample->view.time,
				     .view = sample->view };

	return sideband_lookup(sideband, &query);
}
