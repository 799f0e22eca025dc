#include "inject/feed/deferral.h"

enum {
	MAX_HELD_BYTES = 1 << 20
};

void deferral_free(struct deferral *deferral)
{
	for (size_t i = 0; i < deferral->exits.count; i++) {
		buffer_free(deferral->exits.items[i]);
		free(deferral->exits.items[i]);
	}
	vec_free(&deferral->exits);
	table_free(&deferral->exits_by_tid, NULL);
	buffer_free(&deferral->trace);
}

/* Lets go of the trace from before `round`. It then counts as having happened just before `now`. */
static int release_trace(struct deferral *deferral, uint64_t round, uint64_t now)
{
	struct buffer *held = &deferral->trace;
	size_t offset = 0, next;
	struct entry entry;

	for (; offset < held->size; offset = next) {
		next = entry_get(held, offset, &entry);
		if (entry.round >= round)
			break;
		entry.view.time = now - 1;
		if (spool_push(deferral->spool, &entry))
			return -1;
	}
	held->size -= offset;
	if (offset)
		memmove(held->bytes, held->bytes + offset, held->size);
	return 0;
}

static int release_exit(struct deferral *deferral, struct buffer *held)
{
	struct entry entry;
	int result;

	if (!held->size)
		return 0;
	entry_get(held, 0, &entry);
	result = spool_push(deferral->spool, &entry);
	buffer_free(held);
	return result;
}

static void hold_exit(struct deferral *deferral, const struct entry *entry, uint32_t tid)
{
	struct buffer *held = xzalloc(sizeof(*held));

	entry_put(held, entry);
	*vec_add(&deferral->exits) = held;
	table_put(&deferral->exits_by_tid, tid, held);
}

static int push_task(struct deferral *deferral, const struct entry *entry)
{
	struct task_record task;
	struct buffer *earlier;

	if (parse_task(&entry->record, &task))
		return -1;
	earlier = table_get(&deferral->exits_by_tid, task.tid);
	if (earlier && earlier->size &&
	    (release_trace(deferral, UINT64_MAX, entry->view.time) ||
	     release_exit(deferral, earlier)))
		return -1;
	if (entry->record.type == RECORD_FORK)
		return spool_push(deferral->spool, entry);
	hold_exit(deferral, entry, task.tid);
	return 0;
}

int deferral_push(struct deferral *deferral, const struct entry *entry, bool overturns)
{
	uint64_t now = entry->view.time;

	if ((overturns || deferral->trace.size > MAX_HELD_BYTES) &&
	    release_trace(deferral, UINT64_MAX, now))
		return -1;
	switch (entry->record.type) {
	case RECORD_AUX:
	case RECORD_AUXTRACE:
		entry_put(&deferral->trace, entry);
		return 0;
	case RECORD_FORK:
	case RECORD_EXIT:
		return push_task(deferral, entry);
	case RECORD_FINISHED_ROUND:
		/* Every buffer has been copied again since the trace of the round before. */
		if (release_trace(deferral, entry->round, now))
			return -1;
		break;
	default:
		break;
	}
	return spool_push(deferral->spool, entry);
}

int deferral_end(struct deferral *deferral, uint64_t now)
{
	int result = release_trace(deferral, UINT64_MAX, now);

	for (size_t i = 0; !result && i < deferral->exits.count; i++)
		result = release_exit(deferral, deferral->exits.items[i]);
	return result;
}
