/* The command starts no more threads than there are cores, so here the pool gets many. */
#include <stdlib.h>
#include <unistd.h>

#include "inject/conversion/pool.h"
#include "tests/rig/test.h"

enum {
	TASKS = 300,
	TASK_BYTES = 64 << 10,
	MOST_THREADS = 64,
};

enum step {
	NO_STEP,
	READ,
	DECODE,
	STITCH,
	COMMIT_PART,
	COMMIT,
};

/* What is not atomic belongs to one serial step, as ThreadSanitizer checks. */
struct series {
	enum step failing; /* halfway */
	size_t read, stitched, parts_committed;
	atomic_size_t committed, released, decoding, most_decoding;
	struct {
		size_t task, part;
	} slots[MOST_THREADS + 2];
};

static size_t number_of(const struct task *task)
{
	return task->piece.source;
}

static size_t parts_of(size_t task)
{
	return task % 11 == 3 ? IN_TURN : task % 4 * 30;
}

static int result_of(const struct series *series, enum step step, size_t task)
{
	return series->failing == step && task >= TASKS / 2 ? -1 : 0;
}

static void require(bool holds, const char *what)
{
	if (!holds)
		ck_abort_msg("%s", what);
}

static int read_task(void *context, struct pool *pool, bool may_wait, struct task **task)
{
	struct series *series = context;

	if (may_wait && series->read % 100 == 99) {
		if (pool_drain(pool))
			return -1;
		require(series->committed == series->read, "a drain left tasks");
	}
	if (series->read == TASKS || result_of(series, READ, series->read))
		return result_of(series, READ, series->read);
	*task = xzalloc(sizeof(**task));
	(*task)->size_to_load = TASK_BYTES;
	(*task)->piece.source = series->read++;
	return 1;
}

static int decode(void *context, struct task *task)
{
	struct series *series = context;
	size_t decoding = ++series->decoding;

	if (decoding > series->most_decoding)
		series->most_decoding = decoding;
	usleep(number_of(task) * 37 % 900);
	series->decoding--;
	task->work = task;
	return result_of(series, DECODE, number_of(task));
}

static int stitch(void *context, struct task *task, size_t *parts)
{
	struct series *series = context;
	size_t number = number_of(task);

	require(task->work && number == series->stitched++, "stitched out of order");
	require(!number || parts_of(number - 1) != IN_TURN || series->committed == number,
		"stitched during another's turn");
	*parts = parts_of(number);
	return result_of(series, STITCH, number);
}

static void make_part(void *context, const struct task *task, size_t part, size_t slot)
{
	struct series *series = context;

	series->slots[slot].task = number_of(task);
	series->slots[slot].part = part;
}

static int commit_part(void *context, size_t slot)
{
	struct series *series = context;

	require(series->slots[slot].task == series->committed &&
			series->slots[slot].part == series->parts_committed++,
		"a part is out of order");
	return result_of(series, COMMIT_PART, series->committed);
}

static int commit(void *context, struct task *task, bool in_turn)
{
	struct series *series = context;

	require(number_of(task) == series->committed, "committed out of order");
	require((in_turn ? IN_TURN : series->parts_committed) == parts_of(number_of(task)),
		"parts are missing");
	series->parts_committed = 0;
	return result_of(series, COMMIT, series->committed++);
}

static void release(void *context, struct task *task)
{
	((struct series *)context)->released++;
	free(task);
}

static int run_series(struct series *series, unsigned threads, atomic_int *spare)
{
	static const struct pool_steps steps = { read_task,   decode, stitch, make_part,
						 commit_part, commit, release };
	struct pool_times times;
	int result = pool_run(threads, spare, &steps, series, &times);

	ck_assert_uint_eq(series->released, series->read);
	return result;
}

static const unsigned thread_counts[] = { 1, 2, 7, MOST_THREADS };

TEST_LOOP(pool, keeps_the_order_and_uses_its_threads, COUNT_OF(thread_counts))
{
	unsigned threads = thread_counts[iteration];
	struct series series = { 0 };

	ck_assert_int_eq(run_series(&series, threads, NULL), 0);
	ck_assert_uint_eq(series.committed, TASKS);
	ck_assert_uint_le(series.most_decoding, threads);
	ck_assert_uint_ge(series.most_decoding, threads > 2 ? 3 : threads);
}

TEST_LOOP(pool, stops_at_a_failure_in_any_step, COMMIT)
{
	for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
		struct series series = { .failing = READ + iteration };

		ck_assert_int_eq(run_series(&series, thread_counts[i], NULL), -1);
		ck_assert_uint_lt(series.committed, TASKS / 2 + 10);
	}
}

TEST(pool, borrows_no_more_threads_than_are_spare_and_gives_them_back)
{
	struct series series = { 0 };
	atomic_int spare = 2;

	ck_assert_int_eq(run_series(&series, MOST_THREADS, &spare), 0);
	ck_assert_uint_le(series.most_decoding, 3);
	ck_assert_int_eq(spare, 2);
}
