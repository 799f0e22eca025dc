#include "base/thread.h"

#include <sched.h>

#include "base/alloc.h"
#include "base/scope.h"

struct start {
	struct scope *scope;
	void *(*work)(void *context);
	void *context;
};

static void *enter_and_work(void *argument)
{
	struct start start = *(struct start *)argument;

	free(argument);
	scope_enter(start.scope);
	return start.work(start.context);
}

/*
 * Linux often queues a new thread behind its creator, and leaves it there for 10 ms or more while
 * another CPU idles. Barring it from this CPU for a moment moves it at once.
 */
static void move_to_another_cpu(pthread_t thread)
{
	cpu_set_t allowed, others;
	int own = sched_getcpu();

	if (own < 0 || sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	others = allowed;
	CPU_CLR((size_t)own, &others);
	if (pthread_setaffinity_np(thread, sizeof(others), &others) == 0)
		pthread_setaffinity_np(thread, sizeof(allowed), &allowed);
}

bool thread_start(pthread_t *thread, void *(*work)(void *context), void *context)
{
	/* A thread that started another while it was barred would pass the bar on. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct start *start = xzalloc(sizeof(*start));
	bool has_started;

	*start = (struct start){ scope_current(), work, context };
	pthread_mutex_lock(&lock);
	has_started = pthread_create(thread, NULL, enter_and_work, start) == 0;
	if (has_started)
		move_to_another_cpu(*thread);
	else
		free(start);
	pthread_mutex_unlock(&lock);
	return has_started;
}
