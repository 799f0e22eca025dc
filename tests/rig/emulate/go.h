/* The Go toolchain, which has pprof too. */
#ifndef TESTS_RIG_EMULATE_GO_H
#define TESTS_RIG_EMULATE_GO_H

#include "tests/rig/emulate/run.h"

/* For the `lacks` of a test. */
const char *lacks_go(void);

/* Lets the commands that follow run `go`, with a cache that outlasts the test. */
void go_use(void);

/* Builds tests/programs/go for arm64, as "app" in the current folder. */
void go_build(void);

/* The same, and the first few million instructions of its main thread. */
struct run *go_run(void);

#endif
