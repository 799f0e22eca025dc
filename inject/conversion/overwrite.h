/* Keeps the files that a run writes from replacing those that it reads, or each other. */
#ifndef INJECT_CONVERSION_OVERWRITE_H
#define INJECT_CONVERSION_OVERWRITE_H

#include "inject/settings.h"

/* See base/protect.h. The second is for the recording and the files that options supply. */
void protect_recording(const char *path, const char *role);
void protect_named_inputs(const struct settings *settings);

/* Absolute, without links as far as it exists, and with a slash at the end. To be freed. */
char *canonical_path(const char *path) NEVER_NULL;

/* The same without that slash, and with the last part as it is even if that is a link. */
char *canonical_name(const char *path) NEVER_NULL;

/* Whether the summary would be the output, or lie in it. Neither needs to exist. */
bool summary_overwrites_output(const struct settings *settings);

#endif
