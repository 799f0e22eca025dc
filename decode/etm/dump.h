/* Prints what an ETM decoder sees, a line for each packet or element. */
#ifndef DECODE_ETM_DUMP_H
#define DECODE_ETM_DUMP_H

#include <stdio.h>

#include "decode/etm/flow/piece.h"

/* What lasts from piece to piece. All zeros at the start of a fragment. */
struct etm_dump {
	bool synced;
	struct packet_history history;
	uint64_t offset; /* of the piece in the source's trace */
	size_t overlap;	 /* bytes of the piece that were printed with the one before */

	uint64_t base;
	uint64_t range_start, range_count; /* of blocks that continue */
	uint64_t range_end;
};

void etm_dump_packets(struct etm_dump *dump, const struct etm_piece *piece, FILE *out);
void etm_dump_flow(struct etm_dump *dump, uint32_t cpu, const struct flow *flow, FILE *out);

#endif
