/* --format=functions: a row for each function, added up over all workers and recordings. */
#include <inttypes.h>

#include "base/escape.h"
#include "inject/output/builds.h"
#include "inject/output/calls/calls.h"
#include "inject/output/named_binary.h"

/* The longest call of a function. */
struct slowest {
	uint64_t wall, since, until;
	uint32_t tid;
};

struct row {
	uint64_t calls;
	struct amounts self, total;
	uint64_t wall;
	struct slowest slowest;
	uint64_t records, latency_sum, facts[FACT_COUNT]; /* of SPE */
	const struct label *label;			  /* once they are sorted */
};

struct rows {
	VEC(struct row) list; /* by label */
};

struct function_table {
	struct calls_aggregate calls;
	struct rows rows;
	struct image *named; /* by --binary, or NULL */
	bool has_spe;
};

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .calls = true,
			       .call_times = true,
			       .recursion = true,
			       .record_counts = true,
			       .chooses_spe_records = true };
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	if (output->plan->has_etm && !output->plan->etm_is_dated)
		note("%s, so the times are left empty", calls_why_undated(output->plan));
	return calls_open(output, ingest, NULL);
}

static inline struct row *row_of(struct rows *rows, size_t label)
{
	while (rows->list.count <= label)
		*vec_add(&rows->list) = (struct row){ 0 };
	return &rows->list.items[label];
}

/* The earliest of equals, so that no order of the workers matters. */
static void keep_slower(struct slowest *slowest, struct slowest other)
{
	if (other.wall != slowest->wall	    ? other.wall > slowest->wall
	    : other.since != slowest->since ? other.since < slowest->since
	    : other.until != slowest->until ? other.until < slowest->until
					    : other.tid < slowest->tid)
		*slowest = other;
}

static void add_rows(struct rows *aggregate, const struct rows *more)
{
	for (size_t label = 0; label < more->list.count; label++) {
		struct row *row = row_of(aggregate, label);

		row->calls += more->list.items[label].calls;
		amounts_add(&row->self, more->list.items[label].self);
		amounts_add(&row->total, more->list.items[label].total);
		row->wall += more->list.items[label].wall;
		keep_slower(&row->slowest, more->list.items[label].slowest);
		row->records += more->list.items[label].records;
		row->latency_sum += more->list.items[label].latency_sum;
		for (size_t fact = 0; fact < FACT_COUNT; fact++)
			row->facts[fact] += more->list.items[label].facts[fact];
	}
}

static void *new_worker(const struct output *output)
{
	(void)output;
	return xzalloc(sizeof(struct rows));
}

static void merge_worker(struct output *output, void *worker)
{
	add_rows(output->worker.state, worker);
}

static void free_worker(void *worker)
{
	vec_free(&((struct rows *)worker)->list);
	free(worker);
}

static void add_self(struct batch *batch, struct stack *stack, struct activation *call)
{
	(void)stack;
	amounts_add(&row_of(batch->worker->state, call->label)->self, call->self);
}

/* The weights of a ledger's node. */
enum {
	TOTAL_INSTRUCTIONS,
	TOTAL_NANOSECONDS,
	TOTAL_WALL
};

/* A caller that is proved later may be the same function, so a pending root's totals must wait. */
static inline void add_totals(struct rows *rows, struct ledger *ledger, uint32_t callers,
			      uint32_t label, const uint64_t totals[LEDGER_WEIGHTS])
{
	if (ledger) {
		uint32_t node = ledger_child(ledger, ledger_after(ledger, callers), label);

		for (size_t i = 0; i < LEDGER_WEIGHTS; i++)
			ledger->nodes.items[node].weights[i] += totals[i];
	} else {
		struct row *row = row_of(rows, label);

		row->total.instructions += totals[TOTAL_INSTRUCTIONS];
		row->total.nanoseconds += totals[TOTAL_NANOSECONDS];
		row->wall += totals[TOTAL_WALL];
	}
}

static inline uint64_t wall_of(const struct output *output, const struct stack *stack,
			       const struct activation *call)
{
	if (!activation_shows(stack, call))
		return 0;
	return output->filter ? time_in_windows(output, call->since, stack->now.time)
			      : stack->now.time - call->since;
}

