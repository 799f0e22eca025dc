#include "inject/sideband/switches.h"

#include "format/record.h"

enum {
	KEPT_ANYWAY = 4096
};

struct history {
	VEC(struct task_switch) changes; /* in time, and so in sequence */
};

struct cpu {
	struct history histories[SWITCH_SOURCE_COUNT];
};

static void free_cpu(void *value)
{
	struct cpu *cpu = value;

	for (size_t i = 0; i < SWITCH_SOURCE_COUNT; i++)
		vec_free(&cpu->histories[i].changes);
	free(cpu);
}

void switches_free(struct switches *switches)
{
	table_free(&switches->by_cpu, free_cpu);
}

void switches_add(struct switches *switches, uint32_t cpu, enum switch_source source,
		  struct task_switch change)
{
	struct cpu *entry = table_get_or_add(&switches->by_cpu, cpu, sizeof(*entry));
	struct history *history = &entry->histories[source];

	/* One CPU's records come from one ring buffer, in order. */
	if (history->changes.count)
		change.moment.time =
			max64(change.moment.time, vec_last(&history->changes)->moment.time);
	*vec_add(&history->changes) = change;
}

static size_t count_past(const struct history *history, struct viewpoint view)
{
	size_t low = 0, high = history->changes.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (is_past(history->changes.items[middle].moment, view))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void forget(struct history *history, uint64_t time)
{
	size_t past = count_past(history, (struct viewpoint){ time, UINT64_MAX });
	size_t dropped = past > KEPT_ANYWAY ? past - KEPT_ANYWAY : 0;

	if (!dropped || dropped < history->changes.count / 2)
		return;
	history->changes.count -= dropped;
	memmove(history->changes.items, history->changes.items + dropped,
		history->changes.count * sizeof(struct task_switch));
}

void switches_forget_before(struct switches *switches, uint64_t time)
{
	table_for_each(slot, &switches->by_cpu) {
		struct cpu *cpu = slot->value;

		for (size_t source = 0; source < SWITCH_SOURCE_COUNT; source++)
			forget(&cpu->histories[source], time);
	}
}

static struct running_thread running_thread_in(const struct history *history, struct viewpoint view)
{
	struct running_thread running_thread = { .tid = NO_TASK,
						 .leaving_tid = NO_TASK,
						 .until = FOREVER };
	const struct task_switch *changes = history->changes.items;
	size_t past = count_past(history, view);

	if (past < history->changes.count && is_future(changes[past].moment, view)) {
		running_thread.tid = changes[past].previous_tid;
		running_thread.until = changes[past].moment.time;
	}
	if (past) {
		running_thread.tid = changes[past - 1].next_tid;
		running_thread.leaving_tid =
			changes[past - 1].outgoing ? changes[past - 1].previous_tid : NO_TASK;
		running_thread.from = changes[past - 1].moment.time;
	}
	return running_thread;
}

struct running_thread switches_find(const struct switches *switches, uint32_t cpu,
				    struct viewpoint view)
{
	const struct cpu *entry = table_get(&switches->by_cpu, cpu);
	struct running_thread running_thread = { .tid = NO_TASK,
						 .leaving_tid = NO_TASK,
						 .until = FOREVER };

	for (unsigned source = 0;
	     entry && source < SWITCH_SOURCE_COUNT && running_thread.tid == NO_TASK; source++) {
		uint64_t until = running_thread.until;

		running_thread = running_thread_in(&entry->histories[source], view);
		running_thread.until = min64(running_thread.until, until);
		running_thread.source = source;
	}
	return running_thread;
}

bool switches_show_other(const struct switches *switches, uint32_t cpu, enum switch_source source,
			 uint32_t tid, uint64_t since, struct viewpoint view)
{
	const struct cpu *entry = table_get(&switches->by_cpu, cpu);
	const struct history *history = entry ? &entry->histories[source] : NULL;

	for (size_t i = history ? count_past(history, view) : 0; i--;) {
		const struct task_switch *change = &history->changes.items[i];

		if (change->moment.time <= since)
			break;
		if ((change->outgoing ? change->previous_tid : change->next_tid) != tid)
			return true;
	}
	return false;
}

bool switches_list_threads(const struct switches *switches, uint32_t cpu, uint64_t since,
			   struct viewpoint view, struct table *tids)
{
	const struct cpu *entry = table_get(&switches->by_cpu, cpu);
	bool is_shown = false;

	for (size_t source = 0; entry && source < FROM_TRACE_START; source++) {
		const struct history *history = &entry->histories[source];

		for (size_t i = count_past(history, view); i--;) {
			const struct task_switch *change = &history->changes.items[i];

			is_shown = true;
			table_put(tids, change->next_tid, tids);
			if (change->moment.time < since)
				break;
			table_put(tids, change->previous_tid, tids);
		}
	}
	return is_shown;
}
