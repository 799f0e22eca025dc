/* Makes OpenCSD's decode tree for the trace of one unit. Any thread may do so. */
#ifndef DECODE_ETM_OPENCSD_DECODE_TREE_H
#define DECODE_ETM_OPENCSD_DECODE_TREE_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "decode/etm/packet/config.h"

struct tree_callbacks {
	FnTraceElemIn on_element;
	Fn_MemAcc_CB on_read;
	FnDefPktDataMon on_packet;
	const void *context;
};

/* Returns NULL if the library refuses the unit. */
dcd_tree_handle_t decode_tree_new(const struct etm_config *unit,
				  const struct tree_callbacks *callbacks);
void decode_tree_free(dcd_tree_handle_t tree);

#endif
