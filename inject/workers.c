#include "inject/workers.h"

#include <sched.h>
#include <stdatomic.h>

enum {
	JOB_BYTES = 48 << 10,
	JOB_TASKS = 32,
	/* A thread works this far ahead rather than wait for its turn. */
	JOBS_PER_WORKER = 2,
	MAX_CACHE_SIZE = 24 << 20,
	/* Most waits are shorter than falling asleep and being woken. */
	SPINS = 200,
};

struct job {
	uint64_t ticket;
	struct task *tasks[JOB_TASKS];
	size_t count;
};

struct crew {
	struct stages *stages;
	atomic_bool failed;

	pthread_mutex_t feed_lock;
	struct feed *feed;
	struct progress *progress;
	struct worker *feeding;
	uint64_t next_ticket;

	pthread_mutex_t turn_lock;
	pthread_cond_t turn_changed;
	_Atomic uint64_t turn;
};

struct worker {
	struct crew *crew;
	pthread_t thread;
	struct block_cache cache;
	struct job gathered;
	struct job jobs[JOBS_PER_WORKER]; /* prepared */
	unsigned oldest, count;
};

static void wait_for_turn(struct crew *crew, uint64_t ticket)
{
	for (unsigned spin = 0; spin < SPINS && crew->turn != ticket; spin++)
		sched_yield();
	if (crew->turn == ticket)
		return;
	pthread_mutex_lock(&crew->turn_lock);
	while (crew->turn != ticket)
		pthread_cond_wait(&crew->turn_changed, &crew->turn_lock);
	pthread_mutex_unlock(&crew->turn_lock);
}

static void complete_oldest(struct worker *worker)
{
	struct crew *crew = worker->crew;
	const struct job *job = &worker->jobs[worker->oldest];

	wait_for_turn(crew, job->ticket);
	for (size_t i = 0; i < job->count && !crew->failed; i++) {
		if (stages_complete(crew->stages, job->tasks[i]))
			crew->failed = true;
	}
	pthread_mutex_lock(&crew->turn_lock);
	crew->turn++;
	pthread_mutex_unlock(&crew->turn_lock);
	pthread_cond_broadcast(&crew->turn_changed);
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
	for (size_t i = 0; i < job->count; i++)
		stages_prepare(worker->crew->stages, job->tasks[i], &worker->cache);
}

/* The pipe has run dry, so all that has been read should come out now. */
static int on_idle(void *context)
{
	struct crew *crew = context;
	struct worker *worker = crew->feeding;

	if (worker->gathered.count)
		prepare_gathered(worker);
	while (worker->count)
		complete_oldest(worker);
	wait_for_turn(crew, crew->next_ticket);
	return crew->failed ? -1 : sink_flush(&crew->stages->output->writer.sink);
}

/* With the feed's lock held. */
static void gather(struct worker *worker)
{
	struct crew *crew = worker->crew;
	struct job *job = &worker->gathered;
	struct task *task;

	crew->feeding = worker;
	for (size_t bytes = 0; bytes < JOB_BYTES && job->count < JOB_TASKS && !crew->failed;) {
		int result = feed_next(crew->feed, !job->count, &task);

		if (result < 0)
			crew->failed = true;
		if (result <= 0)
			break;
		if (!job->count)
			job->ticket = crew->next_ticket++;
		job->tasks[job->count++] = task;
		bytes += task->bytes.size;
	}
	progress_update(crew->progress, feed_progress(crew->feed));
}

static bool has_turn(const struct worker *worker)
{
	return worker->count && worker->jobs[worker->oldest].ticket == worker->crew->turn;
}

/* A thread that others may be waiting for must not sleep on the feed. */
static bool lock_feed(const struct worker *worker)
{
	pthread_mutex_t *lock = &worker->crew->feed_lock;

	for (unsigned spin = 0; spin < SPINS && !has_turn(worker); spin++) {
		if (pthread_mutex_trylock(lock) == 0)
			return true;
		sched_yield();
	}
	return !worker->count && pthread_mutex_lock(lock) == 0;
}

static bool take_job(struct worker *worker)
{
	if (block_cache_size(&worker->cache) > MAX_CACHE_SIZE) {
		if (worker->count)
			return false;
		block_cache_free(&worker->cache);
	}
	if (worker->count == JOBS_PER_WORKER || !lock_feed(worker))
		return false;
	gather(worker);
	pthread_mutex_unlock(&worker->crew->feed_lock);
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
	block_cache_free(&worker->cache);
	return NULL;
}

int workers_run(unsigned count, struct feed *feed, struct stages *stages, struct progress *progress)
{
	struct crew crew = { .stages = stages, .feed = feed, .progress = progress };
	struct reader *reader = feed->assembler.intake->reader;
	struct worker *workers = xzalloc(count * sizeof(*workers));
	unsigned started = 1;

	pthread_mutex_init(&crew.feed_lock, NULL);
	pthread_mutex_init(&crew.turn_lock, NULL);
	pthread_cond_init(&crew.turn_changed, NULL);
	for (unsigned i = 0; i < count; i++)
		workers[i].crew = &crew;
	reader_on_idle(reader, on_idle, &crew);
	/* Fewer threads than asked for give the same result. */
	while (started < count &&
	       pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
		started++;
	work(&workers[0]);
	while (--started)
		pthread_join(workers[started].thread, NULL);
	reader_on_idle(reader, NULL, NULL);
	pthread_cond_destroy(&crew.turn_changed);
	pthread_mutex_destroy(&crew.turn_lock);
	pthread_mutex_destroy(&crew.feed_lock);
	free(workers);
	return crew.failed ? -1 : stages_finish(stages);
}
