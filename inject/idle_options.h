/* Tells the user of each option and --itrace letter that does nothing to this recording. */
#ifndef INJECT_IDLE_OPTIONS_H
#define INJECT_IDLE_OPTIONS_H

#include "inject/plan.h"

void idle_options_note(const struct plan *plan, const struct traces *traces,
		       const struct header *header);

#endif
