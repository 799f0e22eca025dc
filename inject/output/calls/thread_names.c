#include "inject/output/calls/thread_names.h"

#include <stdio.h>

#include "base/search.h"

struct name {
	uint64_t since;
	uint32_t parent; /* whose name it has, or NO_TASK */
	char text[THREAD_NAME_SIZE];
};

struct history {
	VEC(struct name) names; /* by time */
};

enum {
	/* Only records that name their forks in a circle go further. */
	MAX_ANCESTORS = 1 << 12
};

static void free_history(void *history)
{
	vec_free(&((struct history *)history)->names);
	free(history);
}

void thread_names_free(struct thread_names *names)
{
	table_free(&names->by_thread, free_history);
}

static void insert(struct thread_names *names, uint32_t tid, struct name name)
{
	struct history *history = table_get_or_add(&names->by_thread, tid, sizeof(*history));
	struct name *place = vec_add(&history->names);

	for (; place > history->names.items && place[-1].since > name.since; place--)
		*place = place[-1];
	*place = name;
}

/* Records of different CPUs come in any order, so a parent's name is looked up only when needed. */
void thread_names_add(struct thread_names *names, const struct entry *entry)
{
	struct cursor body = record_body(&entry->record);
	struct name name = { entry->origin.time, NO_TASK, "" };
	bool is_fork = entry->record.type == RECORD_FORK;
	uint32_t tid;

	if (!is_fork && entry->record.type != RECORD_COMM)
		return;
	take_array(&body, is_fork ? 2 : 1, sizeof(uint32_t)); /* the processes */
	tid = take32(&body);
	if (is_fork)
		name.parent = take32(&body);
	else
		snprintf(name.text, sizeof(name.text), "%s", take_text(&body));
	/* perf follows the fork that it makes up with a COMM, in either order. */
	if (!body.overrun && !(is_fork && entry->record.misc & MISC_FORK_SYNTHESIZED))
		insert(names, tid, name);
}

const char *thread_names_find(const struct thread_names *names, uint32_t tid, uint64_t time)
{
	for (unsigned step = 0; step < MAX_ANCESTORS; step++) {
		const struct history *history = table_get(&names->by_thread, tid);
		const struct name *name;
		size_t next;

		if (!history)
			return tid ? NULL : "swapper";
		PARTITION(next, history->names.count, history->names.items[next].since <= time);
		name = &history->names.items[next ? next - 1 : 0];
		if (name->parent == NO_TASK)
			return name->text[0] ? name->text : NULL;
		tid = name->parent;
		time = name->since;
	}
	return NULL;
}
