/* Threads that serve requests, of which one in all misses the cache and waits for a slow backend.
 */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "tests/programs/separate.h"

enum {
	THREADS = 3,
	REQUESTS = 40,
	SLOW_REQUEST = 2 * REQUESTS + 27,
	ROUND_TRIPS = 30
};

static volatile unsigned sum;

SEPARATE static void parse_request(unsigned request)
{
	for (unsigned i = 0; i < 50 + request % 7; i++)
		sum += i;
}

SEPARATE static void ask_backend(void)
{
	for (unsigned i = 0; i < ROUND_TRIPS; i++)
		sum += (unsigned)getppid();
}

SEPARATE static void respond(unsigned request)
{
	if (request == SLOW_REQUEST)
		ask_backend();
	sum++;
}

/* It ends in a tail call. */
SEPARATE static void handle_request(unsigned request)
{
	parse_request(request);
	respond(request);
}

static void *serve(void *first)
{
	for (unsigned i = 0; i < REQUESTS; i++)
		handle_request((unsigned)(uintptr_t)first + i);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, serve, (void *)(i * REQUESTS));
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
