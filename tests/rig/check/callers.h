/*
 * The true callers in a watched run. A frame is made by a call, and lasts until a return or jump
 * leaves SP above it. SP also tells which stack a thread has gone over to. Go moves its stacks, so
 * there the goroutine's register does that.
 */
#ifndef TESTS_RIG_CHECK_CALLERS_H
#define TESTS_RIG_CHECK_CALLERS_H

#include "tests/rig/emulate/watched.h"

/*
 * Fails if any block of the run, once it is encoded, has a false caller in the file `timeline`, or
 * if a sample of `g` has one.
 */
void expect_no_false_callers(const struct watched_run *watched);

#endif
