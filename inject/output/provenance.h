/* Records in a perf.data how it was made, as more words of its command line. */
#ifndef INJECT_OUTPUT_PROVENANCE_H
#define INJECT_OUTPUT_PROVENANCE_H

#include "format/header.h"
#include "inject/settings.h"
#include "inject/stats.h"

/* `stats` is NULL while the losses are not known yet. */
void provenance_put(struct header *output, const struct header *input,
		    const struct settings *settings, const struct stats *stats);

/* Whether any release of traceinject has written that recording. */
bool provenance_is_there(const struct header *header);

/* A compressed file is unpacked whole for this, and only with `may_unpack`. */
bool is_converted_recording(const char *path, bool may_unpack);
bool is_plain_converted_recording(const char *path, uint64_t size);

#endif
