#include "inject/sideband/threads.h"

struct thread {
	dated_set all, forks, exits;
	uint32_t first_pid;
};

void threads_free(struct threads *threads)
{
	table_free(&threads->by_tid, free);
	table_free(&threads->later_pids, NULL);
	dated_sets_free(&threads->sets);
}

static uint64_t pair_key(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

/* The kernel gives -1 for a task that is gone. */
static bool is_gone(uint32_t pid, uint32_t tid)
{
	return pid == UINT32_MAX || tid == UINT32_MAX;
}

static bool is_known(const struct threads *threads, uint32_t pid, uint32_t tid)
{
	const struct thread *thread = table_get(&threads->by_tid, tid);

	return thread &&
	       (thread->first_pid == pid || table_get(&threads->later_pids, pair_key(pid, tid)));
}

void threads_note(struct threads *threads, uint32_t pid, uint32_t tid, enum thread_news news,
		  struct moment moment)
{
	struct dated_sets *sets = &threads->sets;
	struct thread *thread;
	uint32_t item;

	if (is_gone(pid, tid) || (news == THREAD_SEEN && is_known(threads, pid, tid)))
		return;
	thread = table_get_or_add(&threads->by_tid, tid, sizeof(*thread));
	if (!thread->all)
		thread->first_pid = pid;
	else if (thread->first_pid != pid)
		table_put(&threads->later_pids, pair_key(pid, tid), thread);
	item = dated_sets_add(sets, (struct dated){ moment, pid });
	dated_sets_insert(sets, &thread->all, item);
	if (news != THREAD_SEEN)
		dated_sets_insert(sets, news == THREAD_FORKED ? &thread->forks : &thread->exits,
				  item);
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
	const struct dated_sets *sets = &threads->sets;
	const struct thread *thread = table_get(&threads->by_tid, tid);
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
