#include "inject/output/perf_data.h"

#include "format/sample_view.h"

static struct perf_data *state_of(const struct output *output)
{
	return output->state;
}

static const struct event *counterpart(const struct output *output, const struct entry *entry)
{
	return state_of(output)->attrs.counterparts.items[entry->origin.event->index];
}

/* Copies the first `size` bytes. */
static void put_with_identifier(struct output *output, const struct record *record, size_t size,
				uint64_t id)
{
	struct parcel_writer *batches = &state_of(output)->writer.parcels;
	uint8_t *room = parcel_writer_room(batches, size + sizeof(id));

	store64(mempcpy(room, record->bytes, size), id, record->big_endian);
	record_store_header(room, record->type, record->misc, size + sizeof(id),
			    record->big_endian);
	parcel_writer_advance(batches, size + sizeof(id));
}

static bool is_stripped(const struct output *output, const struct record *record)
{
	struct mmap_record mmap;

	/* A deferred call chain is the rest of a sample. */
	if (record->type == RECORD_SWITCH || record->type == RECORD_SWITCH_CPU_WIDE ||
	    record->type == RECORD_CALLCHAIN_DEFERRED)
		return output_strips(output);
	/* Only SPE samples have data addresses. llvm-profgen stops at a program's data mappings. */
	return (record->type == RECORD_MMAP || record->type == RECORD_MMAP2) &&
	       output_strips(output) && !output->plan->has_spe && parse_mmap(record, &mmap) == 0 &&
	       !mmap.executable;
}

/* What perf makes up has ID 0, which means the first event and so its kind of trailer. */
static bool would_be_misread(const struct output *output, const struct entry *entry,
			     uint64_t fields)
{
	const struct event *leader = state_of(output)->attrs.leader;
	const struct record *record = &entry->record;

	return leader && fields & SAMPLE_IDENTIFIER && fields != event_trailer_fields(leader) &&
	       !load64(record->bytes + record->size - sizeof(uint64_t), record->big_endian);
}

static void passthrough_kernel_record(struct output *output, const struct entry *entry)
{
	const struct record *record = &entry->record;
	const struct event *as = counterpart(output, entry);
	uint64_t fields = event_trailer_fields(entry->origin.event);

	if (is_stripped(output, record))
		return;
	state_of(output)->latest = max64(state_of(output)->latest, entry->origin.time);
	if (would_be_misread(output, entry, fields))
		put_with_identifier(output, record, record->size - sizeof(uint64_t),
				    as->ids.items[0]);
	else if (event_trailer_fields(as) == fields)
		writer_put(&state_of(output)->writer, record);
	else if (record->size <= RECORD_MAX_SIZE - sizeof(uint64_t))
		put_with_identifier(output, record, record->size, as->ids.items[0]);
	else
		note("a record has no room for an event ID and is left out");
}

/* In a file, perf's tools look for build IDs in the header. */
static void passthrough_build_id(struct output *output, const struct record *record)
{
	struct cursor table = cursor_over(record->bytes, record->size, record->big_endian);
	struct build_id_entry listed;

	if (!state_of(output)->writer.destination.is_stream && take_build_id_entry(&table, &listed))
		writer_put_build_id(&state_of(output)->writer, &listed);
	else
		writer_put(&state_of(output)->writer, record);
}

void passthrough_record(struct output *output, const struct entry *entry)
{
	const struct record *record = &entry->record;

	if (record->type < RECORD_FIRST_TOOL_TYPE) {
		passthrough_kernel_record(output, entry);
	} else if (record->type == RECORD_ATTR) {
		writer_put_event(&state_of(output)->writer,
				 attrs_adopt(&state_of(output)->attrs, entry->origin.event));
	} else if (record->type == RECORD_BUILD_ID) {
		passthrough_build_id(output, record);
	} else if (record->type <= RECORD_LAST_PORTABLE_TYPE ||
		   output->plan->settings->given->keep_unknown) {
		writer_put(&state_of(output)->writer, record);
	} else {
		output->stats->dropped_records++;
	}
}

int passthrough_sample(struct output *output, const struct entry *entry, uint64_t replace,
		       const struct sample *changes)
{
	const struct record *record = &entry->record;
	const struct event *as = counterpart(output, entry);
	struct parcel_writer *batches = &state_of(output)->writer.parcels;
	struct sample_view view;
	size_t size;

	state_of(output)->latest = max64(state_of(output)->latest, entry->origin.time);
	if (!replace && as->sample_type == entry->origin.event->sample_type) {
		writer_put(&state_of(output)->writer, record);
		return 0;
	}
	if (sample_view_open(&view, record, entry->origin.event))
		return -1;
	size = sample_rewrite(&view, as, replace, changes,
			      parcel_writer_room(batches, RECORD_MAX_SIZE));
	if (!size)
		return fail_at(record->file, record->offset,
			       "a sample has no room for more fields");
	parcel_writer_advance(batches, size);
	return 0;
}
