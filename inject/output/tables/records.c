/* --format=records: a row for each SPE record. Each worker writes the text of its own. */
#include <unistd.h>

#include "base/io.h"
#include "base/stopwatch.h"
#include "format/text_output.h"
#include "inject/output/output.h"
#include "inject/output/tables/cells.h"

#define HEADER                                                                           \
	"time,cpu,pid,tid,mode,pc,file,address,function,operation,events,total_latency," \
	"issue_latency,translation_latency,data_address,physical_address,data_source,branch_target\n"

enum {
	MAX_ROW_SIZE = 18 * MAX_NUMBER_CELL_SIZE + SPE_OPERATION_TEXT_SIZE, /* but for two texts */
	NAME_SLOTS = 1 << 14,
	NAME_SLOT_BYTES = 64, /* of code */
};

struct record_table {
	struct text_output text;
	uint64_t rows;
};

struct recording {
	struct code_store *store;
	pthread_mutex_t lock; /* for the builds */
	struct builds builds;
};

/* A function that was met lately. */
struct name_slot {
	const struct code_file *file;
	uint64_t start, size;
	const struct cell *path, *function;
};

struct writer {
	uint64_t rows;
	struct cells cells;
	struct table builds; /* by file */
	struct name_slot names[NAME_SLOTS];
};

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .spe_records = true, .chooses_spe_records = true };
}

static int open_aggregate(struct aggregate *aggregate)
{
	struct record_table *table = aggregate->state = xzalloc(sizeof(*table));

	aggregate->destination = &table->text.destination;
	return text_output_open(&table->text, aggregate->settings->output);
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	struct record_table *table = output->aggregate->state;
	struct recording *recording = output->state = xzalloc(sizeof(*recording));

	*recording = (struct recording){ .store = &ingest->sideband->store,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .builds.is_early = true };
	if (!output->plan->has_spe)
		return fail_as(FAILURE_INPUT,
			       "%s: --format=records needs SPE, and this recording has none",
			       output->plan->settings->input);
	fputs(HEADER, table->text.file);
	return 0;
}

static void *new_worker(const struct output *output)
{
	(void)output;
	return xzalloc(sizeof(struct writer));
}

static void merge_worker(struct output *output, void *worker)
{
	((struct writer *)output->worker.state)->rows += ((struct writer *)worker)->rows;
}

static void free_worker(void *worker)
{
	struct writer *writer = worker;

	cells_free(&writer->cells);
	table_free(&writer->builds, NULL);
	free(writer);
}

static const struct build *build_of(struct writer *writer, struct recording *recording,
				    const struct code_file *file)
{
	struct build *build = table_get(&writer->builds, (uintptr_t)file);

	if (build)
		return build;
	pthread_mutex_lock(&recording->lock);
	build = builds_add(&recording->builds, recording->store, file);
	pthread_mutex_unlock(&recording->lock);
	table_put(&writer->builds, (uintptr_t)file, build);
	return build;
}

static const struct name_slot *names_at(struct writer *writer, struct recording *recording,
					const struct code_file *file, uint64_t address)
{
	struct name_slot *slot = &writer->names[address / NAME_SLOT_BYTES % NAME_SLOTS];
	const struct function *function;
	const struct build *build;

	if (slot->file == file && address - slot->start < slot->size)
		return slot;
	build = build_of(writer, recording, file);
	function = build_function(build, address);
	*slot = (struct name_slot){ file, function->start - build->function_bias,
				    function->end - function->start,
				    cell_of_text(&writer->cells, build->path),
				    cell_of_function(&writer->cells, build, function) };
	return slot;
}

static char *put_place(char *at, const struct sample *sample)
{
	static const char *const modes[MISC_MODE_MASK + 1] = {
		[MODE_KERNEL] = ",kernel",
		[MODE_USER] = ",user",
		[MODE_GUEST_KERNEL] = ",guest kernel",
		[MODE_GUEST_USER] = ",guest user",
	};

	at = sample->time ? put_decimal(at, sample->time) : at;
	at = put_number_cell(at, sample->cpu, sample->cpu != NO_CPU);
	at = put_number_cell(at, sample->pid, sample->pid != NO_TASK);
	at = put_number_cell(at, sample->tid, sample->tid != NO_TASK);
	return stpcpy(at, modes[sample->mode] ? modes[sample->mode] : ",");
}

