/* Keeps the files that a run writes from replacing those that it reads, or each other. */
#ifndef INJECT_CONVERSION_OVERWRITE_H
#define INJECT_CONVERSION_OVERWRITE_H

#include "inject/settings.h"

/* Fails if `path` is part of the recording, or a file that an option supplies. */
MUST_CHECK int refuse_to_overwrite(const struct settings *settings, const char *path);

/* Whether the summary would be the output, or lie in it. Neither needs to exist. */
bool summary_overwrites_output(const struct settings *settings);

#endif
