#include "decode/etm/opencsd/opencsd.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "decode/etm/opencsd/decode_tree.h"
#include "decode/etm/opencsd/elements.h"
#include "decode/etm/opencsd/packet_class.h"

enum {
	EXCEPTION_HEADER = 0x06,
	EXCEPTION_SIZE = 3,
	SAME_CONTEXT_PACKET = 0x80,
};

struct opencsd {
	dcd_tree_handle_t tree;
	struct translator translator;
	struct trace_position position;
	struct packet_history history;
	struct etm_counts *counts;

	uint64_t fed;	      /* bytes given to the library */
	const uint8_t *bytes; /* those being given, if they lie in the piece */
	uint64_t bytes_index;
	struct cursor feeding; /* the last of the bytes that `fed` counts, while they are given */
	uint64_t first_index;  /* of the packets that the native decoder has not covered */
	uint64_t flush_index;  /* of an atom of our own, or 0 */
	uint64_t pause_index;  /* of a trace-on that has not come out yet, or 0 */
	uint64_t parsed_to;
	size_t unsettled;	/* the size of the last packet, until its elements have come */
	uint64_t zeros_from;	/* all bytes from this index on are 0 */
	uint64_t fresh_address; /* from an address packet with no instruction since, or 0 */
	bool in_exception;
	bool mid_packet;
	bool is_too_deep; /* a trace info has claimed more speculation than the unit can do */
	/* For a unit that speculates. */
	bool in_q;	  /* a Q element has yet to get its address */
	bool got_address; /* a Q or an exception just has */
	bool is_synced;
	bool in_spacer;
};

/* The library counts bytes in 32 bits. It reports only recent ones. */
static uint64_t widen(const struct opencsd *decoder, ocsd_trc_index_t index)
{
	return decoder->fed - (uint32_t)((uint32_t)decoder->fed - (uint32_t)index);
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t narrow_index,
				       const uint8_t id, const ocsd_generic_trace_elem *element)
{
	struct opencsd *decoder = (struct opencsd *)context;
	uint64_t index = widen(decoder, narrow_index);
	bool is_ours = index >= decoder->first_index &&
		       (!decoder->flush_index || index < decoder->flush_index);

	(void)id;
	/* An overflow discards a trace-on that no atom has committed. */
	if (decoder->pause_index && index >= decoder->pause_index) {
		if (is_ours && element->elem_type != OCSD_GEN_TRC_ELEM_TRACE_ON &&
		    index > decoder->pause_index && decoder->pause_index >= decoder->first_index)
			translate_gap(&decoder->translator, decoder->pause_index, GAP_TRACE_ON);
		decoder->pause_index = 0;
	}
	/* Lost sync is reported with the packet after the cause. */
	if (is_ours || element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT ||
	    (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC && index >= decoder->first_index))
		translate_element(&decoder->translator, index, element);
	return OCSD_RESP_CONT;
}

static uint32_t on_read(const void *context, const ocsd_vaddr_t address,
			const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *buffer)
{
	(void)space;
	return translator_read(&((struct opencsd *)context)->translator, address, wanted, buffer);
}

static void watch_packet(struct opencsd *decoder, uint64_t index, const struct packet *packet)
{
	struct translator *translator = &decoder->translator;

	switch (packet->kind) {
	case PACKET_ATOMS:
		/* Without speculation their range comes at once, and ends the loss again. */
		if (!translator->regions.config->idr8)
			loss_lack_address(&decoder->position.loss);
		decoder->fresh_address = 0;
		break;
	case PACKET_EXCEPTION:
		translator->exception_index = index;
		decoder->in_exception = true;
		break;
	case PACKET_ADDRESS:
	case PACKET_SOURCE_ADDRESS:
	case PACKET_Q:
		if (!decoder->in_exception)
			translator->address_index = index;
		decoder->fresh_address =
			decoder->in_exception || packet->kind != PACKET_ADDRESS ? 0 : packet->value;
		decoder->in_exception = false;
		break;
	case PACKET_TIMESTAMP:
		if (packet->value && translator->options.timestamps)
			decoder->position.timestamp = packet->value;
		region_cache_time_passes(&translator->regions);
		break;
	case PACKET_TRACE_ON:
		if (!decoder->pause_index) {
			translator->paused_at = decoder->fresh_address;
			decoder->pause_index = index;
		}
		decoder->fresh_address = 0;
		region_cache_time_passes(&translator->regions);
		break;
	default:
		break;
	}
}

static bool is_q_header(uint8_t byte)
{
	return byte >= 0xa0 && byte <= 0xaf;
}

