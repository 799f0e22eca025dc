/*
 * The input is four bytes that choose the cuts and what is wanted, a 16-bit count, that many words
 * of metadata, and then SPE data. However the data is cut, and whichever layouts are known, it must
 * give the same records and leave the same rest.
 */
#include "decode/spe/dump.h"
#include "inject/input/aux_info.h"
#include "tests/fuzz/fuzz.h"
#include "tests/rig/random.h"

struct decoding {
	struct known_layouts *known;
	struct spe_records records;
	bool resyncing;
	size_t rest;
};

static void read_metadata(struct cursor *input)
{
	size_t count = take16(input) % 64;
	uint64_t *words = fuzz_take_words(input, count);
	struct spe_metadata metadata;

	if (!spe_metadata_parse(words, count, &metadata))
		fuzz_touch(metadata.cpus, metadata.cpu_count * sizeof(*metadata.cpus));
	free(metadata.cpus);
	free(words);
}

static void decode_chunk(struct decoding *decoding, const uint8_t *bytes, size_t size)
{
	size_t joined = decoding->rest + size;
	uint8_t *copy = fuzz_copy(bytes - decoding->rest, joined);

	decoding->rest =
		spe_decode(decoding->known, copy, joined, &decoding->resyncing, &decoding->records);
	REQUIRE(decoding->rest <= joined && decoding->rest < SPE_RECORD_MAX_SIZE);
	free(copy);
}

static bool same_record(const struct spe_record *a, const struct spe_record *b)
{
	if (!(a->has & SPE_HAS_PC))
		return a->has == b->has;
	return a->has == b->has && a->pc == b->pc && a->target == b->target &&
	       a->previous_target == b->previous_target && a->data_address == b->data_address &&
	       a->physical_address == b->physical_address && a->timestamp == b->timestamp &&
	       a->events == b->events && a->context[0] == b->context[0] &&
	       a->context[1] == b->context[1] && a->latency == b->latency &&
	       a->source == b->source && a->operation == b->operation && a->detail == b->detail &&
	       a->level == b->level && a->target_level == b->target_level;
}

static void check_cuts(const struct decoding *whole, struct cursor data, uint64_t series)
{
	uint32_t limit = 16U << series % 8;
	struct decoding cut = { .known = whole->known };

	while (data.left) {
		size_t size = min64(1 + random_below(&series, limit), data.left);

		decode_chunk(&cut, data.at, size);
		take_bytes(&data, size);
	}
	REQUIRE(cut.rest == whole->rest && cut.resyncing == whole->resyncing);
	REQUIRE(cut.records.count == whole->records.count);
	REQUIRE(cut.records.sifted == whole->records.sifted);
	for (size_t i = 0; i < cut.records.count; i++)
		REQUIRE(same_record(&cut.records.items[i], &whole->records.items[i]));
	free(cut.records.items);
}

static void check_decoding(struct cursor data, uint32_t series, uint32_t events,
			   uint32_t operations)
{
	struct decoding whole = { .known = known_layouts_new(events, operations),
				  .records.keeps_counters = series >> 28 == 1 };

	decode_chunk(&whole, data.at, data.left);
	check_cuts(&whole, data, series);
	if (whole.records.keeps_counters)
		spe_dump(&whole.records, 0, fuzz_nowhere());
	free(whole.known);
	free(whole.records.items);
	free(whole.records.counters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size, false);
	uint32_t series = take32(&input);

	read_metadata(&input);
	if (!input.left)
		return 0;
	REQUIRE(spe_guess_boundary(input.at, input.left) <= input.left);
	spe_looks_like_records(input.at, input.left);
	/* Every record, and then only some. */
	check_decoding(input, series, 0, UINT32_MAX);
	check_decoding(input, series, series >> 16 & 0xff, series >> 8);
	return 0;
}
