/*
 * The input is a perf.data. Everything that format/ can make of it is made, and:
 * - a pipe gives the same records as a file;
 * - a rewritten sample can be read, and keeps the fields that were not changed;
 * - a header that was read can be written, and reads back the same.
 */
#include <unistd.h>

#include "format/header.h"
#include "format/header_write.h"
#include "format/reader.h"
#include "format/tracepoint.h"
#include "tests/fuzz/fuzz.h"

/* A few compressed bytes can hold millions of records. */
enum {
	MAX_RECORDS = 2000,
	MAX_REWRITES = 16
};

struct reading {
	struct reader *reader;
	struct switch_format switches;
	unsigned samples;
};

/* A dump of the user's stack may give up its end, but only to fill the record. */
static void require_same_field(const struct sample_view *before, const struct sample_view *after,
			       uint64_t field)
{
	struct cursor old = sample_field(before, field), new = sample_field(after, field);

	if (field == SAMPLE_STACK_USER && new.left < old.left) {
		REQUIRE(after->record->size > RECORD_MAX_SIZE - 8);
		take64(&old);
		old.left = take64(&new);
		new.left = old.left;
	}
	REQUIRE(fuzz_same_bytes(old, new));
}

static void check_rewrite(const struct sample_view *view, uint64_t replace, size_t entries)
{
	static uint64_t chain[RECORD_MAX_SIZE / 8];
	static struct branch branches[ARRAY_SIZE(chain)];
	static uint8_t out[RECORD_MAX_SIZE];
	const struct sample changes = { .chain = chain,
					.chain_length = entries,
					.branches = branches,
					.branch_count = entries };
	struct event *as = event_copy(view->event);
	struct sample_view after;
	struct record record;

	*vec_add(&as->ids) = 1;
	as->sample_type |= SAMPLE_IDENTIFIER | replace;
	if (replace & SAMPLE_BRANCH_STACK)
		as->branch_filter &= ~(uint64_t)FILTER_COUNTERS;
	event_forget_aux(as);
	if (sample_rewrite(view, as, replace, &changes, out)) {
		record = record_at(out, as->big_endian);
		record.file = "rewritten";
		REQUIRE(sample_view_open(&after, &record, as) == 0);
		for (uint64_t field = 1; field <= SAMPLE_WEIGHT_STRUCT; field *= 2) {
			if (field & view->event->sample_type & as->sample_type & ~replace)
				require_same_field(view, &after, field);
		}
	}
	event_free(as);
}

static void read_sample(struct reading *reading, const struct record *record,
			const struct event *event)
{
	static const uint64_t replacements[] = { 0, SAMPLE_CALLCHAIN, SAMPLE_BRANCH_STACK,
						 SAMPLE_CALLCHAIN | SAMPLE_BRANCH_STACK };
	struct sample_view view;
	const uint8_t *entries;
	uint32_t previous, next;
	size_t count;

	if (sample_view_open(&view, record, event))
		return;
	count = sample_branches(&view, &entries);
	fuzz_touch(entries, count * BRANCH_ENTRY_SIZE);
	if (!reading->samples)
		reading->switches = switch_format_find(reader_header(reading->reader));
	if (switch_format_describes(&reading->switches, event))
		switch_format_read(&reading->switches, &view, &previous, &next);
	if (reading->samples++ < MAX_REWRITES)
		check_rewrite(&view, replacements[reading->samples % 4], record->misc >> 3);
}

static void read_build_ids(struct cursor table)
{
	struct build_id_entry entry, again;

	while (take_build_id_entry(&table, &entry)) {
		struct build_id unpadded = build_id_unpadded(&entry.id);
		struct buffer out = { .big_endian = table.big_endian };
		char text[BUILD_ID_TEXT_SIZE];
		struct cursor written;

		REQUIRE(build_id_equal(&unpadded, &entry.id));
		REQUIRE(strlen(build_id_text(&entry.id, text)) == 2 * (size_t)entry.id.size);
		put_build_id_entry(&out, &entry);
		written = buffer_cursor(&out);
		REQUIRE(take_build_id_entry(&written, &again) && !written.left);
		REQUIRE(again.id.size == entry.id.size && build_id_equal(&again.id, &entry.id));
		buffer_free(&out);
	}
}

