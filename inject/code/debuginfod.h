#ifndef INJECT_CODE_DEBUGINFOD_H
#define INJECT_CODE_DEBUGINFOD_H

#include "format/build_id.h"

/* libdebuginfod takes its servers from DEBUGINFOD_URLS. Returns a path to free, or NULL. */
char *debuginfod_fetch(const struct build_id *id);

#endif
