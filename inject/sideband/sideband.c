#include "inject/sideband/sideband.h"

enum {
	MIN_EXITS_TO_EXPIRE = 256
};

void sideband_init(struct sideband *sideband, const struct code_settings *settings)
{
	*sideband = (struct sideband){ 0 };
	pthread_mutex_init(&sideband->lock, NULL);
	code_store_init(&sideband->store, settings);
	spaces_init(&sideband->spaces);
}

void sideband_free(struct sideband *sideband)
{
	table_free(&sideband->horizons, free);
	spaces_free(&sideband->spaces);
	threads_free(&sideband->threads);
	switches_free(&sideband->switches);
	code_store_free(&sideband->store);
	pthread_mutex_destroy(&sideband->lock);
}

static uint64_t space_of(const struct mmap_record *mmap)
{
	switch (mmap->mode) {
	case MODE_KERNEL:
		return SPACE_KERNEL;
	case MODE_GUEST_KERNEL:
		return SPACE_GUEST_KERNEL;
	case MODE_GUEST_USER:
		return SPACE_GUEST_USER;
	default:
		return mmap->pid;
	}
}

static int add_mapping(struct sideband *sideband, const struct record *record, struct moment moment)
{
	struct mmap_record mmap;
	struct mapping mapping;

	if (parse_mmap(record, &mmap))
		return -1;
	if (space_of(&mmap) == mmap.pid)
		threads_note(&sideband->threads, mmap.pid, mmap.tid, THREAD_ACTIVE, moment);
	if (!mmap.executable)
		return 0;
	mapping = (struct mapping){ moment, mmap.start, mmap.start + mmap.size, mmap.file_offset,
				    code_store_file(&sideband->store, &mmap, moment.sequence) };
	spaces_map(&sideband->spaces, space_of(&mmap), &mapping);
	if (mapping.file->kind == FILE_JITDUMP)
		spaces_map(&sideband->spaces, SPACE_JITDUMP(mmap.pid),
			   &(struct mapping){ moment, 0, 1, mmap.start, mapping.file });
	return 0;
}

static int add_ksymbol(struct sideband *sideband, const struct record *record, struct moment moment)
{
	struct mmap_record mmap;
	int is_bpf = bpf_parse_ksymbol(record, &mmap);

	if (is_bpf <= 0)
		return is_bpf;
	spaces_map(&sideband->spaces, SPACE_KERNEL,
		   &(struct mapping){ moment, mmap.start, mmap.start + mmap.size, 0,
				      code_store_bpf(&sideband->store, &mmap) });
	return 0;
}

static void map_patch(struct sideband *sideband, uint64_t address, const uint8_t *bytes,
		      size_t size, struct moment moment)
{
	struct mapping mapping = { moment, address, address + min64(size, UINT64_MAX - address), 0,
				   code_store_patch(&sideband->store, bytes, size) };

	spaces_map(&sideband->spaces, SPACE_KERNEL, &mapping);
}

/* A patch is a tiny mapping. The first one at a place also tells what was there before. */
static int add_patch(struct sideband *sideband, const struct record *record, struct moment moment)
{
	struct text_poke_record poke;
	const struct mapping *below;

	if (parse_text_poke(record, &poke))
		return -1;
	below = spaces_find(&sideband->spaces, SPACE_KERNEL, poke.address,
			    (struct viewpoint){ moment.time, UINT64_MAX })
			.mapping;
	if (poke.old_size && (!below || below->file->kind != FILE_PATCH))
		map_patch(sideband, poke.address, poke.old_bytes, poke.old_size,
			  (struct moment){ below ? below->moment.time : 0, moment.sequence });
	if (poke.new_size)
		map_patch(sideband, poke.address, poke.new_bytes, poke.new_size, moment);
	return 0;
}

