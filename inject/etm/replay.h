/*
 * The turns that sources took while one task was stitched, and copies of those sources and of their
 * stacks from before. With that, any thread can take the same turns again, and make the samples.
 *
 * Positions run on from turn to turn, as if all were of one source, so a part is a range of them.
 */
#ifndef INJECT_ETM_REPLAY_H
#define INJECT_ETM_REPLAY_H

#include "inject/etm/intervals.h"

struct replay;

/* Between these two, the turns are noted. `stacks` is the set of all sources that have one. */
struct replay *replay_begin(struct stack_set *stacks) NEVER_NULL;
void replay_end(struct replay *replay, struct stack_set *stacks);
void replay_free(struct replay *replay);

/* As source_take_turn(), but it makes no samples. */
bool replay_note_turn(struct replay *replay, struct source_state *source, struct turn *turn);

/* About what noting it took, in the time that an edge takes from decoding to output. */
uint64_t replay_cost(const struct replay *replay);

/* Whether its sources have passed over nothing that --time keeps. */
bool replay_is_too_early(const struct replay *replay);

/* So many that each gives a batch of modest size; 0 if there was no turn. */
size_t replay_count_parts(const struct replay *replay);

/* Several threads may each make one at once. */
void replay_make_part(struct replay *replay, size_t part, size_t parts, struct batch *batch);

#endif
