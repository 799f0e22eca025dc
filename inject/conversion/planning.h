/* Makes the plan, from the settings and what the recording says about itself. */
#ifndef INJECT_CONVERSION_PLANNING_H
#define INJECT_CONVERSION_PLANNING_H

#include "inject/input/prescan.h"
#include "inject/plan.h"

/* Notes each part of --itrace that cannot be honoured, and turns a relative --time into times. */
void plan_make(struct plan *plan, struct settings *settings, const struct ingest *ingest,
	       const struct prescan *prescan);

#endif
