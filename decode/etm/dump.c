#include "decode/etm/dump.h"

#include <inttypes.h>

static void print_packet(const struct packet *packet, FILE *out)
{
	static const char *const names[PACKET_KIND_COUNT] = {
		"bad",	     "async",	    "trace-info", "trace-on",	      "overflow",
		"discard",   "atoms",	    "address",	  "source-address",   "context",
		"exception", "reset",	    "timestamp",  "timestamp-marker", "cycles",
		"no-flow",   "speculation", "q",	  "transaction",
	};
	enum packet_kind kind = packet->kind;

	fputs(names[kind], out);
	if (kind == PACKET_ATOMS)
		fputc(' ', out);
	for (uint64_t atoms = packet->value; kind == PACKET_ATOMS && atoms > 1; atoms >>= 1)
		fputc(atoms & 1 ? 'E' : 'N', out);
	if (kind == PACKET_ADDRESS || kind == PACKET_SOURCE_ADDRESS)
		fprintf(out, " 0x%" PRIx64 "%s", packet->value, packet->thumb ? " thumb" : "");
	if (kind == PACKET_EXCEPTION || kind == PACKET_TIMESTAMP)
		fprintf(out, " %" PRIu64, packet->value);
	if (kind == PACKET_CYCLES)
		fprintf(out, " %" PRIu32, packet->cycles);
	if (packet->has_context)
		fprintf(out, " EL%u %s", packet->context.level,
			packet->context.aarch64 ? "AArch64" : "AArch32");
	if (packet->context.has_vmid)
		fprintf(out, " vmid=%" PRIu32, packet->context.vmid);
	if (packet->context.has_context_id)
		fprintf(out, " context-id=%" PRIu32, packet->context.context_id);
	fputc('\n', out);
}

void etm_dump_packets(struct etm_dump *dump, const struct etm_piece *piece, FILE *out)
{
	size_t at = dump->overlap, visible = piece->size + piece->lookahead, used = 1;
	struct packet packet;

	while (used && at < piece->size) {
		const uint8_t *sync = dump->synced
					      ? piece->bytes + at
					      : packet_find_sync(piece->bytes + at, visible - at);

		if (!sync)
			break;
		at = (size_t)(sync - piece->bytes);
		used = packet_parse(piece->config, &dump->history, sync, visible - at, &packet);
		fprintf(out, "cpu %" PRIu32 " +0x%" PRIx64 " ", piece->config->cpu,
			dump->offset + at);
		if (used)
			print_packet(&packet, out);
		else
			fputs(*sync ? "cut\n" : "padding\n", out);
		dump->synced = used && packet.kind != PACKET_BAD;
		at += used;
	}
	dump->overlap = at > piece->size ? at - piece->size : 0;
	dump->offset += piece->size;
}

static void print_range(struct etm_dump *dump, uint32_t cpu, bool executed,
			enum instruction_kind kind, FILE *out)
{
	if (dump->range_count)
		fprintf(out,
			"cpu %" PRIu32 " range 0x%" PRIx64 "-0x%" PRIx64 " %" PRIu64 " %c %s\n",
			cpu, dump->range_start, dump->range_end, dump->range_count,
			executed ? 'E' : 'N', kind_name(kind));
	dump->range_count = 0;
}

static void dump_edge(struct etm_dump *dump, uint32_t cpu, const struct block *block, bool executed,
		      FILE *out)
{
	if (!dump->range_count)
		dump->range_start = dump->base + block->offset;
	dump->range_end = dump->base + block_end(block);
	dump->range_count += block->count;
	if (!(block->flags & BLOCK_CONTINUES))
		print_range(dump, cpu, executed, block->kind, out);
}

static void dump_mark(struct etm_dump *dump, uint32_t cpu, const struct mark *mark, FILE *out)
{
	static const char *const exceptions[EXCEPTION_TYPE_COUNT] = {
		"other",
		"call",
		"trap",
		"irq",
		"fiq",
		"system-error",
		"alignment",
		"instruction-fault",
		"data-fault",
		"debug-halt",
		"debug-instruction",
		"debug-data",
	};

	if (mark->type == MARK_REGION) {
		dump->base = mark->value;
		return;
	}
	print_range(dump, cpu, true, KIND_PLAIN, out);
	fprintf(out, "cpu %" PRIu32 " ", cpu);
	if (mark->type == MARK_GAP && mark->site)
		fprintf(out, "gap %s 0x%" PRIx64 "\n", gap_reason_name(mark->detail), mark->value);
	else if (mark->type == MARK_GAP)
		fprintf(out, "gap %s\n", gap_reason_name(mark->detail));
	else if (mark->type == MARK_EXCEPTION)
		fprintf(out, "exception %s 0x%" PRIx64 "\n", exceptions[mark->detail], mark->value);
	else if (mark->type == MARK_TIMESTAMP)
		fprintf(out, "timestamp %" PRIu64 "\n", mark->value);
	else if (mark->type == MARK_TIMESTAMP_MARKER)
		fputs("timestamp-marker\n", out);
	else
		fprintf(out, "cycles %" PRIu32 "\n", mark->cycles);
}

void etm_dump_flow(struct etm_dump *dump, uint32_t cpu, const struct flow *flow, FILE *out)
{
	size_t edge = 0;

	for (size_t i = 0; i <= flow->mark_count; i++) {
		size_t end = i < flow->mark_count ? flow->marks[i].edge : flow->edge_count;

		for (; edge < end; edge++)
			dump_edge(dump, cpu, block_at(flow->store, flow->edges[edge]),
				  edge_executed(flow->edges[edge]), out);
		if (i < flow->mark_count)
			dump_mark(dump, cpu, &flow->marks[i], out);
	}
}
