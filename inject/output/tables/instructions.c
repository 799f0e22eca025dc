/* --format=instructions: a row for each instruction that ran or was sampled. */
#include "base/sort.h"
#include "format/text_output.h"
#include "inject/output/named_binary.h"
#include "inject/output/output.h"
#include "inject/output/tables/cells.h"
#include "inject/output/tables/code_counts.h"

#define HEADER                                                                                  \
	"file,address,function,inlined,source,count,taken,mispredicts,latency_sum,latency_p50," \
	"latency_p99," MISS_COLUMNS "\n"

enum {
	MAX_ROW_SIZE = 18 * MAX_NUMBER_CELL_SIZE, /* but for its texts */
	WRITE_SIZE = 256 << 10,
	LOOKAHEAD = 8,
};

struct instruction_table {
	struct text_output text;
	struct image *named;	      /* by --binary, or NULL */
	struct builds builds;	      /* each with its struct code_counts */
	struct record_counts records; /* by build */
	bool has_etm, has_brbe;
	uint64_t rows;
};

/* Rows for neighbouring instructions that differ only in their address. The last may be a branch.
 */
struct rows {
	struct counted_instruction last;
	const struct cell *file, *function, *inlined, *path;
	uint32_t line, count;
};

struct listing {
	struct cells cells;
	VEC(struct rows) list;
	struct build *build; /* that is being added */
	const struct function *function;
	struct rows like;
};

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .range_counts = true,
			       .record_counts = true,
			       .chooses_spe_records = true };
}

static int open_aggregate(struct aggregate *aggregate)
{
	struct instruction_table *table = aggregate->state = xzalloc(sizeof(*table));

	table->builds.needs_lines = true;
	aggregate->destination = &table->text.destination;
	if (named_binary_open(aggregate->settings, &table->named))
		return -1;
	return text_output_open(&table->text, aggregate->settings->output);
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	output->state = &ingest->sideband->store;
	return 0;
}

/* NULL if --binary leaves the file out. `known` has the answers so far. */
static struct build *build_of(struct output *output, struct table *known,
			      const struct code_file *file)
{
	struct instruction_table *table = output->aggregate->state;
	struct build *build = table_get(known, (uintptr_t)file);

	if (build || (table->named && !named_binary_is(table->named, file)))
		return build;
	build = builds_add(&table->builds, output->state, file);
	table_put(known, (uintptr_t)file, build);
	if (!build->state)
		build->state = xzalloc(sizeof(struct code_counts));
	return build;
}

static void add_ranges(struct output *output, struct table *known)
{
	struct instruction_table *table = output->aggregate->state;

	for (size_t i = 0; i < output->range_counts.capacity; i++) {
		const struct range_count *slot = &output->range_counts.slots[i];
		struct build *build =
			slot->count ? build_of(output, known, slot->range.file) : NULL;

		if (!build)
			continue;
		code_counts_add_range(build->state, slot);
		*(slot->range.flags & RANGE_FROM_BRBE ? &table->has_brbe : &table->has_etm) = true;
	}
	range_counts_free(&output->range_counts);
}

static void add_records(struct output *output, struct table *known)
{
	struct instruction_table *table = output->aggregate->state;
	struct record_counts *records = &output->worker.record_counts;

	for (size_t i = 0; i < records->capacity; i++) {
		struct tally_page *page = &records->slots[i];
		struct build *build = page->owner ? build_of(output, known, page->owner) : NULL;

		if (build)
			record_counts_take(&table->records, build, page);
	}
}

static int finish(struct output *output, const struct header *input)
{
	struct table known = { 0 };

	(void)input;
	pthread_mutex_lock(&output->aggregate->lock);
	add_ranges(output, &known);
	add_records(output, &known);
	table_for_each(slot, &known)
		code_counts_compact(((struct build *)slot->value)->state);
	pthread_mutex_unlock(&output->aggregate->lock);
	table_free(&known, NULL);
	return 0;
}

