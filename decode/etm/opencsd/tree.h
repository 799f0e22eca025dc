/* Makes and destroys OpenCSD's decode trees. Each tree is for one thread at a time. */
#ifndef DECODE_ETM_OPENCSD_TREE_H
#define DECODE_ETM_OPENCSD_TREE_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "decode/etm/packet/config.h"

struct tree_callbacks {
	FnTraceElemIn on_element;
	Fn_MemAcc_CB on_read;
	FnDefPktDataMon on_packet; /* for ETMv4 and ETE only */
	void *context;
};

/* C_API_INVALID_TREE_HANDLE if the library rejects the configuration. */
dcd_tree_handle_t opencsd_tree_new(const struct etm_config *unit,
				   const struct tree_callbacks *callbacks);
void opencsd_tree_free(dcd_tree_handle_t tree);

#endif
