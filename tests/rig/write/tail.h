#ifndef TESTS_RIG_WRITE_TAIL_H
#define TESTS_RIG_WRITE_TAIL_H

/*
 * Rewrites a recording as `perf record --tail-synthesize` leaves it: all records before the first
 * sample, AUX or AUXTRACE record come last. In pipe mode that includes the events.
 */
void move_opening_to_tail(const char *path);

#endif
