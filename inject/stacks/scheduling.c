#include "inject/stacks/scheduling.h"

#include "base/heap.h"
#include "format/sample_view.h"
#include "inject/sideband/sideband.h"

enum {
	MIN_NEW_EXITS = 256, /* between two searches for threads to forget */
	MAX_OLD_SWITCHES = 64,
};

struct schedule {
	uint32_t parent;
	bool has_parent;
	uint64_t fork, exit; /* the times of the latest, or 0 */

	struct heap switches; /* that have yet to be passed. One out has a value */
	struct time_off off;  /* the sum of those that have been */
	uint64_t out_since;   /* if the last of them was one out; else 0 */

	struct heap unseen_runs; /* when it was switched in on a CPU that is not traced */
	bool ran_unseen;	 /* before the first of those */
};

static void free_schedule(void *schedule)
{
	vec_free(&((struct schedule *)schedule)->switches.list);
	vec_free(&((struct schedule *)schedule)->unseen_runs.list);
	free(schedule);
}

void scheduling_free(struct scheduling *scheduling)
{
	table_free(&scheduling->traced_cpus, NULL);
	table_free(&scheduling->by_thread, free_schedule);
}

static struct schedule *schedule_of(struct scheduling *scheduling, uint32_t tid)
{
	return table_get_or_add(&scheduling->by_thread, tid, sizeof(struct schedule));
}

static void add_time_off(struct time_off *sum, uint64_t out, uint64_t in)
{
	if (out < in)
		*sum = (struct time_off){ out - (sum->in - sum->out), in };
}

/* Of those before `until`, only the time from `since` on counts. */
static void pass_switches(struct schedule *schedule, uint64_t since, uint64_t until)
{
	for (uint64_t time; (time = heap_earliest(&schedule->switches)) < until;) {
		if (schedule->out_since)
			add_time_off(&schedule->off, max64(schedule->out_since, since), time);
		schedule->out_since = heap_pop(&schedule->switches) ? time : 0;
	}
}

static void pass_unseen_runs(struct schedule *schedule, uint64_t time)
{
	while (heap_has_due(&schedule->unseen_runs, time)) {
		heap_pop(&schedule->unseen_runs);
		schedule->ran_unseen = true;
	}
}

static void add_change(struct scheduling *scheduling, uint32_t tid, bool is_out,
		       const struct entry *entry)
{
	const struct heap_key when = { entry->origin.time, scheduling->switch_count++ };
	const uint32_t cpu = entry->origin.cpu;
	struct schedule *schedule;

	if (!tid || tid == NO_TASK)
		return;
	if (scheduling->keeps_time_off) {
		schedule = schedule_of(scheduling, tid);
		/* Old ones are of an untraced thread or of one pause, so their sum will do. */
		if (schedule->switches.list.count > MAX_OLD_SWITCHES)
			pass_switches(schedule, 0, scheduling->watermark);
		heap_push(&schedule->switches, when, is_out ? schedule : NULL);
	}
	if (!is_out && cpu != NO_CPU && !table_get(&scheduling->traced_cpus, cpu)) {
		schedule = schedule_of(scheduling, tid);
		pass_unseen_runs(schedule, scheduling->watermark);
		heap_push(&schedule->unseen_runs, when, NULL);
	}
}

static void add_switch(struct scheduling *scheduling, const struct entry *entry,
		       const struct switch_format *format)
{
	const struct record *record = &entry->record;
	struct sample_view view;
	uint32_t previous, next;

	if (record->type == RECORD_SWITCH || record->type == RECORD_SWITCH_CPU_WIDE) {
		add_change(scheduling, entry->origin.tid, record->misc & MISC_SWITCH_OUT, entry);
	} else if (record->type == RECORD_SAMPLE &&
		   switch_format_describes(format, entry->origin.event) &&
		   !sample_view_open(&view, record, entry->origin.event) &&
		   switch_format_read(format, &view, &previous, &next)) {
		add_change(scheduling, previous, true, entry);
		add_change(scheduling, next, false, entry);
	}
}

static void add_task(struct scheduling *scheduling, const struct entry *entry)
{
	struct task_record task;
	struct schedule *schedule;

	if (parse_task(&entry->record, &task))
		return;
	schedule = schedule_of(scheduling, task.tid);
	if (entry->record.type == RECORD_EXIT) {
		schedule->exit = max64(schedule->exit, entry->origin.time);
		scheduling->new_exits++;
	} else if (!(entry->record.misc & MISC_FORK_SYNTHESIZED)) {
		schedule->fork = max64(schedule->fork, entry->origin.time);
		schedule->parent = task.parent_pid;
		schedule->has_parent = true;
	}
}

static void forget_before(struct scheduling *scheduling, uint64_t time)
{
	struct table kept = { 0 };

	scheduling->watermark = time;
	if (scheduling->new_exits < max64(MIN_NEW_EXITS, scheduling->by_thread.count / 4) ||
	    time <= EXIT_DURATION)
		return;
	table_for_each(slot, &scheduling->by_thread) {
		const struct schedule *schedule = slot->value;

		if (schedule->exit > schedule->fork && schedule->exit < time - EXIT_DURATION)
			free_schedule(slot->value);
		else
			table_put(&kept, slot->key, slot->value);
	}
	table_free(&scheduling->by_thread, NULL);
	scheduling->by_thread = kept;
	scheduling->new_exits = 0;
}

void scheduling_add(struct scheduling *scheduling, const struct entry *entry,
		    const struct switch_format *format)
{
	if (entry->record.type == RECORD_FINISHED_ROUND)
		forget_before(scheduling, entry->view.time);
	else if (entry->record.type == RECORD_FORK || entry->record.type == RECORD_EXIT)
		add_task(scheduling, entry);
	else
		add_switch(scheduling, entry, format);
}

uint32_t scheduling_parent(const struct scheduling *scheduling, uint32_t tid)
{
	const struct schedule *schedule = table_get(&scheduling->by_thread, tid);

	return schedule && schedule->has_parent ? schedule->parent : NO_TASK;
}

bool scheduling_ran_unseen(struct scheduling *scheduling, uint32_t tid, uint64_t since,
			   uint64_t until)
{
	struct schedule *schedule = table_get(&scheduling->by_thread, tid);
	bool result;

	if (!schedule)
		return false;
	pass_unseen_runs(schedule, since);
	/* A run between the two may also be yet to come, so it is kept for the next time. */
	result = schedule->ran_unseen || heap_has_due(&schedule->unseen_runs, until);
	schedule->ran_unseen = false;
	return result;
}

struct time_off scheduling_take_time_off(struct scheduling *scheduling, uint32_t tid,
					 uint64_t since, uint64_t until)
{
	struct schedule *schedule = table_get(&scheduling->by_thread, tid);
	struct time_off off;

	if (!schedule)
		return (struct time_off){ 0 };
	schedule->off.out = min64(max64(schedule->off.out, since), schedule->off.in);
	pass_switches(schedule, since, until);
	off = schedule->off;
	if (schedule->out_since)
		add_time_off(&off, max64(schedule->out_since, since), until);
	schedule->off = (struct time_off){ 0 };
	schedule->out_since = 0;
	return off;
}
