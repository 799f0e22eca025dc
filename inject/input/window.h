/* Tells which fragments lie outside the windows of --time, without reading all their bytes. */
#ifndef INJECT_INPUT_WINDOW_H
#define INJECT_INPUT_WINDOW_H

#include "inject/input/fragment_data.h"
#include "inject/plan.h"

/* Gives 1 if no output depends on the fragment, 0 if some may, or -1. */
MUST_CHECK int window_excludes(const struct plan *plan, const struct fragment_data *data);

#endif
