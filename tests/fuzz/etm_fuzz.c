/*
 * The native decoder, over an input as in etm_case.h. Neither the way the trace is cut into pieces,
 * nor decoding ahead, nor the fast path, nor what the block cache holds may change the flow.
 */
#include <opencsd/c_api/opencsd_c_api.h>

#include "tests/fuzz/etm_case.h"

/* Decoding ahead from a false sync point may ask for OpenCSD. Here it rejects every unit. */
dcd_tree_handle_t ocsd_create_dcd_tree(const ocsd_dcd_tree_src_t src_type,
				       const uint32_t deformatterCfgFlags)
{
	(void)src_type;
	(void)deformatterCfgFlags;
	return C_API_INVALID_TREE_HANDLE;
}

/* Ends the trace where it would go to OpenCSD, which has a target of its own. */
static void keep_native_part(struct etm_case *etm)
{
	struct etm_piece piece = etm_case_piece(etm);
	struct flow flow = { .store = etm->store };
	struct native_state state = { 0 };
	struct etm_counts counts = { 0 };

	etm->trace_size = native_decode(&state, &piece, 0, piece.size, &flow, &counts);
	flow_free(&flow);
	block_store_release(etm->store);
	etm->store = block_store_new();
}

static void check_cuts(struct etm_case *etm)
{
	struct story whole = etm_case_decode(etm, CUT_NOWHERE);
	struct story at_syncs = etm_case_decode(etm, CUT_AT_SYNCS);
	struct story anywhere = etm_case_decode(etm, CUT_ANYWHERE);

	story_require_same(&whole, &at_syncs);
	story_require_same(&whole, &anywhere);
	buffer_free(&whole.events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct etm_case etm;

	if (etm_case_read(&etm, data, size) && !etm.config.needs_opencsd) {
		etm.flags &= ~(unsigned)CASE_OPENCSD;
		packet_first_timestamp(&etm.config, etm.trace, etm.trace_size);
		keep_native_part(&etm);
		check_cuts(&etm);
	}
	etm_case_free(&etm);
	return 0;
}