/* Gives `like` the names of that address. */
static void look_up(struct listing *listing, uint64_t address)
{
	const struct build *build = listing->build;
	const struct function *function = listing->function;
	const struct source_frame *frames;
	size_t count = build_frames(build, address, &frames);

	if (!function || address + build->function_bias >= function->end) {
		listing->function = build_function(build, address);
		listing->like.function =
			cell_of_function(&listing->cells, build, listing->function);
	}
	if (!build->source)
		return;
	listing->like.inlined = cell_of_text(&listing->cells, count > 1 ? frames->function : NULL);
	listing->like.path = cell_of_text(&listing->cells, count ? frames->path : NULL);
	listing->like.line = count ? frames->line : 0;
}

static bool goes_on(const struct rows *rows, const struct rows *next)
{
	return !rows->last.is_branch && !rows->last.tally && !next->last.tally &&
	       rows->last.address + 4 == next->last.address &&
	       rows->last.count == next->last.count && rows->function == next->function &&
	       rows->inlined == next->inlined && rows->path == next->path &&
	       rows->line == next->line && rows->count < UINT32_MAX;
}

static void list_instruction(void *context, const struct counted_instruction *instruction)
{
	struct listing *listing = context;
	struct rows *rows = listing->list.count ? vec_last(&listing->list) : NULL;

	look_up(listing, instruction->address);
	listing->like.last = *instruction;
	listing->build->weight += instruction->count;
	if (rows && goes_on(rows, &listing->like)) {
		rows->last = *instruction;
		rows->count++;
	} else {
		*vec_add(&listing->list) = listing->like;
	}
}

static void list_build(struct listing *listing, struct build *build)
{
	const struct cell *empty = cell_of_text(&listing->cells, NULL);

	listing->build = build;
	listing->function = NULL;
	listing->like = (struct rows){ .file = cell_of_text(&listing->cells, build->path),
				       .inlined = empty,
				       .path = empty,
				       .count = 1 };
	code_counts_each(build->state, build, list_instruction, listing);
}

/* The line goes inside the quotes, if the path has any. */
static char *put_source(char *at, const struct rows *rows)
{
	bool is_quoted = rows->path->size && rows->path->text[0] == '"';

	at = put_cell(at, rows->path) - is_quoted;
	if (!rows->path->size)
		return at;
	*at++ = ':';
	at = put_decimal(at, rows->line);
	return is_quoted ? stpcpy(at, "\"") : at;
}

static char *put_tally(char *at, const struct tally *tally)
{
	at = put_number_cell(at, tally->latency_sum, true);
	at = put_number_cell(at, tally_percentile(tally, 50), true);
	at = put_number_cell(at, tally_percentile(tally, 99), true);
	for (enum spe_fact fact = FACT_L1D_MISS; fact < FACT_COUNT; fact++)
		at = put_number_cell(at, tally_count(tally, fact), true);
	return at;
}

/* The row of the instruction that lies so many before the last. */
static void put_row(struct buffer *text, const struct rows *rows, uint32_t before)
{
	const struct counted_instruction *last = &rows->last;
	bool is_branch = !before && last->is_branch;
	char *start =
		(char *)buffer_room(text, MAX_ROW_SIZE + rows->file->size + rows->function->size +
						  rows->inlined->size + rows->path->size);
	char *at = mempcpy(start, rows->file->text, rows->file->size);

	at = put_hex_cell(at, last->address - 4 * (uint64_t)before, true);
	at = put_source(put_cell(put_cell(at, rows->function), rows->inlined), rows);
	at = put_number_cell(at, last->count, true);
	at = put_number_cell(at, last->taken, is_branch);
	at = put_number_cell(at, last->mispredicts, is_branch && last->has_predictions);
	at = last->tally ? put_tally(at, last->tally) : stpcpy(at, ",,,,,,,,");
	*at++ = '\n';
	text->size += (size_t)(at - start);
}

