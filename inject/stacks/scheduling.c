#include "inject/stacks/scheduling.h"

#include "base/heap.h"
#include "format/sample_view.h"
#include "inject/sideband/sideband.h"

enum {
	MIN_NEW_EXITS = 256, /* between two searches for threads to forget */
	MAX_OLD_SWITCHES = 64,
};

struct change {
	uint64_t time;
	bool is_out;
};

struct schedule {
	uint32_t parent;
	bool has_parent;
	uint64_t fork, exit;	    /* the times of the latest, or 0 */
	VEC(struct change) changes; /* by time */
	struct heap unseen_runs;    /* when it was switched in on a CPU that is not traced */
	bool ran_unseen;	    /* before the first of those */
};

static void free_schedule(void *schedule)
{
	vec_free(&((struct schedule *)schedule)->changes);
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

static void drop_changes(struct schedule *schedule, size_t count)
{
	schedule->changes.count -= count;
	if (count)
		memmove(schedule->changes.items, schedule->changes.items + count,
			schedule->changes.count * sizeof(struct change));
}

/* Also gives how many changes lie before `until`. */
static struct time_off sum_time_off(const struct schedule *schedule, uint64_t since, uint64_t until,
				    size_t *count)
{
	const struct change *changes = schedule->changes.items;
	uint64_t sum = 0, in = 0;

	for (*count = 0; *count < schedule->changes.count && changes[*count].time < until;
	     ++*count) {
		size_t next = *count + 1;
		uint64_t out = max64(changes[*count].time, since);
		uint64_t end =
			next < schedule->changes.count ? min64(changes[next].time, until) : until;

		if (changes[*count].is_out && out < end) {
			sum += end - out;
			in = end;
		}
	}
	return (struct time_off){ in - sum, in };
}

/*
 * Changes that the trace has passed are of a thread that is not traced, or of one long pause, for
 * which their sum will do.
 */
static void sum_old_changes(struct schedule *schedule, uint64_t time)
{
	struct change *changes = schedule->changes.items;
	size_t count;
	struct time_off off;

	if (schedule->changes.count <= MAX_OLD_SWITCHES ||
	    changes[schedule->changes.count / 2].time >= time)
		return;
	off = sum_time_off(schedule, 0, changes[schedule->changes.count / 2].time, &count);
	if (count < 2)
		return;
	changes[count - 2] = (struct change){ off.out, true };
	changes[count - 1] = (struct change){ off.in, false };
	drop_changes(schedule, count - 2);
}

static void add_time(struct schedule *schedule, bool is_out, uint64_t time)
{
	struct change *place = vec_add(&schedule->changes);

	for (; place > schedule->changes.items && place[-1].time > time; place--)
		*place = place[-1];
	*place = (struct change){ time, is_out };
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
	const uint32_t cpu = entry->origin.cpu;
	struct schedule *schedule;

	if (!tid || tid == NO_TASK)
		return;
	if (scheduling->keeps_time_off) {
		schedule = schedule_of(scheduling, tid);
		sum_old_changes(schedule, scheduling->watermark);
		add_time(schedule, is_out, entry->origin.time);
	}
	if (!is_out && cpu != NO_CPU && !table_get(&scheduling->traced_cpus, cpu)) {
		schedule = schedule_of(scheduling, tid);
		pass_unseen_runs(schedule, scheduling->watermark);
		heap_push(&schedule->unseen_runs, (struct heap_key){ .time = entry->origin.time },
			  NULL);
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
	struct time_off off = { 0 };
	size_t count;

	if (schedule) {
		off = sum_time_off(schedule, since, until, &count);
		drop_changes(schedule, count);
	}
	return off;
}
