#ifndef INJECT_CODE_DEBUGINFOD_H
#define INJECT_CODE_DEBUGINFOD_H

#include "format/build_id.h"

enum debuginfod_part {
	DEBUGINFOD_CODE,
	DEBUGINFOD_DEBUG_FILE
};

/* libdebuginfod takes its servers from DEBUGINFOD_URLS. Returns a path to free, or NULL. */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part);

#endif
