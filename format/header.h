/* What a recording says about itself: its events and its features. */
#ifndef FORMAT_HEADER_H
#define FORMAT_HEADER_H

#include "base/table.h"
#include "format/event.h"

struct header {
	bool big_endian;
	VEC(struct event *) events; /* owned; an event never moves */
	struct table events_by_id;
	bool has_feature[FEATURE_COUNT];
	struct buffer features[FEATURE_COUNT]; /* as in the file, whether understood or not */
};

void header_free(struct header *header);

/* Takes ownership of `event`, whose IDs must be complete. */
void header_add_event(struct header *header, struct event *event);

/* Marks the feature present and returns its buffer, emptied. */
struct buffer *header_reset_feature(struct header *header, unsigned feature);
void header_drop_feature(struct header *header, unsigned feature);
void header_copy_feature(struct header *to, const struct header *from, unsigned feature);

/* A feature that is one string, or "". */
const char *header_text(const struct header *header, enum feature feature);

/* Gives the events the names that the features hold. */
void header_name_events(struct header *header);

/* Writes the EVENT_DESC feature anew. */
void header_describe_events(struct header *header);

/* The attr size that holds every event's values. */
size_t header_attr_size(const struct header *header);

/* Whether perf would accept the GROUP_DESC feature. */
bool header_groups_are_sound(const struct header *header);

/* Moves each group of the GROUP_DESC feature up by one event. */
void header_shift_groups(struct header *header);

/* Widens the SAMPLE_TIME feature to include these times. */
void header_cover_times(struct header *header, uint64_t first, uint64_t last);

/*
 * Whether perf would read past the feature. It stops at the first that it cannot parse, and misses
 * all with a higher number. This covers those below COMPRESSED, the highest that we add.
 */
bool feature_is_sound(const struct header *header, unsigned feature);

#endif
