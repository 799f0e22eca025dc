/* Tells the files that traceinject has written from the user's own. */
#ifndef INJECT_ARCHIVE_OWNERSHIP_H
#define INJECT_ARCHIVE_OWNERSHIP_H

#include "inject/archive/stamp.h"

/* Fails unless the stamp's output is absent, or is ours to replace. */
MUST_CHECK int refuse_if_foreign(const struct stamp *stamp);

/*
 * Fails if another shard has made the sum at that path, or is making it. Else gives a descriptor
 * that keeps them from it.
 */
int claim_for_shard(const struct settings *settings, const char *path);

#endif