/* A total is what the thread does while the function's outermost frame lasts. */
static void add_call(struct batch *batch, struct stack *stack, struct activation *call)
{
	const struct plan *plan = batch->output->plan;
	struct row *row = row_of(batch->worker->state, call->label);
	const uint64_t totals[] = {
		[TOTAL_INSTRUCTIONS] = stack->now.kept.instructions - call->before.instructions,
		[TOTAL_NANOSECONDS] = stack->now.kept.nanoseconds - call->before.nanoseconds,
		[TOTAL_WALL] = wall_of(batch->output, stack, call),
	};

	row->calls += call->calls;
	amounts_add(&row->self, call->self);
	if (totals[TOTAL_WALL] >= row->slowest.wall)
		keep_slower(&row->slowest,
			    (struct slowest){
				    totals[TOTAL_WALL], max64(call->since, plan->window_first),
				    min64(stack->now.time, plan->window_last), stack->tid });
	if (call->is_outermost)
		add_totals(batch->worker->state,
			   stack->root.is_pending ? root_ledger(&stack->root) : NULL,
			   stack->root.callers, call->label, totals);
}

static void add_ledger(void *worker, const struct ledger *ledger, const struct ledger_end *end,
		       struct ledger *outer)
{
	const struct ledger_node *nodes = ledger->nodes.items;
	struct table proofs = { 0 }; /* by label: how many callers there were after its last */

	for (uintptr_t i = 0; i < ledger->callers.count; i++)
		table_put(&proofs, ledger->callers.items[i], (void *)(i + 1));
	for (const struct ledger_node *node = nodes + 1; node < nodes + ledger->nodes.count;
	     node++) {
		if (node->parent &&
		    nodes[node->parent].label >= (uintptr_t)table_get(&proofs, node->label))
			add_totals(worker, outer, end->outer_callers, node->label, node->weights);
	}
	table_free(&proofs, NULL);
}

/* Without ETM, a record stands for an instruction too. */
static void add_tally(struct output *output, const struct site *site, uint64_t address,
		      const struct tally *tally)
{
	struct named_file *file = names_of_file(output->names, site->file);
	struct row *row = row_of(output->worker.state,
				 function_at(&output->names->cache, file, site, address).label);

	row->records += tally->records;
	row->latency_sum += tally->latency_sum;
	for (enum spe_fact fact = 0; fact < FACT_COUNT; fact++)
		row->facts[fact] += tally_count(tally, fact);
	if (output->plan->has_etm)
		return;
	row->self.instructions += tally->records;
	row->total.instructions += tally->records;
}

static void add_tallies(struct output *output)
{
	const struct record_counts *counts = &output->worker.record_counts;

	for (size_t i = 0; i < counts->capacity; i++) {
		const struct tally_page *page = &counts->slots[i];
		struct site site = { .file = (struct code_file *)page->owner };

		for (size_t at = 0; page->owner && at < PAGE_TALLIES; at++) {
			site.bias = fixed_bias_of(site.file);
			if (page->tallies[at].records)
				add_tally(output, &site, site.bias + page->address + 4 * at,
					  &page->tallies[at]);
		}
	}
}

/* A label has only its file's path, which other recordings may have for another build. */
static void keep_rows_of(struct output *output, const struct image *named)
{
	const struct code_store *store = &output->names->sideband->store;
	struct rows *rows = output->worker.state;
	VEC(const char *) paths = { 0 };

	for (size_t i = 0; i < store->files.count; i++) {
		if (named_binary_is(named, store->files.items[i]))
			*vec_add(&paths) = file_listed_name(store->files.items[i]);
	}
	for (size_t label = 0; label < rows->list.count; label++) {
		const char *path = labels_get(output->names->labels, (uint32_t)label)->file;
		size_t at = 0;

		while (at < paths.count && strcmp(paths.items[at], path) != 0)
			at++;
		if (at == paths.count)
			rows->list.items[label] = (struct row){ 0 };
	}
	vec_free(&paths);
}

static int finish(struct output *output, const struct header *input)
{
	struct function_table *table = output->aggregate->state;
	const struct rows *rows = output->worker.state;

	(void)input;
	add_tallies(output);
	if (table->named)
		keep_rows_of(output, table->named);
	pthread_mutex_lock(&output->aggregate->lock);
	table->has_spe |= output->plan->has_spe;
	if (rows->list.count)
		calls_count_recording(&table->calls, output->plan);
	add_rows(&table->rows, rows);
	pthread_mutex_unlock(&output->aggregate->lock);
	return 0;
}

