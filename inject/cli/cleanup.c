#include "inject/cli/cleanup.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/alloc.h"

static struct ti_conversion *_Atomic current;
static atomic_bool is_ending;

static void clean_up_and_die(int number)
{
	struct ti_conversion *conversion;

	is_ending = true;
	conversion = current;
	if (conversion)
		ti_conversion_abandon(conversion);
	raise(number);
}

void cleanup_start(struct ti_conversion *conversion)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGBUS, SIGXCPU };
	struct sigaction action = { .sa_handler = clean_up_and_die, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	current = conversion;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
}

bool cleanup_stop(void)
{
	current = NULL;
	return !is_ending;
}