static bool is_plain_address_header(uint8_t byte)
{
	return byte >= 0x90 && byte <= 0x9e;
}

static void watch_address(struct opencsd *decoder, const ocsd_etmv4_i_pkt *packet, uint8_t header)
{
	bool has_address =
		packet->type == ETM4_PKT_I_Q
			? packet->Q_pkt.addr_present
			: is_plain_address_header(header) || (header >= 0x82 && header <= 0x86);

	decoder->got_address = (decoder->in_q || decoder->in_exception) && has_address;
	decoder->in_q &= !has_address;
}

static void settle_packet(struct opencsd *decoder)
{
	if (decoder->unsettled)
		loss_count_packets(&decoder->position.loss, decoder->translator.regions.flow,
				   decoder->unsettled);
	decoder->unsettled = 0;
}

static void count_packet(struct opencsd *decoder, enum packet_class class, const uint8_t *bytes,
			 size_t size)
{
	static const enum loss_cause causes[] = { [CLASS_UNSYNCED] = LOSS_UNSYNCED,
						  [CLASS_INCOMPLETE] = LOSS_TRUNCATED,
						  [CLASS_BAD] = LOSS_BAD_TRACE };
	struct loss_state *loss = &decoder->position.loss;

	settle_packet(decoder);
	if (causes[class]) {
		loss_count_skipped(loss, decoder->translator.regions.flow, causes[class], bytes,
				   size);
		return;
	}
	loss->filler = 0;
	decoder->unsettled = class == CLASS_ORDINARY ? size : 0;
}

/* Looking for PTM's sync point, the library points past its input. So our own bytes are read. */
static void count_unsynced(struct opencsd *decoder, uint64_t index, size_t size)
{
	uint64_t first = max64(index, decoder->fed - decoder->feeding.left);
	uint64_t end = min64(index + size, decoder->fed);

	if (first < end)
		count_packet(decoder, CLASS_UNSYNCED,
			     decoder->feeding.at + decoder->feeding.left - (decoder->fed - first),
			     end - first);
}

/* Elements come only when a later packet commits them, so some things must be seen earlier. */
static void on_packet(const void *context, const ocsd_datapath_op_t operation,
		      const ocsd_trc_index_t narrow_index, const void *parsed, const uint32_t size,
		      const uint8_t *bytes)
{
	struct opencsd *decoder = (struct opencsd *)context;
	struct region_cache *regions = &decoder->translator.regions;
	uint64_t index = widen(decoder, narrow_index);
	const ocsd_etmv4_i_pkt *theirs = parsed;
	struct packet packet;

	if (operation != OCSD_OP_DATA || !size || decoder->in_spacer)
		return;
	if (index + size > decoder->first_index && index != decoder->flush_index) {
		enum packet_class class = packet_class_of(regions->config, parsed);

		if (class == CLASS_UNSYNCED && regions->config->protocol == PROTOCOL_PTM)
			count_unsynced(decoder, index, size);
		else
			count_packet(decoder, class, bytes, size);
	}
	if (!etm_has_v4_packets(regions->config))
		return;
	if (theirs->type == ETM4_PKT_I_NOTSYNC) {
		if (decoder->counts)
			decoder->counts->unsynced_bytes += size;
		return;
	}
	if (theirs->type == ETM4_PKT_I_INCOMPLETE_EOT) {
		decoder->mid_packet = bytes[0];
		return;
	}
	decoder->parsed_to = index + size;
	decoder->is_synced = true;
	watch_address(decoder, theirs, bytes[0]);
	decoder->is_too_deep |= theirs->type == ETM4_PKT_I_TRACE_INFO &&
				theirs->curr_spec_depth > regions->config->idr8;
	if (decoder->bytes && index + size >= decoder->bytes_index)
		regions->ahead = decoder->bytes + (index + size - decoder->bytes_index);
	/* Its element may come only in the next piece, when the branch is out of reach. */
	if (theirs->type == ETM4_PKT_I_EXCEPT_RTN && !regions->config->idr8 &&
	    index >= decoder->first_index)
		translate_exception_return(regions->flow);
	if (packet_parse(regions->config, &decoder->history, bytes, size, &packet))
		watch_packet(decoder, index, &packet);
}

struct opencsd *opencsd_open(const struct etm_config *config)
{
	struct opencsd *decoder = xcalloc(1, sizeof(*decoder));
	const struct tree_callbacks callbacks = { on_element, on_read, on_packet, decoder };