static void read_body(const struct record *record)
{
	struct text_poke_record poke;
	struct mmap_record mmap;
	struct task_record task;
	struct aux_record aux;
	struct time_conv conv;

	if ((record->type == RECORD_MMAP || record->type == RECORD_MMAP2) &&
	    parse_mmap(record, &mmap) == 0) {
		fuzz_touch(mmap.path, strlen(mmap.path));
		REQUIRE(mmap.start + mmap.size >= mmap.start);
	} else if (record->type == RECORD_TEXT_POKE && parse_text_poke(record, &poke) == 0) {
		fuzz_touch(poke.old_bytes, poke.old_size);
		fuzz_touch(poke.new_bytes, poke.new_size);
	} else if (record->type == RECORD_TIME_CONV && parse_time_conv(record, &conv) == 0) {
		time_from_ticks(&conv, UINT64_MAX - record->misc);
	} else if (record->type == RECORD_BUILD_ID) {
		read_build_ids(cursor_over(record->bytes, record->size, record->big_endian));
	} else if (record->type == RECORD_AUX ? parse_aux(record, &aux)
					      : parse_task(record, &task)) {
		REQUIRE(error_cause());
	}
}

static void read_record(struct reading *reading, struct record record)
{
	/* In the reader's window, a read past the record would go unseen. */
	uint8_t *copy = fuzz_copy(record.bytes, record.size);
	struct origin origin;

	record.bytes = copy;
	read_body(&record);
	if (record.type < RECORD_FIRST_TOOL_TYPE &&
	    record_origin(reader_header(reading->reader), &record, &origin) == 0) {
		REQUIRE(origin.trailer_size + RECORD_HEADER_SIZE <= record.size);
		if (record.type == RECORD_SAMPLE)
			read_sample(reading, &record, origin.event);
	}
	free(copy);
}

static void read_records(struct reader *reader)
{
	struct reading reading = { .reader = reader };
	struct record record;
	int result = 1;

	for (unsigned i = 0; i < MAX_RECORDS && result > 0; i++) {
		errors_forget();
		result = reader_next(reader, &record);
		if (result > 0)
			read_record(&reading, record);
	}
	REQUIRE(result >= 0 || error_cause());
}

static void require_same_events(const struct header *a, const struct header *b)
{
	REQUIRE(a->events.count == b->events.count);
	for (size_t i = 0; i < a->events.count; i++) {
		const struct event *x = a->events.items[i], *y = b->events.items[i];

		REQUIRE(x->type == y->type && x->config == y->config && x->flags == y->flags);
		REQUIRE(x->sample_type == y->sample_type && x->read_format == y->read_format);
		REQUIRE(x->branch_filter == y->branch_filter);
		REQUIRE(x->user_registers == y->user_registers);
		REQUIRE(x->interrupt_registers == y->interrupt_registers);
		REQUIRE(x->ids.count == y->ids.count);
		REQUIRE(!x->ids.count || !memcmp(x->ids.items, y->ids.items, 8 * x->ids.count));
	}
}

static void require_same_features(const struct header *a, const struct header *b)
{
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		REQUIRE(a->has_feature[feature] == b->has_feature[feature]);
		if (a->has_feature[feature])
			REQUIRE(fuzz_same_bytes(buffer_cursor(&a->features[feature]),
						buffer_cursor(&b->features[feature])));
	}
}

/* Frees `written`. */
static void require_reads_back(const struct header *header, struct buffer *written, bool as_pipe)
{
	struct fuzz_file file = fuzz_file(written->bytes, written->size);
	struct reader *reader = reader_open(file.path);
	struct record record;
	int result;

	REQUIRE(reader);
	while ((result = reader_next(reader, &record)) > 0)
		;
	REQUIRE(result == 0 && !reader_was_cut(reader));
	require_same_events(header, reader_header(reader));
	/* A pipe pads its features, and cannot hold them all. */
	if (!as_pipe)
		require_same_features(header, reader_header(reader));
	reader_close(reader);
	close(file.fd);
	buffer_free(written);
}

