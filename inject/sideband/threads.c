#include "inject/sideband/threads.h"

#include "base/alloc.h"
#include "base/bytes.h"

struct entry {
	struct moment moment;
	uint32_t pid;
	enum thread_news news;
};

struct thread {
	VEC(struct entry) entries;
};

static void free_thread(void *value)
{
	struct thread *thread = value;

	vec_free(&thread->entries);
	free(thread);
}

void threads_free(struct threads *threads)
{
	table_free(&threads->by_tid, free_thread);
}

void threads_note(struct threads *threads, uint32_t pid, uint32_t tid, enum thread_news news,
		  struct moment moment)
{
	struct thread *thread;

	/* The kernel gives -1 for a task that is gone. */
	if (pid == UINT32_MAX || tid == UINT32_MAX)
		return;
	thread = table_get_or_add(&threads->by_tid, tid, sizeof(*thread));
	for (size_t i = thread->entries.count; news == THREAD_SEEN && i--;) {
		if (thread->entries.items[i].pid == pid)
			return;
	}
	*vec_add(&thread->entries) = (struct entry){ moment, pid, news };
}

/* The entry that names the thread's process: the latest past one, else the first. */
static const struct entry *naming_entry(const struct thread *thread, struct viewpoint view)
{
	const struct entry *latest = NULL, *first = NULL;

	for (size_t i = 0; i < thread->entries.count; i++) {
		const struct entry *entry = &thread->entries.items[i];

		if (is_past(entry->moment, view) &&
		    (!latest || moment_before(latest->moment, entry->moment)))
			latest = entry;
		if (is_future(entry->moment, view) &&
		    (!first || moment_before(entry->moment, first->moment)))
			first = entry;
	}
	return latest ? latest : first;
}

struct life threads_find(const struct threads *threads, uint32_t tid, struct viewpoint view)
{
	const struct thread *thread = table_get(&threads->by_tid, tid);
	const struct entry *naming = thread ? naming_entry(thread, view) : NULL;
	struct life life = { .pid = naming ? naming->pid : tid, .exit = FOREVER };

	if (!naming)
		return life;
	life.is_recorded = true;
	for (size_t i = 0; i < thread->entries.count; i++) {
		const struct entry *entry = &thread->entries.items[i];

		if (entry->news == THREAD_FORKED && is_past(entry->moment, view) &&
		    moment_before(life.born, entry->moment))
			life.born = entry->moment;
	}
	for (size_t i = 0; i < thread->entries.count; i++) {
		const struct entry *entry = &thread->entries.items[i];

		if (entry->moment.sequence >= view.horizon)
			continue;
		if (moment_before(entry->moment, life.born))
			life.reuses_its_id = true;
		else if (entry->news == THREAD_EXITED)
			life.exit = min64(life.exit, entry->moment.time);
	}
	return life;
}
