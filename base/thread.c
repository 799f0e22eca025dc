#include "base/thread.h"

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

bool thread_start(pthread_t *thread, void *(*work)(void *context), void *context)
{
	struct start *start = xzalloc(sizeof(*start));

	*start = (struct start){ scope_current(), work, context };
	if (pthread_create(thread, NULL, enter_and_work, start) == 0)
		return true;
	free(start);
	return false;
}
