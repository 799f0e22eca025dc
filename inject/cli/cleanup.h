/* Removes a conversion's unfinished files when a signal ends the program. */
#ifndef INJECT_CLI_CLEANUP_H
#define INJECT_CLI_CLEANUP_H

#include "inject/traceinject.h"

void cleanup_start(struct ti_conversion *conversion);

/* False if a handler on another thread is using the conversion, which must then not be freed. */
bool cleanup_stop(void);

#endif