	decoder->fed = 1; /* so that index 0 can mean none */
	decoder->position.context.level = etm_has_v4_packets(config) ? 0 : LEVEL_UNKNOWN;
	decoder->tree = decode_tree_new(config, &callbacks);
	if (decoder->tree)
		return decoder;
	free(decoder);
	return NULL;
}

void opencsd_close(struct opencsd *decoder)
{
	if (decoder)
		decode_tree_free(decoder->tree);
	free(decoder);
}

static void attach(struct opencsd *decoder, const struct etm_piece *piece, struct flow *flow)
{
	decoder->translator.options = piece->options;
	decoder->translator.regions = (struct region_cache){
		.skips_lost_time = piece->options.skips_lost_time,
		.find = piece->find,
		.owner = piece->owner,
		.config = piece->config,
		.flow = flow,
		.position = &decoder->position,
		.history = &decoder->history,
		.end = piece->bytes + piece->size + piece->lookahead,
	};
	decoder->bytes = NULL;
	decoder->counts = NULL;
}

static bool is_speculation_header(uint8_t byte)
{
	return byte >= 0x2d && byte <= 0x3f;
}

static bool speculates(const struct opencsd *decoder)
{
	const struct etm_config *config = decoder->translator.regions.config;

	return config->idr8 && etm_has_v4_packets(config);
}

/* Gives the library an element that says nothing. */
static void put_spacer(struct opencsd *decoder, uint64_t index)
{
	static const uint8_t spacer = SAME_CONTEXT_PACKET;
	uint32_t used;

	decoder->in_spacer = true;
	ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA, (ocsd_trc_index_t)index, 1, &spacer,
			     &used);
	decoder->in_spacer = false;
}

/*
 * OpenCSD 1.3.3 runs off its list of uncommitted elements. A mispredict removes the addresses since
 * the last atom, and may skip the element before each. Committing a Q or an exception reads up to
 * two more, although a mispredict may have removed its address. Spacers are there in all cases.
 */
static void start_speculative_packet(struct opencsd *decoder, uint64_t index, uint8_t header)
{
	if (decoder->got_address) {
		put_spacer(decoder, index);
		put_spacer(decoder, index);
	}
	if (is_plain_address_header(header) && !decoder->in_exception && !decoder->in_q)
		put_spacer(decoder, index);
	decoder->in_q |= is_q_header(header);
}

/*
 * OpenCSD 1.3.3 also crashes on a mispredict from a unit that does not speculate, and on a commit
 * between an exception or a Q and its address. Cycle counts can carry commits, and too deep a
 * speculation forces one.
 */
static bool is_unsafe_header(const struct opencsd *decoder, uint8_t byte)
{
	bool awaits_address = decoder->in_exception || decoder->in_q;

	if (byte == EXCEPTION_HEADER)
		return decoder->is_too_deep || decoder->in_q;
	if (is_q_header(byte))
		return speculates(decoder) && (awaits_address || decoder->is_too_deep);
	if (is_speculation_header(byte))
		return awaits_address || !decoder->translator.regions.config->idr8;
	return awaits_address && byte >= 0x0c && byte <= 0x1f;
}

static bool needs_a_look(const struct opencsd *decoder, uint8_t byte)
{
	return is_speculation_header(byte) || byte == EXCEPTION_HEADER ||
	       ((is_plain_address_header(byte) || is_q_header(byte)) && speculates(decoder));
}

/* How many bytes the library may have before we look again; 0 for a bad packet. */
static size_t safe_length(const struct opencsd *decoder, uint64_t index, const uint8_t *bytes,
			  size_t size)
{
	size_t length = 1;

	if (!etm_has_v4_packets(decoder->translator.regions.config))
		return size;
	if (index == decoder->parsed_to && is_unsafe_header(decoder, bytes[0]))
		return 0;
	if (decoder->in_exception || decoder->in_q || bytes[0] == EXCEPTION_HEADER ||
	    (is_q_header(bytes[0]) && speculates(decoder)) ||
	    (index > decoder->parsed_to && index - decoder->parsed_to < EXCEPTION_SIZE))
		return 1;
	while (length < size && !needs_a_look(decoder, bytes[length]))
		length++;
	return length;
}

