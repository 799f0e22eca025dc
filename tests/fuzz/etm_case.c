#include "tests/fuzz/etm_case.h"

#include <inttypes.h>

#include "decode/etm/dump.h"
#include "decode/etm/flow/mark_reader.h"
#include "inject/input/aux_info.h"
#include "tests/rig/random.h"

enum {
	PAGE_BYTES = 4096,
	LOOKAHEAD = 64,
	PADDING = 64,
};

static bool read_config(struct cursor *input, struct etm_config *config)
{
	const uint8_t *count = take_bytes(input, 1);
	uint64_t *words = fuzz_take_words(input, count ? *count : 0);
	struct etm_metadata metadata;
	bool sound = !etm_metadata_parse(words, count ? *count : 0, &metadata);

	if (sound)
		*config = metadata.units[0];
	free(metadata.units);
	free(words);
	return sound;
}

static void read_mappings(struct cursor *input, struct etm_case *etm)
{
	const uint8_t *count = take_bytes(input, 1);

	while (count && etm->mapping_count < *count % (CASE_MAX_MAPPINGS + 1U)) {
		uint64_t start = take64(input);
		uint64_t size = min64(take16(input), UINT64_MAX - start);
		const uint8_t *code = take_bytes(input, size);

		if (!code)
			return;
		etm->mappings[etm->mapping_count++] =
			(struct case_mapping){ start, size, fuzz_copy(code, size) };
	}
}

bool etm_case_read(struct etm_case *etm, const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size, false);
	const uint8_t *flags = take_bytes(&input, 1);

	*etm = (struct etm_case){ .flags = flags ? *flags : 0,
				  .series = take32(&input),
				  .store = block_store_new() };
	if (!read_config(&input, &etm->config))
		return false;
	read_mappings(&input, etm);
	etm->trace = input.at;
	etm->trace_size = input.left;
	return input.left;
}

void etm_case_free(struct etm_case *etm)
{
	block_store_release(etm->store);
	for (size_t i = 0; i < etm->mapping_count; i++)
		free(etm->mappings[i].code);
}

/* Most of an input is code, but the trace and the registers matter more. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	enum {
		HEAD_SIZE = 128
	};
	struct etm_case etm;
	size_t kept = etm_case_read(&etm, data, size) && seed % 4 ? size - etm.trace_size : 0;

	etm_case_free(&etm);
	if (seed % 8 == 0 && size > HEAD_SIZE) {
		LLVMFuzzerMutate(data, HEAD_SIZE, HEAD_SIZE);
		return size;
	}
	return kept + LLVMFuzzerMutate(data + kept, size - kept, max_size - kept);
}

/* Keeps the side of `boundary` that `address` is on. */
static void narrow(struct code_region *region, uint64_t address, uint64_t boundary)
{
	uint64_t offset = boundary - region->start;

	if (offset >= region->size)
		return;
	region->size = (uint32_t)(boundary > address ? offset : region->size - offset);
	region->start = boundary > address ? region->start : boundary;
}

static void use_mapping(struct code_region *region, uint64_t address,
			const struct case_mapping *mapping, uint64_t start)
{
	if (region->code)
		return;
	narrow(region, address, start);
	narrow(region, address, start + mapping->size);
	if (address - start < mapping->size) {
		region->code = mapping->code + (region->start - start);
		region->site = mapping;
	}
}

/* Regions end at every page, so that blocks often do too. Odd threads lack the first mapping. */
static void find_code(void *owner, struct region_cache *regions, uint64_t address,
		      struct code_region *region)
{
	const struct etm_case *etm = owner;
	uint64_t page = address / PAGE_BYTES;

	*region = (struct code_region){ .start = page * PAGE_BYTES,
					.size = PAGE_BYTES,
					.transient = etm->flags & CASE_TRANSIENT };
	if (region->transient)
		region_cache_timestamp(regions);
	for (size_t i = regions->position->context.thread % 2; i < etm->mapping_count; i++)
		use_mapping(region, address, &etm->mappings[i], etm->mappings[i].start);
	if (etm->flags & CASE_ECHO && etm->mapping_count && page % 8 != 5)
		use_mapping(region, address, &etm->mappings[0], page * PAGE_BYTES);
	REQUIRE(address - region->start < region->size);
}

