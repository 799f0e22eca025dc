#ifndef INJECT_CODE_DEBUGINFOD_H
#define INJECT_CODE_DEBUGINFOD_H

#include "format/build_id.h"

/* Asks the servers in DEBUGINFOD_URLS, if it is set. Returns a path to free, or NULL. */
char *debuginfod_fetch(const struct build_id *id);

#endif