static void feed(struct opencsd *decoder, const uint8_t *bytes, size_t size)
{
	uint64_t index = decoder->fed;
	size_t last = size;

	while (last && !bytes[last - 1])
		last--;
	if (last)
		decoder->zeros_from = index + last;
	decoder->fed += size;
	decoder->feeding = cursor_over(bytes, size, false);
	while (size) {
		uint32_t length = (uint32_t)safe_length(decoder, index, bytes, size), used = 0;
		ocsd_datapath_resp_t response = OCSD_RESP_FATAL_INVALID_DATA;

		if (length && index == decoder->parsed_to && decoder->is_synced &&
		    speculates(decoder))
			start_speculative_packet(decoder, index, bytes[0]);
		if (length)
			response =
				ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA,
						     (ocsd_trc_index_t)index, length, bytes, &used);
		settle_packet(decoder);
		if (!length && index >= decoder->first_index)
			count_packet(decoder, CLASS_BAD, bytes, 1);
		if (OCSD_DATA_RESP_IS_FATAL(response) || !used) {
			if (index >= decoder->first_index)
				translate_gap(&decoder->translator, index + used, GAP_BAD_TRACE);
			ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
			decoder->in_exception = decoder->is_too_deep = false;
			decoder->in_q = decoder->got_address = decoder->is_synced = false;
			used += !used;
		}
		bytes += used;
		index += used;
		size -= used;
	}
	decoder->feeding.left = 0;
}

void opencsd_catch_up(struct opencsd *decoder, const struct etm_piece *piece, const uint8_t *bytes,
		      size_t size, const struct trace_position *position, struct flow *flow)
{
	attach(decoder, piece, flow);
	decoder->position = *position;
	decoder->first_index = UINT64_MAX;
	feed(decoder, bytes, size);
	decoder->first_index =
		decoder->in_exception ? decoder->translator.exception_index : decoder->fed;
	decoder->position = *position;
}

void opencsd_decode(struct opencsd *decoder, const struct etm_piece *piece, const uint8_t *bytes,
		    size_t size, struct flow *flow, struct etm_counts *counts)
{
	attach(decoder, piece, flow);
	if ((uintptr_t)bytes - (uintptr_t)piece->bytes < piece->size) {
		decoder->bytes = bytes;
		decoder->bytes_index = decoder->fed;
	}
	decoder->counts = counts;
	counts->opencsd_bytes += size;
	feed(decoder, bytes, size);
}

/* Padding at the end of a buffer looks like the start of a sync packet. */
static void close_padding(struct opencsd *decoder)
{
	uint64_t pending = decoder->fed - decoder->parsed_to;

	if (pending && pending < ASYNC_SIZE && decoder->zeros_from <= decoder->parsed_to)
		feed(decoder, async_packet + pending, ASYNC_SIZE - pending);
}

void opencsd_finish(struct opencsd *decoder, const struct etm_piece *piece, struct flow *flow,
		    bool ends_fragment)
{
	static const uint8_t atom = 0xf6;
	uint64_t last_address = decoder->fresh_address;

	attach(decoder, piece, flow);
	if (!piece->config->needs_opencsd)
		close_padding(decoder);
	/* Without speculation, one more atom commits all that came before it. */
	if (!piece->config->needs_opencsd && decoder->parsed_to == decoder->fed &&
	    !decoder->in_exception) {
		decoder->flush_index = decoder->fed;
		feed(decoder, &atom, 1);
	}
	ocsd_dt_process_data(decoder->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	settle_packet(decoder);
	decoder->translator.paused_at = last_address;
	if (ends_fragment)
		translate_gap(&decoder->translator, decoder->fed,
			      decoder->mid_packet || decoder->in_exception ? GAP_TRUNCATED
									   : GAP_TRACE_ON);
}

struct trace_position *opencsd_position(struct opencsd *decoder)
{
	return &decoder->position;
}

/* Without speculation, the library holds back nothing from before the last range. */
bool opencsd_outline(const struct opencsd *decoder, struct opencsd_outline *outline)
{
	const struct translator *translator = &decoder->translator;

	*outline = (struct opencsd_outline){
		.history = decoder->history,
		.context = decoder->position.context,
		.loss = decoder->position.loss,
		.last_end = translator->last_end,
		.expected = translator->expected,
		.since_range = decoder->fed - translator->settled_index,
		.unparsed = decoder->fed - decoder->parsed_to,
	};
	return translator->settled_index && !translator->lost && !translator->paused_at &&
	       !decoder->pause_index && !decoder->in_exception && !decoder->is_too_deep &&
	       outline->context.known;
}

bool opencsd_matches(const struct opencsd *decoder, const struct opencsd_outline *guess)
{
	struct opencsd_outline actual;

	return opencsd_outline(decoder, &actual) &&
	       packet_history_equal(&actual.history, &guess->history) &&
	       etm_context_equal(&actual.context, &guess->context) &&
	       loss_state_equal(&actual.loss, &guess->loss) && actual.last_end == guess->last_end &&
	       actual.expected == guess->expected && actual.since_range == guess->since_range &&
	       actual.unparsed == guess->unparsed;
}
