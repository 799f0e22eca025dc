/* Looking into a recorded sample, and writing it again with some fields changed. */
#ifndef FORMAT_SAMPLE_VIEW_H
#define FORMAT_SAMPLE_VIEW_H

#include "format/record.h"
#include "format/sample.h"

enum {
	SAMPLE_FIELD_COUNT = 24
};

struct sample_view {
	const struct record *record;
	const struct event *event;
	uint16_t starts[SAMPLE_FIELD_COUNT + 1]; /* of each field in file order, then of the rest */
};

MUST_CHECK int sample_view_open(struct sample_view *view, const struct record *record,
				const struct event *event);

/* The bytes of one SAMPLE_* field; none if the sample lacks it, so that reads give 0. */
struct cursor sample_field(const struct sample_view *view, uint64_t field);

/* Returns the number of branch stack entries and where they start. */
size_t sample_branches(const struct sample_view *view, const uint8_t **entries);

/*
 * Writes the sample in the layout of `as`. The call chain and the branch stack come from `changes`
 * if `replace` has their SAMPLE_* bit, cut to what fits in a record once a dump of the user's stack
 * has shrunk. `out` has room for RECORD_MAX_SIZE bytes. Returns the new size, or 0 if the other
 * fields alone are too large.
 */
size_t sample_rewrite(const struct sample_view *view, const struct event *as, uint64_t replace,
		      const struct sample *changes, uint8_t *out);

#endif