struct etm_piece etm_case_piece(struct etm_case *etm)
{
	return (struct etm_piece){
		.config = &etm->config,
		.options = { .check_code = etm->flags & CASE_CHECK_CODE,
			     .timestamps = etm->flags & CASE_TIMESTAMPS,
			     .cycles = etm->flags & CASE_CYCLES,
			     .opencsd = etm->flags & CASE_OPENCSD },
		.bytes = etm->trace,
		.size = etm->trace_size,
		.first = true,
		.last = true,
		.find = find_code,
		.owner = etm,
	};
}

/* A block, or a mark. */
struct story_event {
	uint64_t value, site;
	uint32_t amount; /* instructions or cycles */
	uint8_t is_mark, type, detail, executed;
};

static void add_event(struct story *story, struct story_event event)
{
	/* OpenCSD may learn that a branch was an exception return after its piece is gone. */
	if (story->by_opencsd && !event.is_mark && kind_is_indirect(event.type)) {
		event.type = KIND_INDIRECT_JUMP;
		event.executed = true;
	}
	put_bytes(&story->events, &event, sizeof(event));
}

static uint64_t add_edge(struct story *story, const struct flow *flow, size_t index,
			 const struct mark *region)
{
	edge_id edge = flow->edges[index];
	const struct block *block;

	REQUIRE(region && edge_block(edge) != NO_BLOCK &&
		(edge & ID_OFFSET_MASK) / sizeof(struct links) < flow->store->count);
	block = block_at(flow->store, edge);
	REQUIRE(block->count && block->kind < KIND_COUNT);
	add_event(story, (struct story_event){ .value = region->value + block->offset,
					       .site = (uintptr_t)region->site,
					       .amount = block->count,
					       .type = block->kind,
					       .detail = block->flags,
					       .executed = edge_executed(edge) });
	story->last = (struct mark){ 0 };
	return block->count;
}

/* How often a run of such gaps is marked depends on the pieces. The summary counts it once. */
static bool repeats_gap(const struct mark *last, const struct mark *mark)
{
	return mark->type == MARK_GAP && mark->detail >= GAP_BAD_TRACE && last->type == MARK_GAP &&
	       last->detail == mark->detail && last->site == mark->site;
}

static void add_mark(struct story *story, const struct mark *mark)
{
	if (mark->type == MARK_REGION || repeats_gap(&story->last, mark))
		return;
	add_event(story, (struct story_event){ .value = mark->value,
					       .site = (uintptr_t)mark->site,
					       .amount = mark->cycles,
					       .is_mark = true,
					       .type = mark->type,
					       .detail = mark->detail });
	story->last = *mark;
}

static void add_flow(struct story *story, const struct flow *flow)
{
	const struct mark *region = NULL;
	uint64_t instructions = 0;
	size_t edge = 0;

	for (size_t i = 0; i < flow->mark_count; i++) {
		const struct mark *mark = &flow->marks[i];

		REQUIRE(edge <= mark->edge && mark->edge <= flow->edge_count);
		while (edge < mark->edge)
			instructions += add_edge(story, flow, edge++, region);
		REQUIRE(mark->instructions == instructions);
		region = mark->type == MARK_REGION ? mark : region;
		add_mark(story, mark);
	}
	while (edge < flow->edge_count)
		instructions += add_edge(story, flow, edge++, region);
	REQUIRE(flow->instructions == instructions);
}

static void add_losses(struct story *story, const struct flow *flow)
{
	for (size_t i = 0; i < flow->losses.count; i++) {
		const struct loss *loss = &flow->losses.items[i];

		REQUIRE(loss->cause != LOSS_NONE && loss->bytes);
		story->lost_bytes[loss->cause] += loss->bytes;
		story->lost_by_site += loss->bytes * (uintptr_t)loss->site;
	}
}

static void print_from(const char *name, const struct buffer *events, size_t first)
{
	const struct story_event *event = (const void *)events->bytes;

	for (size_t i = first; i < first + 5 && i < events->size / sizeof(*event); i++)
		fprintf(stderr, "%s %zu: %s 0x%" PRIx64 " amount %u type %u detail %u E %u\n", name,
			i, event[i].is_mark ? "mark" : "block", event[i].value, event[i].amount,
			event[i].type, event[i].detail, event[i].executed);
}

