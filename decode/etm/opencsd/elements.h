/* Shows OpenCSD the code, and turns its output elements into a flow. */
#ifndef DECODE_ETM_OPENCSD_ELEMENTS_H
#define DECODE_ETM_OPENCSD_ELEMENTS_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "decode/etm/flow/piece.h"

struct translator {
	struct region_cache regions;
	struct etm_options options;
	bool is_in_a64; /* by the latest context */

	/* Packet indexes. The library walks on through bad code; we wait for the next address. */
	uint64_t address_index, lost_index, exception_index;
	bool lost;
	/* Of the latest range, or 0 if it may yet turn out to be an exception return. */
	uint64_t settled_index;

	uint64_t last_end;  /* of the latest range */
	uint64_t expected;  /* where the code says that the next range starts, or 0 */
	uint64_t paused_at; /* the address packet just before a trace-on or the end, or 0 */
};

/* Gives the library up to `wanted` bytes of code, and returns how many. */
uint32_t translator_read(struct translator *translator, uint64_t address, uint32_t wanted,
			 uint8_t *buffer);

void translate_element(struct translator *translator, uint64_t index,
		       const ocsd_generic_trace_elem *element);

void translate_gap(struct translator *translator, uint64_t index, enum gap_reason reason);

/* In AArch32 only the trace says that the last instruction returned from an exception. */
void translate_exception_return(struct flow *flow);

#endif
