#include "inject/stacks/thread_names.h"
#include "tests/rig/test.h"

#define SECOND UINT64_C(1000000000)

static struct thread_names names;

static void add(uint32_t type, uint64_t time, const uint32_t body[4])
{
	uint32_t words[6] = { 0 };

	memcpy(words + 2, body, 4 * sizeof(*body));
	thread_names_add(&names, &(struct entry){ .record = { .type = type,
							      .size = sizeof(words),
							      .bytes = (const uint8_t *)words },
						  .origin.time = time,
						  .view.time = time });
}

/* All threads are of process 1. */
static void name(uint32_t tid, uint64_t time, const char *text)
{
	uint32_t body[4] = { 1, tid };

	memcpy(body + 2, text, strlen(text) + 1);
	add(RECORD_COMM, time, body);
}

static void task(uint32_t type, uint32_t tid, uint32_t parent, uint64_t time)
{
	add(type, time, (const uint32_t[]){ 1, 1, tid, parent });
}

TEST(thread_names, a_child_has_the_name_that_its_parent_had_even_if_that_is_learnt_late)
{
	name(1, 10, "first");
	task(RECORD_FORK, 2, 1, 30);
	task(RECORD_FORK, 3, 2, 40);
	ck_assert_str_eq(thread_names_find(&names, 3, 50), "first");
	name(1, 35, "later");
	ck_assert_str_eq(thread_names_find(&names, 3, 50), "first");
	name(1, 20, "second");
	ck_assert_str_eq(thread_names_find(&names, 3, 50), "second");
}

TEST(thread_names, forks_in_a_circle_give_no_name)
{
	task(RECORD_FORK, 2, 3, 30);
	task(RECORD_FORK, 3, 2, 30);
	ck_assert_ptr_null(thread_names_find(&names, 3, 50));
	ck_assert_ptr_null(thread_names_find(&names, 2, 50));
}

/* The first thread names the process, and so stays after it has exited. */
TEST(thread_names, are_freed_once_their_threads_have_exited_and_stay_right)
{
	name(1, 1, "app");
	for (uint32_t tid = 2; tid <= 40000; tid++) {
		task(RECORD_FORK, tid, tid - 1, tid * SECOND / 100);
		task(RECORD_EXIT, tid - 1, 0, tid * SECOND / 100 + 1);
		task(RECORD_FINISHED_ROUND, 0, 0, tid * SECOND / 100);
	}
	ck_assert_uint_lt(names.by_thread.count, 1000);
	ck_assert_str_eq(thread_names_find(&names, 40000, 400 * SECOND), "app");
	ck_assert_str_eq(thread_names_find(&names, 1, 400 * SECOND), "app");
	thread_names_free(&names);
}
