#include "inject/sideband/threads.h"

#include "base/bytes.h"

struct thread {
	struct dated_sets records; /* labelled with the process */
	dated_set all, forks, exits;
	struct table later_pids; /* of a reused ID: all but its first process */
	struct table sites;

	/* Of all records so far, whatever the horizon. */
	struct moment last_active, last_exit;
	uint64_t last_seen;
};

static void free_thread(void *value)
{
	struct thread *thread = value;

	dated_sets_free(&thread->records);
	table_free(&thread->later_pids, NULL);
	table_free(&thread->sites, free);
	free(thread);
}

void threads_free(struct threads *threads)
{
	expiring_table_free(&threads->by_tid, free_thread);
	table_free(&threads->unrecorded_sites, free);
}

static const struct dated *first_record(const struct thread *thread)
{
	return thread->records.items.items;
}

static void add_record(struct thread *thread, uint32_t pid, enum thread_news news,
		       struct moment moment)
{
	uint32_t item = dated_sets_add(&thread->records, (struct dated){ moment, pid });

	if (first_record(thread)->label != pid)
		table_put(&thread->later_pids, pid, thread);
	dated_sets_insert(&thread->records, &thread->all, item);
	if (news >= THREAD_FORKED)
		dated_sets_insert(&thread->records,
				  news == THREAD_FORKED ? &thread->forks : &thread->exits, item);
}

void threads_note(struct threads *threads, uint32_t pid, uint32_t tid, enum thread_news news,
		  struct moment moment)
{
	struct thread *thread;
	struct moment *last;

	/* The kernel gives -1 for a task that is gone. */
	if (pid == UINT32_MAX || tid == UINT32_MAX)
		return;
	thread = table_get_or_add(&threads->by_tid.current, tid, sizeof(*thread));
	thread->last_seen = max64(thread->last_seen, moment.time);
	last = news == THREAD_EXITED ? &thread->last_exit : &thread->last_active;
	if (news != THREAD_SEEN && moment_before(*last, moment))
		*last = moment;
	if (news >= THREAD_FORKED || !thread->all ||
	    (first_record(thread)->label != pid && !table_get(&thread->later_pids, pid)))
		add_record(thread, pid, news, moment);
}

static void list_processes(struct thread *thread, struct table *pids)
{
	table_put(pids, first_record(thread)->label, thread);
	table_for_each(slot, &thread->later_pids)
		table_put(pids, slot->key, thread);
}

void threads_list_ended(const struct threads *threads, uint64_t time, struct table *tids,
			struct table *pids)
{
	struct table running = { 0 };

	table_for_each(slot, &threads->by_tid.current) {
		struct thread *thread = slot->value;

		if (thread->last_seen < time &&
		    moment_before(thread->last_active, thread->last_exit))
			table_put(tids, slot->key, thread);
		else
			list_processes(thread, &running);
	}
	table_for_each(slot, tids) {
		if (!table_get(&running, slot->key))
			table_put(pids, slot->key, slot->value);
	}
	table_free(&running, NULL);
}

void threads_expire(struct threads *threads, const struct table *tids, struct viewpoint reader)
{
	expiring_table_expire(&threads->by_tid, tids, reader);
}

void threads_release(struct threads *threads, struct viewpoint oldest)
{
	expiring_table_release(&threads->by_tid, oldest, free_thread);
}

struct table *threads_sites(struct threads *threads, uint32_t tid, uint64_t horizon)
{
	struct thread *thread = expiring_table_get(&threads->by_tid, tid, horizon);

	return thread && first_record(thread)->moment.sequence < horizon
		       ? &thread->sites
		       : &threads->unrecorded_sites;
}

/* The record that names the thread's process: the latest past one, else the first. */
static const struct dated *naming_record(const struct dated_sets *sets, const struct thread *thread,
					 struct viewpoint view)
{
	const struct dated *latest = dated_sets_last(sets, thread->all, window_past(view));

	return latest ? latest : dated_sets_first(sets, thread->all, window_future(view));
}

struct life threads_find(const struct threads *threads, uint32_t tid, struct viewpoint view)
{
	const struct thread *thread = expiring_table_get(&threads->by_tid, tid, view.horizon);
	const struct dated_sets *sets = thread ? &thread->records : NULL;
	const struct dated *naming = thread ? naming_record(sets, thread, view) : NULL;
	struct life life = { .pid = naming ? (uint32_t)naming->label : tid, .exit = FOREVER };
	struct window before_birth = window_past(view), after_birth = window_future(view);
	const struct dated *fork, *exit;

	if (!naming)
		return life;
	life.is_recorded = true;
	fork = dated_sets_last(sets, thread->forks, window_past(view));
	if (fork)
		life.born = fork->moment;
	before_birth.before = after_birth.after = life.born;
	life.reuses_its_id = dated_sets_last(sets, thread->all, before_birth);
	exit = dated_sets_first(sets, thread->exits, after_birth);
	if (exit)
		life.exit = exit->moment.time;
	return life;
}
