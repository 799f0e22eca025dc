#include "base/dependencies.h"

#include <string.h>
#include <time.h>

#include "base/protect.h"
#include "base/scope.h"

/* What to do about a question that has been asked before. */
enum repeat {
	KEEP_ANSWER,
	REPLACE_ANSWER,
	WITHDRAW_QUESTION
};

struct dependencies *dependencies_new(void)
{
	struct dependencies *dependencies = xzalloc(sizeof(*dependencies));

	pthread_mutex_init(&dependencies->lock, NULL);
	return dependencies;
}

void dependencies_free(void *dependencies)
{
	struct dependencies *all = dependencies;

	table_free(&all->by_question, free);
	vec_free(&all->list);
	pthread_mutex_destroy(&all->lock);
	free(all);
}

static void add(enum question question, const void *subject, size_t size, uint64_t answer,
		enum repeat repeat)
{
	struct dependencies *dependencies = scope_current()->dependencies;
	uint64_t key = table_hash(table_hash(0, &question, sizeof(question)), subject, size);
	struct dependency *dependency;

	if (!dependencies)
		return;
	pthread_mutex_lock(&dependencies->lock);
	dependency = table_get_or_add(&dependencies->by_question, key, sizeof(*dependency) + size);
	if (!dependency->size) {
		*dependency = (struct dependency){ question, answer, size };
		memcpy(dependency->subject, subject, size);
		*vec_add(&dependencies->list) = dependency;
	}
	if (repeat == REPLACE_ANSWER)
		dependency->answer = answer;
	if (repeat == WITHDRAW_QUESTION)
		dependency->question = ASK_NOTHING;
	pthread_mutex_unlock(&dependencies->lock);
}

void depend_on(enum question question, const void *subject, size_t size, uint64_t answer)
{
	add(question, subject, size, answer, KEEP_ANSWER);
}

void depend_on_all(const struct dependencies *later)
{
	for (size_t i = 0; i < later->list.count; i++) {
		const struct dependency *one = later->list.items[i];

		if (one->question != ASK_NOTHING)
			add(one->question, one->subject, one->size, one->answer, REPLACE_ANSWER);
	}
}

/*
 * Unlike the time of writing, that of the last change cannot be set back. The device is left out,
 * as its number differs between the machines that share a file system.
 */
static uint64_t state_of(const struct stat *status)
{
	const uint64_t words[] = { status->st_ino, (uint64_t)status->st_size,
				   (uint64_t)status->st_ctim.tv_sec,
				   (uint64_t)status->st_ctim.tv_nsec };

	return table_hash(0, words, sizeof(words));
}

uint64_t file_state(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : state_of(&status);
}

uint64_t protected_file_state(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return 0;
	protect_file(&status, "an input");
	return state_of(&status);
}

void depend_on_file(const char *path)
{
	add(ASK_FILE, path, strlen(path) + 1, protected_file_state(path), KEEP_ANSWER);
}

void depend_on_renewed_file(const char *path)
{
	add(ASK_FILE, path, strlen(path) + 1, protected_file_state(path), REPLACE_ANSWER);
}

void depend_not_on_file(const char *path)
{
	add(ASK_FILE, path, strlen(path) + 1, 0, WITHDRAW_QUESTION);
}

/* Before Linux 6.13, all changes within a tick of the kernel have the same time. */
void wait_for_file_clock(void)
{
	struct timespec tick;

	if (clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0)
		nanosleep(&tick, NULL);
}
