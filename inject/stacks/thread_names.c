#include "inject/stacks/thread_names.h"

#include <stdio.h>

#include "base/search.h"
#include "inject/sideband/sideband.h"

enum {
	MIN_NEW_NAMES = 256 /* between two searches for some to free */
};

struct name {
	uint64_t since;
	uint32_t parent;     /* whose name it has, or NO_TASK */
	uint64_t generation; /* 1 above that in which the parent's was copied to `text`, or 0 */
	char text[THREAD_NAME_SIZE];
};

struct name_history {
	VEC(struct name) names; /* by time */
	uint32_t pid;
	uint64_t exit;		  /* the time of the latest, or 0 */
	uint64_t inherited_until; /* a child that was forked before this has its name; or 0 */
};

static void free_history(void *history)
{
	vec_free(&((struct name_history *)history)->names);
	free(history);
}

void thread_names_free(struct thread_names *names)
{
	table_free(&names->by_thread, free_history);
}

static struct name_history *history_of(struct thread_names *names, uint32_t tid)
{
	return table_get_or_add(&names->by_thread, tid, sizeof(struct name_history));
}

static void insert(struct thread_names *names, struct name_history *history, struct name name)
{
	struct name *place = vec_add(&history->names);

	for (; place > history->names.items && place[-1].since > name.since; place--)
		*place = place[-1];
	*place = name;
	names->count++;
	/* The first name also stands for the time before it. */
	if (history->inherited_until &&
	    (name.since < history->inherited_until || place == history->names.items))
		names->generation++;
}

/* Records of different CPUs come in any order, so a parent's name is looked up only when needed. */
static void add_record(struct thread_names *names, const struct entry *entry)
{
	struct cursor body = record_body(&entry->record);
	struct name name = { .since = entry->origin.time, .parent = NO_TASK };
	uint32_t type = entry->record.type, pid, tid;
	struct name_history *history;

	if (type != RECORD_FORK && type != RECORD_COMM && type != RECORD_EXIT)
		return;
	pid = take32(&body);
	if (type != RECORD_COMM)
		take32(&body); /* the parent's process */
	tid = take32(&body);
	if (type == RECORD_COMM)
		snprintf(name.text, sizeof(name.text), "%s", take_text(&body));
	else
		name.parent = take32(&body);
	/* perf follows the fork that it makes up with a COMM, in either order. */
	if (body.overrun || (type == RECORD_FORK && entry->record.misc & MISC_FORK_SYNTHESIZED))
		return;
	history = history_of(names, tid);
	history->pid = pid;
	if (type == RECORD_EXIT)
		history->exit = max64(history->exit, name.since);
	else
		insert(names, history, name);
}

/* The index of the name in force at that time, in a history that has one. */
static size_t index_at(const struct name_history *history, uint64_t time)
{
	size_t next;

	PARTITION(next, history->names.count, history->names.items[next].since <= time);
	return next ? next - 1 : 0;
}

static struct name *name_at(const struct name_history *history, uint64_t time)
{
	return history && history->names.count ? &history->names.items[index_at(history, time)]
					       : NULL;
}

static const char *name_without_record(uint32_t tid)
{
	return tid ? "" : "swapper";
}

/* Gives the name its ancestor's text, and so all between, so that no chain is walked twice. */
static void inherit(struct thread_names *names, struct name *name)
{
	VEC(struct name *) heirs = { 0 };
	char text[THREAD_NAME_SIZE];
	uint32_t tid = NO_TASK;

	while (name && name->parent != NO_TASK && name->generation != names->generation + 1) {
		struct name_history *parent = history_of(names, tid = name->parent);

		/* Records that name their forks in a circle lead back to this. */
		name->generation = names->generation + 1;
		name->text[0] = '\0';
		*vec_add(&heirs) = name;
		parent->inherited_until = max64(parent->inherited_until, name->since + 1);
		name = name_at(parent, name->since);
	}
	if (!heirs.count)
		return;
	snprintf(text, sizeof(text), "%s", name ? name->text : name_without_record(tid));
	for (size_t i = 0; i < heirs.count; i++)
		memcpy(heirs.items[i]->text, text, sizeof(text));
	vec_free(&heirs);
}

const char *thread_names_find(struct thread_names *names, uint32_t tid, uint64_t time)
{
	struct name *name = name_at(table_get(&names->by_thread, tid), time);
	const char *text = name ? name->text : name_without_record(tid);

	inherit(names, name);
	return text[0] ? text : NULL;
}

static bool has_ended(const struct name_history *history, uint64_t time)
{
	return history->exit && history->exit < time &&
	       (!history->names.count || vec_last(&history->names)->since <= history->exit);
}

/* Names from before that time keep the text that they have inherited, and need no parent. */
static void cut_off_parents(struct thread_names *names, uint64_t time)
{
	VEC(struct name *) old = { 0 };

	/* inherit() may add to the table. */
	table_for_each(slot, &names->by_thread) {
		const struct name_history *history = slot->value;

		for (size_t i = 0; i < history->names.count && history->names.items[i].since < time;
		     i++)
			*vec_add(&old) = &history->names.items[i];
	}
	for (size_t i = 0; i < old.count; i++) {
		inherit(names, old.items[i]);
		old.items[i]->parent = NO_TASK;
	}
	vec_free(&old);
}

static void drop_names_before(struct name_history *history, uint64_t time)
{
	size_t count = index_at(history, time);

	history->names.count -= count;
	if (count)
		memmove(history->names.items, history->names.items + count,
			history->names.count * sizeof(struct name));
}

/* A process's first thread names it for as long as any of its threads runs. */
static void forget_before(struct thread_names *names, uint64_t time)
{
	struct table kept = { 0 }, running = { 0 };

	if (names->count - names->kept < max64(MIN_NEW_NAMES, names->kept / 4) ||
	    time <= EXIT_DURATION)
		return;
	time -= EXIT_DURATION;
	cut_off_parents(names, time);
	table_for_each(slot, &names->by_thread) {
		if (!has_ended(slot->value, time))
			table_put(&running, ((struct name_history *)slot->value)->pid, slot->value);
	}
	names->count = 0;
	table_for_each(slot, &names->by_thread) {
		struct name_history *history = slot->value;

		if (has_ended(history, time) && !table_get(&running, slot->key)) {
			free_history(history);
			continue;
		}
		drop_names_before(history, time);
		names->count += history->names.count;
		table_put(&kept, slot->key, history);
	}
	table_free(&running, NULL);
	table_free(&names->by_thread, NULL);
	names->by_thread = kept;
	names->kept = names->count;
}

void thread_names_add(struct thread_names *names, const struct entry *entry)
{
	if (entry->record.type == RECORD_FINISHED_ROUND)
		forget_before(names, entry->view.time);
	else
		add_record(names, entry);
}