static int add_task(struct sideband *sideband, const struct record *record, struct moment moment)
{
	/* perf makes up a FORK for each thread that was there before it, and lists its mappings. */
	bool forked = record->type == RECORD_FORK && !(record->misc & MISC_FORK_SYNTHESIZED);
	struct task_record task;

	if (parse_task(record, &task))
		return -1;
	threads_note(&sideband->threads, task.pid, task.tid,
		     forked			   ? THREAD_FORKED
		     : record->type == RECORD_EXIT ? THREAD_EXITED
						   : THREAD_ACTIVE,
		     moment);
	sideband->new_exits += record->type == RECORD_EXIT;
	if (forked && task.pid != task.parent_pid && task.pid == task.tid)
		spaces_fork(&sideband->spaces, task.pid, task.parent_pid, moment);
	if (record->type == RECORD_COMM && record->misc & MISC_COMM_EXEC)
		spaces_exec(&sideband->spaces, task.pid, moment);
	return 0;
}

static int add_switch(struct sideband *sideband, const struct record *record,
		      const struct origin *origin, struct moment moment)
{
	bool start = record->type == RECORD_ITRACE_START;
	bool outgoing = !start && record->misc & MISC_SWITCH_OUT;
	struct task_record other = { NO_TASK, NO_TASK, NO_TASK };
	struct task_switch change;

	if (record->type != RECORD_SWITCH && parse_task(record, &other))
		return -1;
	threads_note(&sideband->threads, other.pid, other.tid, THREAD_SEEN, moment);
	if (start)
		change = (struct task_switch){ moment, NO_TASK, other.tid, false };
	else if (outgoing)
		change = (struct task_switch){ moment, origin->tid, other.tid, true };
	else
		change = (struct task_switch){ moment, other.tid, origin->tid, false };
	/* A task's own switch records do not name its successor, which is not traced. */
	if (change.next_tid == NO_TASK)
		change.next_tid = change.previous_tid;
	if (origin->cpu != NO_CPU)
		switches_add(&sideband->switches, origin->cpu,
			     start ? FROM_TRACE_START : FROM_SWITCH_RECORD, change);
	return 0;
}

static int add_sample(struct sideband *sideband, const struct record *record,
		      const struct origin *origin, struct moment moment)
{
	struct task_switch change = { .moment = moment, .outgoing = true };
	struct sample_view view;

	if (!switch_format_describes(&sideband->switch_format, origin->event))
		return 0;
	if (sample_view_open(&view, record, origin->event))
		return -1;
	if (switch_format_read(&sideband->switch_format, &view, &change.previous_tid,
			       &change.next_tid))
		switches_add(&sideband->switches, origin->cpu, FROM_TRACEPOINT, change);
	return 0;
}

static int add(struct sideband *sideband, const struct record *record, const struct origin *origin,
	       struct moment moment)
{
	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return add_mapping(sideband, record, moment);
	case RECORD_KSYMBOL:
		return add_ksymbol(sideband, record, moment);
	case RECORD_TEXT_POKE:
		return add_patch(sideband, record, moment);
	case RECORD_COMM:
	case RECORD_FORK:
	case RECORD_EXIT:
		return add_task(sideband, record, moment);
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
	case RECORD_ITRACE_START:
		threads_note(&sideband->threads, origin->pid, origin->tid, THREAD_SEEN, moment);
		return add_switch(sideband, record, origin, moment);
	case RECORD_SAMPLE:
	case RECORD_AUX:
		threads_note(&sideband->threads, origin->pid, origin->tid, THREAD_SEEN, moment);
		return record->type == RECORD_SAMPLE ? add_sample(sideband, record, origin, moment)
						     : 0;
	case RECORD_BUILD_ID:
		code_store_add_build_ids(
			&sideband->store,
			cursor_over(record->bytes, record->size, record->big_endian),
			moment.sequence);
		return 0;
	default:
		return 0;
	}
}

int sideband_add(struct sideband *sideband, const struct record *record,
		 const struct origin *origin, struct moment moment)
{
	int result;

	pthread_mutex_lock(&sideband->lock);
	result = add(sideband, record, origin, moment);
	pthread_mutex_unlock(&sideband->lock);
	return result;
}

