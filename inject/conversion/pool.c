#include "inject/conversion/pool.h"

#include "base/stopwatch.h"
#include "base/thread.h"

enum {
	/* Small tasks are read and decoded several at a time. */
	GROUP_BYTES = 48 << 10,
	GROUP_TASKS = 32,
	/* How much is read ahead of the commits. */
	BYTES_PER_THREAD = 128 << 10,
	SPARE_BYTES = 128 << 10,
	TASK_OVERHEAD = 1 << 10,
};

struct job {
	struct task *task;
	struct job *next;
	size_t weight;
	size_t parts, parts_started, parts_committed; /* once it is stitched */
	bool is_decoded, is_stitched, in_turn;
};

struct pool {
	const struct pool_steps *steps;
	void *context;
	unsigned max_threads;
	atomic_int *spare;
	bool is_timed;

	pthread_mutex_t lock; /* guards the rest, and the jobs; it is not held during a step */
	pthread_cond_t has_work, drained;
	VEC(pthread_t) threads;
	unsigned sleeping;
	bool has_failed, input_has_ended;
	struct pool_times times;

	/* The jobs in order, and the first that needs each step, or NULL. */
	struct job *to_commit, *to_share, *to_stitch, *to_decode, *newest;
	size_t weight;
	bool is_reading, is_stitching, is_committing;
	bool awaits_turn; /* a job that is made in its turn has been stitched */

	/* Part number n has slot n % slot_count. */
	bool *slot_is_full;
	size_t slot_count;
	uint64_t parts_started, parts_committed;
};

typedef void step(struct pool *pool);

static step *next_step(const struct pool *pool);
static void *run_thread(void *argument);

static bool borrow_thread(const struct pool *pool)
{
	int count = pool->spare ? *pool->spare : 0;

	return !pool->spare ||
	       (count > 0 && atomic_compare_exchange_strong(pool->spare, &count, count - 1));
}

static void call_for_help(struct pool *pool)
{
	pthread_t thread;

	if (pool->sleeping) {
		pthread_cond_signal(&pool->has_work);
	} else if (pool->threads.count + 1 < pool->max_threads && borrow_thread(pool)) {
		/* Fewer threads than asked for give the same result. */
		if (thread_start(&thread, run_thread, pool))
			*vec_add(&pool->threads) = thread;
		else
			pool->max_threads = 0;
	}
}

static double now(const struct pool *pool)
{
	return pool->is_timed ? stopwatch_now() : 0;
}

/* A step has been claimed. If another is ready, its thread will in turn call for the next. */
static double begin_step(struct pool *pool)
{
	if (next_step(pool))
		call_for_help(pool);
	pthread_mutex_unlock(&pool->lock);
	return now(pool);
}

static void end_step(struct pool *pool, double start, bool is_serial, int result)
{
	double seconds = now(pool) - start;

	pthread_mutex_lock(&pool->lock);
	pool->times.all += seconds;
	pool->times.serial += is_serial ? seconds : 0;
	pool->has_failed |= result < 0;
}

static void add_job(struct pool *pool, struct task *task)
{
	struct job *job = xzalloc(sizeof(*job));
	struct job **firsts[] = { &pool->to_commit, &pool->to_share, &pool->to_stitch,
				  &pool->to_decode };

	*job = (struct job){ .task = task, .weight = task_weight(task) + TASK_OVERHEAD };
	pthread_mutex_lock(&pool->lock);
	if (pool->to_commit)
		pool->newest->next = job;
	pool->newest = job;
	pool->weight += job->weight;
	for (size_t i = 0; i < ARRAY_SIZE(firsts); i++) {
		if (!*firsts[i])
			*firsts[i] = job;
	}
	pthread_mutex_unlock(&pool->lock);
}

static void read_tasks(struct pool *pool)
{
	size_t bytes = 0, count = 0;
	struct task *task;
	double start;
	int result;

	pool->is_reading = true;
	start = begin_step(pool);
	while ((result = pool->steps->read(pool->context, pool, !count, &task)) > 0) {
		bytes += task_weight(task);
		add_job(pool, task);
		if (++count == GROUP_TASKS || bytes >= GROUP_BYTES)
			break;
	}
	end_step(pool, start, true, result);
	pool->is_reading = false;
	pool->input_has_ended = !count;
}

static void decode_tasks(struct pool *pool)
{
	struct job *jobs[GROUP_TASKS];
	size_t count = 0;
	double start;
	int result = 0;

	for (size_t weight = 0; pool->to_decode && count < GROUP_TASKS && weight < GROUP_BYTES;
	     pool->to_decode = pool->to_decode->next) {
		weight += pool->to_decode->weight;
		jobs[count++] = pool->to_decode;
	}
	start = begin_step(pool);
	for (size_t i = 0; i < count && !result; i++)
		result = pool->steps->decode(pool->context, jobs[i]->task);
	end_step(pool, start, false, result);
	while (count--)
		jobs[count]->is_decoded = true;
}

static void pass_shared_jobs(struct pool *pool)
{
	while (pool->to_share && pool->to_share->is_stitched &&
	       pool->to_share->parts_started == pool->to_share->parts)
		pool->to_share = pool->to_share->next;
}

