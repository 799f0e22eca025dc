/*
 * perf stops at the first header feature that it cannot parse, and misses all with a higher
 * number. These checks cover those below COMPRESSED, the highest that we add.
 */
#ifndef FORMAT_FEATURE_CHECK_H
#define FORMAT_FEATURE_CHECK_H

#include "format/header.h"

/* Whether perf would read past the feature. */
bool feature_is_sound(const struct header *header, unsigned feature);

#endif
