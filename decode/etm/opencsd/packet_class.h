/* What a packet that OpenCSD has parsed means for the count of lost bytes, in any protocol. */
#ifndef DECODE_ETM_OPENCSD_PACKET_CLASS_H
#define DECODE_ETM_OPENCSD_PACKET_CLASS_H

#include "decode/etm/packet/config.h"

enum packet_class {
	CLASS_ORDINARY,
	CLASS_PADDING, /* sync packets too, which padding runs into */
	CLASS_UNSYNCED,
	CLASS_INCOMPLETE,
	CLASS_BAD,
};

/* `parsed` is what the library gives its packet monitor. */
enum packet_class packet_class_of(const struct etm_config *unit, const void *parsed);

#endif