struct ranked_rows {
	uint64_t key;
	const struct rows *rows;
};

struct ranking {
	VEC(struct ranked_rows) list;
};

/* The costliest first. Equal ones stay in the order of their files and addresses. */
static void rank(struct ranking *ranking, const struct listing *listing, bool has_spe)
{
	for (size_t i = 0; i < listing->list.count; i++)
		*vec_add(&ranking->list) = (struct ranked_rows){ ~listing->list.items[i].last.count,
								 &listing->list.items[i] };
	vec_sort(&ranking->list, key);
	if (!has_spe)
		return;
	for (size_t i = 0; i < ranking->list.count; i++) {
		const struct tally *tally = ranking->list.items[i].rows->last.tally;

		ranking->list.items[i].key = ~(tally ? tally->latency_sum : 0);
	}
	vec_sort(&ranking->list, key);
}

static void print_rows(struct instruction_table *table, const struct listing *listing)
{
	struct ranking ranking = { 0 };
	struct buffer text = { 0 };

	rank(&ranking, listing, table->records.count);
	put_bytes(&text, HEADER, strlen(HEADER));
	for (size_t i = 0; i < ranking.list.count; i++) {
		const struct rows *rows = ranking.list.items[i].rows;

		if (i + 2 * LOOKAHEAD < ranking.list.count) {
			__builtin_prefetch(ranking.list.items[i + 2 * LOOKAHEAD].rows);
			__builtin_prefetch(ranking.list.items[i + LOOKAHEAD].rows->last.tally);
		}
		table->rows += rows->count;
		for (uint32_t before = rows->count; before--;) {
			if (text.size >= WRITE_SIZE) {
				fwrite(text.bytes, 1, text.size, table->text.file);
				text.size = 0;
			}
			put_row(&text, rows, before);
		}
	}
	fwrite(text.bytes, 1, text.size, table->text.file);
	buffer_free(&text);
	vec_free(&ranking.list);
}

static void hand_out_tallies(const struct record_counts *records)
{
	for (size_t i = 0; i < records->capacity; i++) {
		const struct tally_page *page = &records->slots[i];

		for (size_t at = 0; page->owner && at < PAGE_TALLIES; at++) {
			if (page->tallies[at].records)
				code_counts_add_tally(((const struct build *)page->owner)->state,
						      page->address + 4 * at, &page->tallies[at]);
		}
	}
}

static int write_table(struct aggregate *aggregate)
{
	struct instruction_table *table = aggregate->state;
	struct listing listing = { 0 };
	int result = 0;

	note_if_mixed(table->has_etm + (table->records.count != 0) + table->has_brbe);
	hand_out_tallies(&table->records);
	builds_sort(&table->builds);
	for (size_t i = 0; i < table->builds.list.count && !(result = check_cancelled()); i++)
		list_build(&listing, table->builds.list.items[i]);
	if (!result && !listing.list.count)
		result = named_binary_report_empty(aggregate);
	if (!result)
		print_rows(table, &listing);
	cells_free(&listing.cells);
	vec_free(&listing.list);
	return result ? -1 : text_output_finish(&table->text);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	const struct instruction_table *table = aggregate->state;

	aggregate_print_count(out, table->rows, "row");
	fputc('\n', out);
	builds_print_text(&table->builds, out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	const struct instruction_table *table = aggregate->state;

	json_number(json, "rows", table->rows);
	builds_print_json(&table->builds, json);
}

static void close_aggregate(struct aggregate *aggregate)
{
	struct instruction_table *table = aggregate->state;

	for (size_t i = 0; i < table->builds.list.count; i++) {
		code_counts_free(table->builds.list.items[i]->state);
		free(table->builds.list.items[i]->state);
	}
	record_counts_free(&table->records);
	builds_free(&table->builds);
	image_free(table->named);
	text_output_close(&table->text);
	free(table);
}

const struct consumer instruction_table_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.finish = finish,
	.write = write_table,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};
