#include "decode/etm/opencsd/decode_tree.h"

#include <pthread.h>

enum {
	TRACE_ID = 0x10 /* a tree has one source, so its ID is of no consequence */
};

/* Higher up, the end of a read wraps to 0, and 1.3.3 takes it for a hit in its cache. */
#define LAST_ADDRESS (UINT64_MAX - 8)

/* Told of markers, the library drops each timestamp until it has seen one. It reads them anyway. */
#define IDR0_TSMARK (1U << 23)

/*
 * The library has unguarded globals: its lists of trees, of protocols and of the sources of errors,
 * and a log of the last errors. Only making and destroying a tree touch the lists, so those take a
 * lock. Decoding writes to the log, unless that is turned off.
 */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static void turn_log_off(void)
{
	ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
}

static ocsd_err_t create_decoder(dcd_tree_handle_t tree, const struct etm_config *unit,
				 unsigned char *id)
{
	ocsd_etmv3_cfg v3 = { unit->idr1, unit->configr, unit->idr0,
			      TRACE_ID,	  ARCH_V7,	 profile_CortexA };
	ocsd_ptm_cfg ptm = { unit->idr1, unit->configr, unit->idr0,
			     TRACE_ID,	 ARCH_V7,	profile_CortexA };
	/*
	 * The C API has no packet monitor for ETE, but its ETE decoder is the ETMv4 one with the
	 * version taken from elsewhere. ARCH_AA64 only adds instructions.
	 */
	ocsd_etmv4_cfg v4 = { .reg_idr0 = unit->idr0 & ~IDR0_TSMARK,
			      .reg_idr1 = (unit->idr1 & ~0xff0U) | (uint32_t)unit->version << 4,
			      .reg_idr2 = unit->idr2,
			      .reg_idr8 = unit->idr8,
			      .reg_configr = unit->configr,
			      .reg_traceidr = TRACE_ID,
			      .arch_ver = ARCH_AA64,
			      .core_prof = profile_CortexA };
	const struct {
		const char *name;
		const void *config;
	} protocols[] = {
		[PROTOCOL_ETMV3] = { OCSD_BUILTIN_DCD_ETMV3, &v3 },
		[PROTOCOL_PTM] = { OCSD_BUILTIN_DCD_PTM, &ptm },
		[PROTOCOL_ETMV4] = { OCSD_BUILTIN_DCD_ETMV4I, &v4 },
		[PROTOCOL_ETE] = { OCSD_BUILTIN_DCD_ETMV4I, &v4 },
	};
	/* Left to recover by itself, 1.3.3 goes on with the elements that it has just freed. */
	int on_error = etm_has_v4_packets(unit) ? OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS : 0;

	return ocsd_dt_create_decoder(tree, protocols[unit->protocol].name,
				      OCSD_CREATE_FLG_FULL_DECODER | on_error,
				      protocols[unit->protocol].config, id);
}

static bool set_up(dcd_tree_handle_t tree, const struct etm_config *unit,
		   const struct tree_callbacks *callbacks)
{
	unsigned char id;

	return !create_decoder(tree, unit, &id) &&
	       !ocsd_dt_set_gen_elem_outfn(tree, callbacks->on_element, callbacks->context) &&
	       !ocsd_dt_add_callback_mem_acc(tree, 0, LAST_ADDRESS, OCSD_MEM_SPACE_ANY,
					     callbacks->on_read, callbacks->context) &&
	       !ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON,
					       (void *)callbacks->on_packet, callbacks->context);
}

dcd_tree_handle_t decode_tree_new(const struct etm_config *unit,
				  const struct tree_callbacks *callbacks)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	dcd_tree_handle_t tree;

	pthread_once(&once, turn_log_off);
	pthread_mutex_lock(&lists_lock);
	tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	if (tree && !set_up(tree, unit, callbacks)) {
		ocsd_destroy_dcd_tree(tree);
		tree = NULL;
	}
	pthread_mutex_unlock(&lists_lock);
	return tree;
}

void decode_tree_free(dcd_tree_handle_t tree)
{
	pthread_mutex_lock(&lists_lock);
	ocsd_destroy_dcd_tree(tree);
	pthread_mutex_unlock(&lists_lock);
}