static int open_aggregate(struct aggregate *aggregate)
{
	if (calls_open_aggregate(aggregate, sizeof(struct function_table)))
		return -1;
	return named_binary_open(aggregate->settings,
				 &((struct function_table *)aggregate->state)->named);
}

static int by_self_instructions(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = strcmp(a->label->name, b->label->name);

	if (a->self.instructions != b->self.instructions)
		return a->self.instructions > b->self.instructions ? -1 : 1;
	return order ? order : strcmp(a->label->file, b->label->file);
}

static void print_cell(FILE *out, uint64_t number, bool is_known)
{
	fputc(',', out);
	if (is_known)
		fprintf(out, "%" PRIu64, number);
}

/* As --time takes it. */
static void print_span(FILE *out, uint64_t since, uint64_t until)
{
	const uint64_t second = 1000000000;

	fprintf(out, "\"%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64 "\"", since / second,
		since % second, until / second, until % second);
}

static void print_records(FILE *out, const struct row *row)
{
	print_cell(out, row->records, true);
	for (enum spe_fact fact = FACT_TAKEN; fact < FACT_COUNT; fact++) {
		print_cell(out, row->facts[fact], true);
		if (fact == FACT_MISPREDICTED)
			print_cell(out, row->latency_sum, true);
	}
}

static void print_row(struct function_table *table, const struct row *row)
{
	struct calls_aggregate *calls = &table->calls;
	FILE *out = calls->output.file;
	bool has_slowest = !calls->lacks_time && row->slowest.wall;

	print_csv_field(out, row->label->name);
	fputc(',', out);
	print_csv_field(out, row->label->file);
	print_cell(out, row->calls, calls->has_calls);
	print_cell(out, row->self.instructions, true);
	print_cell(out, row->total.instructions, calls->has_calls);
	print_cell(out, row->self.nanoseconds, !calls->lacks_time);
	print_cell(out, row->total.nanoseconds, !calls->lacks_time);
	print_cell(out, row->wall, !calls->lacks_time);
	print_cell(out, row->slowest.wall, !calls->lacks_time);
	print_cell(out, row->slowest.tid, has_slowest && row->slowest.tid != NO_TASK);
	fputc(',', out);
	if (has_slowest)
		print_span(out, row->slowest.since, row->slowest.until);
	if (table->has_spe)
		print_records(out, row);
	fputc('\n', out);
	calls->lines++;
}

static int write_aggregate(struct aggregate *aggregate)
{
	struct function_table *table = aggregate->state;
	struct row *rows = row_of(&table->rows, NO_LABEL);
	size_t count = table->rows.list.count;

	for (size_t i = 0; i < count; i++)
		rows[i].label = table->calls.labels.list.items[i];
	qsort(rows, count, sizeof(*rows), by_self_instructions);
	fprintf(table->calls.output.file,
		"function,file,calls,self_instructions,total_instructions,self_ns,total_ns,"
		"wall_ns,max_wall_ns,slowest_tid,slowest_time%s\n",
		table->has_spe ? ",records,taken,mispredicts,latency_sum," MISS_COLUMNS : "");
	for (size_t i = 0; i < count; i++) {
		if (rows[i].total.instructions || rows[i].calls || rows[i].wall || rows[i].records)
			print_row(table, &rows[i]);
	}
	return calls_finish_aggregate(aggregate);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	calls_print_lines(aggregate->state, "function", out);
	fputc('\n', out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	json_number(json, "functions", ((const struct calls_aggregate *)aggregate->state)->lines);
}

static void close_aggregate(struct aggregate *aggregate)
{
	vec_free(&((struct function_table *)aggregate->state)->rows.list);
	image_free(((struct function_table *)aggregate->state)->named);
	calls_close_aggregate(aggregate);
}

const struct consumer function_table_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.new_worker = new_worker,
	.merge_worker = merge_worker,
	.free_worker = free_worker,
	.add_call = add_call,
	.add_self = add_self,
	.add_ledger = add_ledger,
	.commit = calls_commit,
	.take_sample = calls_take_sample,
	.finish = finish,
	.close = calls_close,
	.write = write_aggregate,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};