static void print_difference(const struct buffer *expected, const struct buffer *actual)
{
	size_t same = 0;

	while (same < min64(expected->size, actual->size) &&
	       expected->bytes[same] == actual->bytes[same])
		same++;
	same /= sizeof(struct story_event);
	print_from("whole", expected, same - min64(same, 2));
	print_from("cut", actual, same - min64(same, 2));
}

void story_require_same(const struct story *expected, struct story *actual)
{
	bool same_flow =
		fuzz_same_bytes(buffer_cursor(&expected->events), buffer_cursor(&actual->events));

	if (!same_flow)
		print_difference(&expected->events, &actual->events);
	REQUIRE(same_flow);
	REQUIRE(expected->unsynced_bytes == actual->unsynced_bytes);
	REQUIRE(memcmp(expected->lost_bytes, actual->lost_bytes, sizeof(actual->lost_bytes)) == 0);
	REQUIRE(expected->lost_by_site == actual->lost_by_site);
	buffer_free(&actual->events);
}

static size_t next_piece_size(struct cursor left, enum cutting cutting, uint64_t *series)
{
	size_t size = 1 + random_below(series, random_below(series, 4) ? 400 : 6);
	const uint8_t *sync;

	if (cutting == CUT_NOWHERE || size >= left.left)
		return left.left;
	if (cutting == CUT_ANYWHERE)
		return size;
	sync = packet_find_sync(left.at + size, left.left - size);
	return sync ? (size_t)(sync - left.at) : left.left;
}

static void dump_work(struct etm_dump *dump, const struct etm_work *work)
{
	etm_dump_packets(dump, &work->piece, fuzz_nowhere());
	etm_dump_flow(dump, 0, &work->flows[0], fuzz_nowhere());
	etm_dump_flow(dump, 0, &work->flows[1], fuzz_nowhere());
}

/* A timestamp may come in a later flow than its marker, so the story is that of all flows joined.
 */
static void join_flow(struct flow *joined, struct flow *flow)
{
	struct story checked = { 0 };

	flow_write_lazy_marks(flow);
	add_flow(&checked, flow);
	buffer_free(&checked.events);
	flow_append(joined, flow, (struct flow_point){ 0 }, flow_end(flow));
}

static void decode_piece(struct etm_work *work, struct etm_source *source, struct flow *joined,
			 struct story *story)
{
	etm_decode_ahead(work);
	etm_decode_in_turn(work, source);
	join_flow(joined, &work->flows[0]);
	join_flow(joined, &work->flows[1]);
	/* OpenCSD reports the bytes that it skips in lumps, and not always the last. */
	if (story->by_opencsd)
		return;
	story->unsynced_bytes += work->counts.unsynced_bytes;
	add_losses(story, &work->flows[0]);
	add_losses(story, &work->flows[1]);
}

struct story etm_case_decode(struct etm_case *etm, enum cutting cutting)
{
	static const enum etm_variant variants[] = { [CUT_NOWHERE] = VARIANT_NONE,
						     [CUT_AT_SYNCS] = VARIANT_FASTEST,
						     [CUT_ANYWHERE] = VARIANT_PORTABLE };
	struct cursor left = cursor_over(etm->trace, etm->trace_size, false);
	struct etm_work work = { .piece = etm_case_piece(etm),
				 .flows = { { .store = etm->store }, { .store = etm->store } } };
	struct etm_piece *piece = &work.piece;
	struct etm_source source = { 0 };
	struct flow joined = { .store = etm->store };
	struct etm_dump dump = { 0 };
	struct story story = { .by_opencsd = piece->options.opencsd || etm->config.needs_opencsd };
	uint64_t series = etm->series;

	piece->options.variant = variants[cutting];
	for (; left.left; take_bytes(&left, piece->size), piece->first = false) {
		uint8_t *copy;

		piece->size = next_piece_size(left, cutting, &series);
		piece->lookahead = min64(left.left - piece->size, LOOKAHEAD);
		piece->last = piece->size == left.left;
		piece->padding = piece->size % 4 ? PADDING : 0;
		piece->bytes = copy = xzalloc(piece->size + piece->lookahead + piece->padding);
		memcpy(copy, left.at, piece->size + piece->lookahead);
		decode_piece(&work, &source, &joined, &story);
		if (etm->flags & CASE_DUMP && cutting == CUT_ANYWHERE)
			dump_work(&dump, &work);
		free(copy);
	}
	add_flow(&story, &joined);
	flow_free(&joined);
	etm_source_free(&source);
	etm_work_free(&work);
	return story;
}
