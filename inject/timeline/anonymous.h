/* Where the code in anonymous memory comes from. */
#ifndef INJECT_TIMELINE_ANONYMOUS_H
#define INJECT_TIMELINE_ANONYMOUS_H

#include "inject/timeline/timeline.h"

/*
 * If the placement is anonymous memory, gives it the mapping of the file whose text it seems to be
 * a copy of, and sets `is_moved`; or else that of the process's jitdump. Its times stay.
 */
void anonymous_explain(const struct timeline *timeline, uint64_t address, struct viewpoint view,
		       struct placement *placement);

/* Whether the record maps such a copy. perf would find no symbols there if it were told of it. */
bool anonymous_hides_text(struct timeline *timeline, const struct record *record,
			  struct viewpoint view);

#endif