static char *put_operation(char *at, const struct spe_record *record, uint64_t data_source)
{
	const char *source = spe_source_name(data_source);

	at = spe_put_operation(stpcpy(at, ","), record);
	at = put_hex_cell(at, record->events, true);
	at = put_number_cell(at, record->latency, record->has & SPE_HAS_LATENCY);
	at = put_number_cell(at, record->issue_latency, record->has & SPE_HAS_ISSUE_LATENCY);
	at = put_number_cell(at, record->translation_latency,
			     record->has & SPE_HAS_TRANSLATION_LATENCY);
	at = put_hex_cell(at, record->data_address, record->data_address);
	at = put_hex_cell(at, record->physical_address, record->physical_address);
	at = stpcpy(stpcpy(at, ","), source ? source : "");
	return put_hex_cell(at, record->target, record->target);
}

static void add_spe_record(struct batch *batch, const struct spe_record *record,
			   const struct site *site, const struct sample *sample)
{
	struct writer *writer = batch->worker->state;
	uint64_t address = record->pc - site->bias;
	const struct name_slot *names = names_at(writer, batch->output->state, site->file, address);
	const struct cell *file = names->path, *function = names->function;
	char *start =
		(char *)buffer_room(&batch->bytes, MAX_ROW_SIZE + file->size + function->size);
	char *at = put_hex_cell(put_place(start, sample), record->pc, true);

	at = put_cell(put_hex_cell(put_cell(at, file), address, true), function);
	at = put_operation(at, record, sample->data_source);
	*at++ = '\n';
	batch->bytes.size += (size_t)(at - start);
	writer->rows++;
}

static int commit(struct output *output, const struct buffer *batch)
{
	struct record_table *table = output->aggregate->state;
	double start = stopwatch_now();

	fwrite(batch->bytes, 1, batch->size, table->text.file);
	output->write_seconds += stopwatch_now() - start;
	return text_output_check(&table->text);
}

static int flush(struct output *output)
{
	struct record_table *table = output->aggregate->state;

	fflush(table->text.file);
	return text_output_check(&table->text);
}

static int finish(struct output *output, const struct header *input)
{
	(void)input;
	((struct record_table *)output->aggregate->state)->rows =
		((struct writer *)output->worker.state)->rows;
	return 0;
}

static void close_output(struct output *output)
{
	builds_free(&((struct recording *)output->state)->builds);
	free(output->state);
}

static int write_table(struct aggregate *aggregate)
{
	struct record_table *table = aggregate->state;

	if (!table->rows && aggregate_report_empty(aggregate, NULL))
		return -1;
	return text_output_finish(&table->text);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	aggregate_print_count(out, ((const struct record_table *)aggregate->state)->rows, "row");
	fputc('\n', out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	json_number(json, "rows", ((const struct record_table *)aggregate->state)->rows);
}

static void close_aggregate(struct aggregate *aggregate)
{
	text_output_close(&((struct record_table *)aggregate->state)->text);
	free(aggregate->state);
}

const struct consumer record_table_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.new_worker = new_worker,
	.merge_worker = merge_worker,
	.free_worker = free_worker,
	.add_spe_record = add_spe_record,
	.commit = commit,
	.flush = flush,
	.finish = finish,
	.close = close_output,
	.write = write_table,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};

bool is_record_table(const char *path, uint64_t size)
{
	char start[sizeof(HEADER) - 1];
	int fd = size >= sizeof(start) ? open_regular(path) : -1;
	bool result = fd >= 0 && pread_all(fd, start, sizeof(start), 0) == 0 &&
		      memcmp(start, HEADER, sizeof(start)) == 0;

	if (fd >= 0)
		close(fd);
	return result;
}
