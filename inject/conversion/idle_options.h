/* Tells the user of each option and --itrace letter that does nothing to this recording. */
#ifndef INJECT_CONVERSION_IDLE_OPTIONS_H
#define INJECT_CONVERSION_IDLE_OPTIONS_H

#include "inject/input/aux_info.h"
#include "inject/plan.h"

void idle_options_note(const struct plan *plan, const struct aux_info *aux_info,
		       const struct header *header);

#endif
