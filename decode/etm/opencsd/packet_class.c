#include "decode/etm/opencsd/packet_class.h"

#include <opencsd/c_api/opencsd_c_api.h>

static enum packet_class class_of_v4(const ocsd_etmv4_i_pkt *packet)
{
	switch (packet->type) {
	case ETM4_PKT_I_ASYNC:
	case ETM4_PKT_I_IGNORE:
		return CLASS_PADDING;
	case ETM4_PKT_I_NOTSYNC:
		return CLASS_UNSYNCED;
	case ETM4_PKT_I_INCOMPLETE_EOT:
		return CLASS_INCOMPLETE;
	case ETM4_PKT_I_BAD_SEQUENCE:
	case ETM4_PKT_I_BAD_TRACEMODE:
	case ETM4_PKT_I_RESERVED_CFG:
	case ETM4_PKT_I_RESERVED:
		return CLASS_BAD;
	default:
		return CLASS_ORDINARY;
	}
}

static enum packet_class class_of_v3(const ocsd_etmv3_pkt *packet)
{
	switch (packet->type) {
	case ETM3_PKT_A_SYNC:
	case ETM3_PKT_IGNORE:
		return CLASS_PADDING;
	case ETM3_PKT_NOTSYNC:
		return CLASS_UNSYNCED;
	case ETM3_PKT_INCOMPLETE_EOT:
		return CLASS_INCOMPLETE;
	case ETM3_PKT_BAD_SEQUENCE:
	case ETM3_PKT_BAD_TRACEMODE:
	case ETM3_PKT_RESERVED:
		return CLASS_BAD;
	default:
		return CLASS_ORDINARY;
	}
}

static enum packet_class class_of_ptm(const ocsd_ptm_pkt *packet)
{
	switch (packet->type) {
	case PTM_PKT_A_SYNC:
	case PTM_PKT_IGNORE:
		return CLASS_PADDING;
	case PTM_PKT_NOTSYNC:
		return CLASS_UNSYNCED;
	case PTM_PKT_INCOMPLETE_EOT:
		return CLASS_INCOMPLETE;
	case PTM_PKT_BAD_SEQUENCE:
	case PTM_PKT_RESERVED:
		return CLASS_BAD;
	default:
		return CLASS_ORDINARY;
	}
}

enum packet_class packet_class_of(const struct etm_config *unit, const void *parsed)
{
	if (etm_has_v4_packets(unit))
		return class_of_v4(parsed);
	return unit->protocol == PROTOCOL_PTM ? class_of_ptm(parsed) : class_of_v3(parsed);
}
