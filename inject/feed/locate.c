#include "inject/feed/locate.h"

struct tenancy locate_thread(struct timeline *timeline, const struct fragment *fragment,
			     uint32_t cpu, uint64_t time)
{
	const struct tenancy recorded = { .tid = fragment->tid, .until = FOREVER };
	struct viewpoint view = fragment->view;
	struct tenancy tenancy;

	if (fragment->per_thread && fragment->tid != NO_TASK)
		return recorded;
	view.time = time ? min64(time, view.time) : view.time;
	tenancy = timeline_thread_on(timeline, cpu, view);
	if (tenancy.tid == NO_TASK || (tenancy.source == FROM_TRACE_START &&
				       fragment->tid != NO_TASK && cpu == fragment->cpu))
		return recorded;
	/* An AUX record is written as its thread leaves, just after the switch is announced. */
	if (view.time == fragment->view.time && fragment->tid != NO_TASK &&
	    tenancy.leaving_tid == fragment->tid)
		tenancy.tid = fragment->tid;
	return tenancy;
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
