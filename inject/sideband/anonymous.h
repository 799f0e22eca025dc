/* Where the code in anonymous memory comes from. */
#ifndef INJECT_SIDEBAND_ANONYMOUS_H
#define INJECT_SIDEBAND_ANONYMOUS_H

#include "inject/sideband/sideband.h"

/*
 * If the placement is anonymous memory, gives it the mapping of the file whose text it seems to be
 * a copy of, and sets `is_moved`; or else that of the process's jitdump. Its times stay.
 */
void anonymous_explain(const struct sideband *sideband, uint64_t address, struct viewpoint view,
		       struct placement *placement);

/* Whether the record maps such a copy. perf would find no symbols there if it were told of it. */
bool anonymous_hides_text(struct sideband *sideband, const struct record *record,
			  struct viewpoint view);

#endif
