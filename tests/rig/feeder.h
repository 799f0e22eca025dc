/* Runs the product on input that the test hands over piece by piece. */
#ifndef TESTS_RIG_FEEDER_H
#define TESTS_RIG_FEEDER_H

#include <sys/types.h>

#include "tests/rig/util.h"

struct feeder {
	pid_t pid;
	int input;  /* the product's standard input */
	int output; /* its standard output, which the test must read if there is much */
};

/* Its standard error goes to the file "errors". */
struct feeder feeder_start(const char *options);
/* The same, with a standard output that does not block. */
struct feeder feeder_start_non_blocking(const char *options);

/* No read by the product returns more than one piece. A piece is at most 4096 bytes. */
void feeder_give(struct feeder *feeder, const void *data, size_t size, size_t piece);

/* Returns once the product has read all that it was given. */
void feeder_wait_until_taken(const struct feeder *feeder);

/* Appends what comes next on standard output. False at its end, or if nothing ever comes. */
bool feeder_receive(const struct feeder *feeder, struct blob *into);

/* Ends the input, and returns the exit code, or 128 plus the signal. */
int feeder_finish(struct feeder *feeder);

#endif
