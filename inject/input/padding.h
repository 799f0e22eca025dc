/* What drivers put in an AUX buffer that is not trace. */
#ifndef INJECT_INPUT_PADDING_H
#define INJECT_INPUT_PADDING_H

#include "inject/input/fragment_data.h"

/* Drops the padding that unformatted trace starts with. */
MUST_CHECK int padding_strip(struct fragment_data *fragment_data);

/* Gives 1 if formatted trace starts with the barrier of a sink that has wrapped, 0, or -1. */
MUST_CHECK int padding_starts_with_barrier(const struct fragment_data *fragment_data);

#endif
