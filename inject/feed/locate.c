#include "inject/feed/locate.h"

static bool follows_thread(const struct fragment *fragment)
{
	return fragment->per_thread && fragment->tid != NO_TASK;
}

static bool others_ran(struct timeline *timeline, const struct fragment *fragment, uint32_t cpu,
		       enum switch_source source, uint32_t tid)
{
	bool result;

	pthread_mutex_lock(&timeline->lock);
	result = switches_show_other(&timeline->switches, cpu, source, tid, fragment->since,
				     fragment->view);
	pthread_mutex_unlock(&timeline->lock);
	return result;
}

/* When a whole CPU is traced, tracing starts once and the threads then change without a record. */
static bool start_is_outdated(const struct fragment *fragment, uint32_t cpu, struct tenancy last)
{
	return last.source == FROM_TRACE_START && cpu == fragment->cpu && last.tid != NO_TASK &&
	       fragment->tid != NO_TASK && last.tid != fragment->tid;
}

/* With a shared sink, each time slice has its ITRACE_START but only the last an AUX record. */
static bool starts_tell_slices(struct timeline *timeline, const struct fragment *fragment)
{
	return timeline_thread_on(timeline, fragment->cpu, fragment->view).tid == fragment->tid &&
	       others_ran(timeline, fragment, fragment->cpu, FROM_TRACE_START, fragment->tid);
}

struct tenancy locate_thread(struct timeline *timeline, const struct fragment *fragment,
			     uint32_t cpu, uint64_t time)
{
	const struct tenancy recorded = { .tid = fragment->tid, .until = FOREVER };
	struct viewpoint view = fragment->view;
	struct tenancy tenancy;

	if (follows_thread(fragment))
		return recorded;
	view.time = time ? min64(time, view.time) : view.time;
	tenancy = timeline_thread_on(timeline, cpu, view);
	if (tenancy.tid == NO_TASK ||
	    (tenancy.source == FROM_TRACE_START && fragment->tid != NO_TASK &&
	     cpu == fragment->cpu && !starts_tell_slices(timeline, fragment)))
		return recorded;
	/* An AUX record is written as its thread leaves, just after the switch is announced. */
	if (view.time == fragment->view.time && fragment->tid != NO_TASK &&
	    tenancy.leaving_tid == fragment->tid)
		tenancy.tid = fragment->tid;
	return tenancy;
}

bool locate_is_unsure(struct timeline *timeline, const struct fragment *fragment, uint32_t cpu,
		      bool is_dated)
{
	struct tenancy last;

	if (follows_thread(fragment))
		return false;
	last = timeline_thread_on(timeline, cpu, fragment->view);
	return start_is_outdated(fragment, cpu, last) ||
	       (!is_dated && others_ran(timeline, fragment, cpu, last.source,
					locate_thread(timeline, fragment, cpu, 0).tid));
}

static bool records_say_who_ran(struct timeline *timeline, const struct fragment *fragment)
{
	struct tenancy last = timeline_thread_on(timeline, fragment->cpu, fragment->view);

	if (follows_thread(fragment))
		return true;
	if (last.source == FROM_TRACE_START)
		return last.tid && last.tid != NO_TASK && last.tid == fragment->tid;
	return last.tid != NO_TASK;
}

enum context_kind locate_context(struct timeline *timeline, const struct fragment *fragment,
				 uint32_t context)
{
	bool is_recorded;

	pthread_mutex_lock(&timeline->lock);
	is_recorded = threads_find(&timeline->threads, context, fragment->view).is_recorded;
	pthread_mutex_unlock(&timeline->lock);
	/* 0 is the idle task in every namespace. */
	if (is_recorded || !context)
		return CONTEXT_KNOWN;
	return records_say_who_ran(timeline, fragment) ? CONTEXT_FOREIGN : CONTEXT_UNKNOWN;
}

void locate_exactly(struct timeline *timeline, struct question question, uint64_t time,
		    struct code_region *region)
{
	struct code_region exact;

	if (!time)
		return;
	question.since = question.view.time = min64(time, question.view.time);
	exact = resolve(timeline, &question);
	exact.transient = true;
	/* Timestamps are sparse, so one may well lie before the mapping that its trace needs. */
	if (((const struct site *)exact.site)->file->kind < FILE_UNMAPPED ||
	    time > ((const struct site *)region->site)->latest)
		*region = exact;
}

struct code_region locate_in_sample(struct timeline *timeline, const struct entry *sample,
				    enum cpu_mode mode, uint64_t address)
{
	const struct question question = { sample->origin.tid, mode, address, sample->view.time,
					   sample->view };

	return resolve(timeline, &question);
}
