#include "inject/conversion/pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/thread.h"

enum {
	JOB_BYTES = 48 << 10,
	JOB_TASKS = 32,
	/* A thread works this far ahead rather than wait for its turn. */
	JOBS_PER_WORKER = 2,
	/* Most waits are shorter than falling asleep and being woken. */
	SPINS = 200,
};

struct job {
	uint64_t ticket;
	struct task *tasks[JOB_TASKS];
	size_t count;
};

struct pool {
	struct stages *stages;
	atomic_bool failed;

	pthread_mutex_t feed_lock;
	struct task_queue *queue;
	struct pool_watcher watcher;
	struct worker *feeding;
	uint64_t next_ticket;

	pthread_mutex_t turn_lock;
	pthread_cond_t turn_changed;
	_Atomic uint64_t turn;
};

struct worker {
	struct pool *pool;
	pthread_t thread;
	struct job gathered;
	struct job jobs[JOBS_PER_WORKER]; /* prepared */
	unsigned oldest, count;
};

static void wait_for_turn(struct pool *pool, uint64_t ticket)
{
	for (unsigned spin = 0; spin < SPINS && pool->turn != ticket; spin++)
		sched_yield();
	if (pool->turn == ticket)
		return;
	pthread_mutex_lock(&pool->turn_lock);
	while (pool->turn != ticket)
		pthread_cond_wait(&pool->turn_changed, &pool->turn_lock);
	pthread_mutex_unlock(&pool->turn_lock);
}

static void complete_oldest(struct worker *worker)
{
	struct pool *pool = worker->pool;
	const struct job *job = &worker->jobs[worker->oldest];

	wait_for_turn(pool, job->ticket);
	for (size_t i = 0; i < job->count && !pool->failed; i++) {
		if (stages_complete(pool->stages, job->tasks[i]))
			pool->failed = true;
	}
	pthread_mutex_lock(&pool->turn_lock);
	pool->turn++;
	pthread_mutex_unlock(&pool->turn_lock);
	pthread_cond_broadcast(&pool->turn_changed);
	for (size_t i = 0; i < job->count; i++)
		stages_release(job->tasks[i]);
	worker->oldest = (worker->oldest + 1) % JOBS_PER_WORKER;
	worker->count--;
}

static void prepare_gathered(struct worker *worker)
{
	struct job *job = &worker->jobs[(worker->oldest + worker->count++) % JOBS_PER_WORKER];

	*job = worker->gathered;
	worker->gathered.count = 0;
	for (size_t i = 0; i < job->count; i++) {
		if (task_load(job->tasks[i]))
			worker->pool->failed = true;
		else
			stages_prepare(worker->pool->stages, job->tasks[i]);
	}
}

/* The pipe has run dry, so all that has been read should come out now. */
static int on_idle(void *context)
{
	struct pool *pool = context;
	struct worker *worker = pool->feeding;

	if (worker->gathered.count)
		prepare_gathered(worker);
	while (worker->count)
		complete_oldest(worker);
	wait_for_turn(pool, pool->next_ticket);
	return pool->failed ? -1 : batch_writer_flush(&pool->stages->output->writer.batches);
}

/* With the feed's lock held. */
static void gather(struct worker *worker)
{
	struct pool *pool = worker->pool;
	struct job *job = &worker->gathered;
	struct task *task;

	pool->feeding = worker;
	for (size_t bytes = 0; bytes < JOB_BYTES && job->count < JOB_TASKS && !pool->failed;) {
		int result = task_queue_next(pool->queue, !job->count, &task);

		if (result < 0)
			pool->failed = true;
		if (result <= 0)
			break;
		if (!job->count)
			job->ticket = pool->next_ticket++;
		job->tasks[job->count++] = task;
		bytes += task_size(task);
	}
	if (pool->watcher.on_progress(pool->watcher.context, task_queue_progress(pool->queue)))
		pool->failed = true;
}

static bool has_turn(const struct worker *worker)
{
	return worker->count && worker->jobs[worker->oldest].ticket == worker->pool->turn;
}

/* A thread that others may be waiting for must not sleep on the feed. */
static bool lock_feed(const struct worker *worker)
{
	pthread_mutex_t *lock = &worker->pool->feed_lock;

	for (unsigned spin = 0; spin < SPINS && !has_turn(worker); spin++) {
		if (pthread_mutex_trylock(lock) == 0)
			return true;
		sched_yield();
	}
	return !worker->count && pthread_mutex_lock(lock) == 0;
}

static bool take_job(struct worker *worker)
{
	if (worker->count == JOBS_PER_WORKER || !lock_feed(worker))
		return false;
	gather(worker);
	pthread_mutex_unlock(&worker->pool->feed_lock);
	if (!worker->gathered.count)
		return false;
	prepare_gathered(worker);
	return true;
}

static void *work(void *context)
{
	struct worker *worker = context;

	for (;;) {
		/* The sooner a flow is used and freed, the less of the CPU's cache it takes. */
		if (!has_turn(worker) && take_job(worker))
			continue;
		if (!worker->count)
			break;
		complete_oldest(worker);
	}
	return NULL;
}

int pool_run(unsigned count, struct task_queue *queue, struct stages *stages,
	     struct pool_watcher watcher)
{
	struct pool pool = { .stages = stages, .queue = queue, .watcher = watcher };
	struct reader *reader = queue->aux_match.ingest->reader;
	struct worker *workers = xzalloc(count * sizeof(*workers));
	unsigned started = 1;

	pthread_mutex_init(&pool.feed_lock, NULL);
	pthread_mutex_init(&pool.turn_lock, NULL);
	pthread_cond_init(&pool.turn_changed, NULL);
	for (unsigned i = 0; i < count; i++)
		workers[i].pool = &pool;
	reader_on_idle(reader, on_idle, &pool);
	/* Fewer threads than asked for give the same result. */
	while (started < count && thread_start(&workers[started].thread, work, &workers[started]))
		started++;
	work(&workers[0]);
	while (--started)
		pthread_join(workers[started].thread, NULL);
	reader_on_idle(reader, NULL, NULL);
	pthread_cond_destroy(&pool.turn_changed);
	pthread_mutex_destroy(&pool.turn_lock);
	pthread_mutex_destroy(&pool.feed_lock);
	free(workers);
	return pool.failed ? -1 : stages_finish(stages);
}