static void stitch_task(struct pool *pool)
{
	struct job *job = pool->to_stitch;
	size_t parts = 0;
	double start;

	pool->is_stitching = true;
	start = begin_step(pool);
	end_step(pool, start, true, pool->steps->stitch(pool->context, job->task, &parts));
	pool->is_stitching = false;
	pool->to_stitch = job->next;
	job->is_stitched = true;
	pool->awaits_turn = job->in_turn = parts == IN_TURN;
	job->parts = job->in_turn ? 0 : parts;
	pass_shared_jobs(pool);
}

static void make_part(struct pool *pool)
{
	struct job *job = pool->to_share;
	size_t part = job->parts_started++, slot = pool->parts_started++ % pool->slot_count;
	double start;

	pass_shared_jobs(pool);
	start = begin_step(pool);
	pool->steps->make_part(pool->context, job->task, part, slot);
	end_step(pool, start, false, 0);
	pool->slot_is_full[slot] = true;
}

static void commit_part(struct pool *pool)
{
	size_t slot = pool->parts_committed % pool->slot_count;
	double start;

	pool->is_committing = true;
	start = begin_step(pool);
	end_step(pool, start, true, pool->steps->commit_part(pool->context, slot));
	pool->is_committing = pool->slot_is_full[slot] = false;
	pool->parts_committed++;
	pool->to_commit->parts_committed++;
}

static void commit_task(struct pool *pool)
{
	struct job *job = pool->to_commit;
	double start;

	pool->is_committing = true;
	start = begin_step(pool);
	end_step(pool, start, true, pool->steps->commit(pool->context, job->task, job->in_turn));
	pool->is_committing = false;
	pool->awaits_turn &= !job->in_turn;
	pool->to_commit = job->next;
	pool->weight -= job->weight;

	/* This is too short to call for help. */
	pthread_mutex_unlock(&pool->lock);
	start = now(pool);
	pool->steps->release(pool->context, job->task);
	free(job);
	end_step(pool, start, false, 0);
}

static step *next_commit(const struct pool *pool)
{
	const struct job *job = pool->to_commit;

	if (pool->is_committing || !job || !job->is_stitched)
		return NULL;
	if (job->parts_committed == job->parts)
		return commit_task;
	return pool->slot_is_full[pool->parts_committed % pool->slot_count] ? commit_part : NULL;
}

static step *next_step(const struct pool *pool)
{
	step *commit = next_commit(pool);

	if (pool->has_failed || commit)
		return pool->has_failed ? NULL : commit;
	if (!pool->is_stitching && !pool->awaits_turn && pool->to_stitch &&
	    pool->to_stitch->is_decoded)
		return stitch_task;
	if (pool->to_share && pool->to_share->is_stitched &&
	    pool->parts_started - pool->parts_committed < pool->slot_count)
		return make_part;
	if (pool->to_decode)
		return decode_tasks;
	if (!pool->is_reading && !pool->input_has_ended &&
	    pool->weight < SPARE_BYTES + (pool->threads.count + 1) * BYTES_PER_THREAD)
		return read_tasks;
	return NULL;
}

static bool is_drained(const struct pool *pool)
{
	return pool->has_failed || !pool->to_commit;
}

static bool is_done(const struct pool *pool)
{
	return pool->has_failed || (!pool->to_commit && pool->input_has_ended);
}

static void *run_thread(void *argument)
{
	struct pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	while (!is_done(pool)) {
		step *take = next_step(pool);

		if (take) {
			take(pool);
			if (is_drained(pool))
				pthread_cond_signal(&pool->drained);
			continue;
		}
		pool->sleeping++;
		pthread_cond_wait(&pool->has_work, &pool->lock);
		pool->sleeping--;
	}
	/* Each thread that leaves wakes the next. */
	pthread_cond_signal(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

int pool_drain(struct pool *pool)
{
	int result;

	pthread_mutex_lock(&pool->lock);
	while (!is_drained(pool)) {
		step *take = next_step(pool);

		if (take)
			take(pool);
		else
			pthread_cond_wait(&pool->drained, &pool->lock);
	}
	result = pool->has_failed ? -1 : 0;
	pthread_mutex_unlock(&pool->lock);
	return result;
}

static void release_jobs(struct pool *pool)
{
	while (pool->to_commit) {
		struct job *job = pool->to_commit;

		pool->to_commit = job->next;
		pool->steps->release(pool->context, job->task);
		free(job);
	}
}

int pool_run(unsigned threads, atomic_int *spare, const struct pool_steps *steps, void *context,
	     struct pool_times *times)
{
	struct pool pool = { .steps = steps,
			     .context = context,
			     .max_threads = threads,
			     .spare = spare,
			     .is_timed = times,
			     .slot_count = pool_slot_count(threads) };

	pool.slot_is_full = xcalloc(pool.slot_count, sizeof(*pool.slot_is_full));
	pthread_mutex_init(&pool.lock, NULL);
	pthread_cond_init(&pool.has_work, NULL);
	pthread_cond_init(&pool.drained, NULL);
	run_thread(&pool);
	/* No thread is started once the run is done. */
	for (size_t i = 0; i < pool.threads.count; i++)
		pthread_join(pool.threads.items[i], NULL);
	if (spare)
		*spare += (int)pool.threads.count;
	release_jobs(&pool);
	pthread_cond_destroy(&pool.drained);
	pthread_cond_destroy(&pool.has_work);
	pthread_mutex_destroy(&pool.lock);
	vec_free(&pool.threads);
	free(pool.slot_is_full);
	if (times)
		*times = pool.times;
	return pool.has_failed ? -1 : 0;
}
