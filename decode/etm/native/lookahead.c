#include "decode/etm/native/lookahead.h"

enum {
	/* Each site would read all of a long run of packets that say nothing. */
	MAX_SILENT_PACKETS = 64
};

static bool is_silent(enum packet_kind kind)
{
	return kind == PACKET_TIMESTAMP || kind == PACKET_TIMESTAMP_MARKER ||
	       kind == PACKET_CYCLES || kind == PACKET_NO_FLOW || kind == PACKET_CONTEXT ||
	       kind == PACKET_ASYNC || kind == PACKET_TRACE_INFO;
}

/* The next packet that tells of the path, or PACKET_BAD. */
static enum packet_kind read_packet(struct lookahead *ahead, const struct region_cache *regions,
				    struct packet *packet)
{
	for (unsigned i = 0; i < MAX_SILENT_PACKETS; i++) {
		size_t size = packet_parse(regions->config, &ahead->history, ahead->packets,
					   (size_t)(regions->end - ahead->packets), packet);

		ahead->packets += size;
		if (!size || !is_silent(packet->kind))
			return size ? packet->kind : PACKET_BAD;
	}
	return PACKET_BAD;
}

void lookahead_read(struct lookahead *ahead, const struct region_cache *regions)
{
	struct packet packet;
	enum packet_kind kind = read_packet(ahead, regions, &packet);
	enum ending ending = ENDS_AT_ADDRESS;

	if (kind == PACKET_ATOMS) {
		ahead->atoms = packet.value;
		return;
	}
	if (kind == PACKET_EXCEPTION) {
		ending = packet.address_is_branch_target ? ENDS_AT_ADDRESS : ENDS_AT_EXCEPTION;
		kind = read_packet(ahead, regions, &packet);
	}
	ahead->ending = kind == PACKET_ADDRESS ? ending : ENDS_UNSEEN;
	ahead->address = packet.value;
}
