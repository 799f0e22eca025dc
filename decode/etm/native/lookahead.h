/* The atoms that a decoder has yet to follow, up to the next address. */
#ifndef DECODE_ETM_NATIVE_LOOKAHEAD_H
#define DECODE_ETM_NATIVE_LOOKAHEAD_H

#include "decode/etm/flow/region_cache.h"

/* What comes after the atoms. */
enum ending {
	ENDS_LATER,	   /* more has to be read */
	ENDS_AT_ADDRESS,   /* to which the last atom led */
	ENDS_AT_EXCEPTION, /* whose return address the code ran straight to */
	ENDS_UNSEEN,	   /* the trace stops */
};

struct lookahead {
	uint64_t atoms; /* as in struct packet */
	enum ending ending;
	uint64_t address;
	const uint8_t *packets; /* from which to read on, or NULL */
	struct packet_history history;
};

/* The atoms of `pattern`, and then those of the packets that the decoder has not come to. */
static inline struct lookahead lookahead_from(const struct region_cache *regions, uint64_t pattern)
{
	return (struct lookahead){ pattern, ENDS_LATER, 0, regions->ahead, *regions->history };
}

/* When it has no atom left and ENDS_LATER, reads on to the next atoms or else the ending. */
void lookahead_read(struct lookahead *ahead, const struct region_cache *regions);

#endif