static void check_file_header(struct header *header)
{
	struct buffer out = { .big_endian = header->big_endian };

	header_prepare_for_file(header);
	header_put_start(header, FILE_HEADER_SIZE, FILE_HEADER_SIZE + header_events_size(header),
			 RECORD_HEADER_SIZE, &out);
	header_put_events(header, 0, &out);
	put32(&out, RECORD_FINISHED_ROUND);
	put16(&out, 0);
	put16(&out, RECORD_HEADER_SIZE);
	header_put_features(header, 0, &out);
	require_reads_back(header, &out, false);
}

static void check_pipe_header(const struct header *header)
{
	struct buffer out = { .big_endian = header->big_endian };

	header_put_pipe_start(&out);
	for (size_t i = 0; i < header->events.count; i++) {
		if (header_put_attr_record(header->events.items[i], &out)) {
			buffer_free(&out);
			return;
		}
	}
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (header->has_feature[feature])
			header_put_feature_records(header, feature, &out);
	}
	header_put_end_of_features(&out);
	require_reads_back(header, &out, true);
}

static void check_header(const struct header *read)
{
	struct header copy = { .big_endian = read->big_endian };
	const char *arch = header_text(read, FEATURE_ARCH);

	fuzz_touch(arch, strlen(arch));
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		feature_is_sound(read, feature);
	read_build_ids(buffer_cursor(&read->features[FEATURE_BUILD_ID]));
	if (!read->events.count)
		return;
	for (size_t i = 0; i < read->events.count; i++)
		header_add_event(&copy, event_copy(read->events.items[i]));
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		header_copy_feature(&copy, read, feature);
	/* A file's reader would give this one back as records. */
	header_drop_feature(&copy, FEATURE_SIMPLEPERF_INIT_MAP);
	header_shift_groups(&copy);
	header_describe_events(&copy);
	header_cover_times(&copy, 1, 2);
	check_pipe_header(&copy);
	check_file_header(&copy);
	header_free(&copy);
}

/* The records and their payloads, one after another, and then how the reading ended. */
static struct buffer transcribe(const char *path)
{
	struct reader *reader = reader_open(path);
	struct buffer all = { 0 };
	struct record record;
	const uint8_t *bytes;
	ssize_t size;
	int result;

	if (!reader)
		return all;
	for (unsigned i = 0; (result = reader_next(reader, &record)) > 0 && i < MAX_RECORDS; i++) {
		put_bytes(&all, record.bytes, record.size);
		while ((size = reader_take_payload(reader, &bytes)) > 0)
			put_bytes(&all, bytes, (size_t)size);
	}
	put32(&all, (uint32_t)result);
	put32(&all, result == 0 && reader_was_cut(reader));
	reader_close(reader);
	return all;
}

static void compare_with_pipe(const char *path, const uint8_t *data, size_t size)
{
	struct fuzz_file pipe = fuzz_pipe(data, size);
	struct buffer from_file, from_pipe;

	if (pipe.fd < 0)
		return;
	from_file = transcribe(path);
	from_pipe = transcribe(pipe.path);
	REQUIRE(fuzz_same_bytes(buffer_cursor(&from_file), buffer_cursor(&from_pipe)));
	buffer_free(&from_file);
	buffer_free(&from_pipe);
	close(pipe.fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_file file = fuzz_file(data, size);
	struct reader *reader;

	errors_forget();
	reader = reader_open(file.path);
	REQUIRE(reader || error_cause());
	if (reader) {
		read_records(reader);
		check_header(reader_header(reader));
		reader_close(reader);
		/* It doubles the time, so it is for some inputs only. */
		if (size % 3 == 0)
			compare_with_pipe(file.path, data, size);
	}
	close(file.fd);
	return 0;
}
