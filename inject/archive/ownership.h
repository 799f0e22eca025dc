/* Tells the files that traceinject has written from the user's own. */
#ifndef INJECT_ARCHIVE_OWNERSHIP_H
#define INJECT_ARCHIVE_OWNERSHIP_H

#include "inject/archive/stamp.h"

/* Fails unless the stamp's output is absent, or is ours to replace. */
MUST_CHECK int refuse_if_foreign(const struct stamp *stamp);

/*
 * For a shard, fails if another has made the aggregate that is its output, or is making it. It may
 * set `fd` to a descriptor that keeps them from it, and that the caller closes.
 */
MUST_CHECK int claim_for_shard(const struct settings *settings, int *fd);

#endif