bool sideband_is_overturned_by(struct sideband *sideband, const struct record *record)
{
	struct mmap_record mmap;
	bool maps_code;

	if (record->type == RECORD_KSYMBOL)
		maps_code = bpf_parse_ksymbol(record, &mmap) > 0;
	else if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2)
		maps_code = parse_mmap(record, &mmap) == 0 && mmap.executable;
	else
		return record->type == RECORD_COMM || record->type == RECORD_TEXT_POKE ||
		       record->type == RECORD_SWITCH || record->type == RECORD_SWITCH_CPU_WIDE;
	/* No lock: only the thread that asks this changes the spaces. */
	return maps_code && spaces_overlap(&sideband->spaces, space_of(&mmap), mmap.start,
					   mmap.start + mmap.size);
}

struct running_thread sideband_thread_on(struct sideband *sideband, uint32_t cpu,
					 struct viewpoint view)
{
	struct running_thread running_thread;

	pthread_mutex_lock(&sideband->lock);
	running_thread = switches_find(&sideband->switches, cpu, view);
	pthread_mutex_unlock(&sideband->lock);
	return running_thread;
}

bool sideband_list_threads_on(struct sideband *sideband, uint32_t cpu, uint64_t since,
			      struct viewpoint view, struct table *tids)
{
	bool is_shown;

	pthread_mutex_lock(&sideband->lock);
	is_shown = switches_list_threads(&sideband->switches, cpu, since, view, tids);
	pthread_mutex_unlock(&sideband->lock);
	return is_shown;
}

bool sideband_has_exited(struct sideband *sideband, uint32_t tid, uint64_t born,
			 struct viewpoint view)
{
	struct life life;

	pthread_mutex_lock(&sideband->lock);
	life = threads_find(&sideband->threads, tid, view);
	pthread_mutex_unlock(&sideband->lock);
	if (!life.is_recorded) /* it has expired, if its fork is in sight */
		return born && born < view.horizon;
	return life.born.sequence == born ? life.exit < view.time : life.born.sequence > born;
}

/* A process's first thread stays as long as its space, which only it can show to be over. */
static void expire(struct sideband *sideband, uint64_t time, struct viewpoint reader)
{
	struct table ended = { 0 }, pids = { 0 }, tids = { 0 };

	threads_list_ended(&sideband->threads, time, &ended, &pids);
	spaces_expire(&sideband->spaces, &pids, time, reader);
	table_for_each(slot, &ended) {
		if (!spaces_has(&sideband->spaces, slot->key))
			table_put(&tids, slot->key, slot->value);
	}
	threads_expire(&sideband->threads, &tids, reader);
	table_free(&ended, NULL);
	table_free(&pids, NULL);
	table_free(&tids, NULL);
}

void sideband_expire(struct sideband *sideband, uint64_t watermark, struct viewpoint reader)
{
	/* The search goes through all threads, so it waits for a share of them to exit. */
	size_t due = max64(MIN_EXITS_TO_EXPIRE, sideband->threads.by_tid.current.count / 4);

	if (sideband->new_exits < due || watermark <= EXIT_DURATION)
		return;
	pthread_mutex_lock(&sideband->lock);
	sideband->new_exits = 0;
	expire(sideband, watermark - EXIT_DURATION, reader);
	pthread_mutex_unlock(&sideband->lock);
}

void sideband_hold(struct sideband *sideband, uint64_t horizon)
{
	pthread_mutex_lock(&sideband->lock);
	++*(size_t *)table_get_or_add(&sideband->horizons, horizon, sizeof(size_t));
	pthread_mutex_unlock(&sideband->lock);
}

void sideband_release(struct sideband *sideband, uint64_t horizon)
{
	pthread_mutex_lock(&sideband->lock);
	if (!--*(size_t *)table_get(&sideband->horizons, horizon))
		free(table_remove(&sideband->horizons, horizon));
	pthread_mutex_unlock(&sideband->lock);
}

void sideband_forget_before(struct sideband *sideband, uint64_t time)
{
	struct viewpoint oldest = { time, UINT64_MAX };

	pthread_mutex_lock(&sideband->lock);
	table_for_each(slot, &sideband->horizons)
		oldest.horizon = min64(oldest.horizon, slot->key);
	switches_forget_before(&sideband->switches, time);
	threads_release(&sideband->threads, oldest);
	spaces_release(&sideband->spaces, oldest);
	pthread_mutex_unlock(&sideband->lock);
}
