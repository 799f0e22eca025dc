#include "inject/output/calls/stacks.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/escape.h"
#include "base/readable.h"
#include "inject/output/calls/calls.h"

static int open_sum(struct sum *sum)
{
	struct stacks *stacks = sum->state = xzalloc(sizeof(*stacks));

	labels_init(&stacks->labels);
	tree_init(&stacks->tree);
	return text_output_open(&stacks->output, sum->settings->output);
}

void stacks_add(struct sum *sum, struct call_tree *tree, const struct plan *plan)
{
	struct stacks *stacks = sum->state;

	pthread_mutex_lock(&sum->lock);
	if (tree->nodes.count > 1) {
		stacks->has_calls |= plan->has_etm;
		stacks->has_records |= !plan->has_etm;
		stacks->lacks_time |= !plan->etm_is_dated;
	}
	tree_merge(&stacks->tree, tree);
	pthread_mutex_unlock(&sum->lock);
}

struct folder {
	struct stacks *stacks;
	bool weighs_time;
	struct buffer path; /* with a ; after each frame */
};

static const char *name_of(const struct stacks *stacks, const struct node *node)
{
	return stacks->labels.list.items[node->label]->name;
}

static void enter_frame(void *context, const struct node *node)
{
	struct folder *folder = context;
	const char *name = name_of(folder->stacks, node);
	uint64_t weight = folder->weighs_time ? node->nanoseconds : node->instructions;

	put_bytes(&folder->path, name, strlen(name));
	if (weight) {
		fwrite(folder->path.bytes, 1, folder->path.size, folder->stacks->output.file);
		fprintf(folder->stacks->output.file, " %" PRIu64 "\n", weight);
		folder->stacks->lines++;
	}
	put_bytes(&folder->path, ";", 1);
}

static void leave_frame(void *context, const struct node *node)
{
	struct folder *folder = context;

	folder->path.size -= strlen(name_of(folder->stacks, node)) + 1;
}

static void print_folded(struct stacks *stacks, bool weighs_time)
{
	struct folder folder = { .stacks = stacks, .weighs_time = weighs_time };

	tree_visit(&stacks->tree, &stacks->labels,
		   &(struct tree_visitor){ enter_frame, leave_frame, &folder });
	buffer_free(&folder.path);
}

struct amounts {
	uint64_t instructions, nanoseconds;
};

struct row {
	const struct label *label;
	uint64_t calls;
	struct amounts self, total;
	size_t depth; /* how often it is in the stack that is being visited */
};

struct tabulator {
	struct row *rows; /* by label */
	struct amounts so_far;
};

/* A total is what adds up between entering and leaving a function's outermost frame. */
static void enter_function(void *context, const struct node *node)
{
	struct tabulator *tabulator = context;
	struct row *row = &tabulator->rows[node->label];

	if (!row->depth++) {
		row->total.instructions -= tabulator->so_far.instructions;
		row->total.nanoseconds -= tabulator->so_far.nanoseconds;
	}
	row->calls += node->calls;
	row->self.instructions += node->instructions;
	row->self.nanoseconds += node->nanoseconds;
	tabulator->so_far.instructions += node->instructions;
	tabulator->so_far.nanoseconds += node->nanoseconds;
}

static void leave_function(void *context, const struct node *node)
{
	struct tabulator *tabulator = context;
	struct row *row = &tabulator->rows[node->label];

	if (!--row->depth) {
		row->total.instructions += tabulator->so_far.instructions;
		row->total.nanoseconds += tabulator->so_far.nanoseconds;
	}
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

static void print_row(struct stacks *stacks, const struct row *row)
{
	FILE *out = stacks->output.file;

	print_csv_field(out, row->label->name);
	fputc(',', out);
	print_csv_field(out, row->label->file);
	print_cell(out, row->calls, stacks->has_calls);
	print_cell(out, row->self.instructions, true);
	print_cell(out, row->total.instructions, stacks->has_calls);
	print_cell(out, row->self.nanoseconds, !stacks->lacks_time);
	print_cell(out, row->total.nanoseconds, !stacks->lacks_time);
	fputc('\n', out);
	stacks->lines++;
}

static void print_functions(struct stacks *stacks)
{
	size_t count = stacks->labels.list.count;
	struct tabulator tabulator = { .rows = xcalloc(count, sizeof(struct row)) };

	for (size_t i = 0; i < count; i++)
		tabulator.rows[i].label = stacks->labels.list.items[i];
	tree_visit(&stacks->tree, &stacks->labels,
		   &(struct tree_visitor){ enter_function, leave_function, &tabulator });
	qsort(tabulator.rows, count, sizeof(struct row), by_self_instructions);
	fputs("function,file,calls,self_instructions,total_instructions,self_ns,total_ns\n",
	      stacks->output.file);
	for (const struct row *row = tabulator.rows; row < tabulator.rows + count; row++) {
		if (row->label->number > LABEL_UNKNOWN && (row->total.instructions || row->calls))
			print_row(stacks, row);
	}
	free(tabulator.rows);
}

static int write_sum(struct sum *sum)
{
	struct stacks *stacks = sum->state;

	if (stacks->has_calls && stacks->has_records)
		note("instructions from ETM and records from SPE or BRBE were added up as if they "
		     "were one unit; convert them apart");
	if (sum->settings->format->id == TI_FORMAT_FOLDED)
		print_folded(stacks, sum->settings->weighs_time);
	else
		print_functions(stacks);
	if (!stacks->lines && sum_report_empty(sum, NULL))
		return -1;
	return text_output_finish(&stacks->output);
}

static void print_text(const struct sum *sum, FILE *out)
{
	const struct stacks *stacks = sum->state;
	bool is_folded = sum->settings->format->id == TI_FORMAT_FOLDED;

	print_label(out, "Wrote");
	print_number(out, stacks->lines);
	fprintf(out, " %s%s\n", is_folded ? "stack" : "function", stacks->lines == 1 ? "" : "s");
	if (is_folded && !stacks->output.destination.is_stream)
		calls_suggest_viewer(sum->settings->output, out);
}

static void print_json(const struct sum *sum, struct json *json)
{
	json_number(json, sum->settings->format->id == TI_FORMAT_FOLDED ? "stacks" : "functions",
		    ((const struct stacks *)sum->state)->lines);
}

static int publish(struct sum *sum)
{
	return text_output_publish(&((struct stacks *)sum->state)->output);
}

static void close_sum(struct sum *sum)
{
	struct stacks *stacks = sum->state;

	text_output_close(&stacks->output);
	tree_free(&stacks->tree);
	labels_free(&stacks->labels);
	free(stacks);
}

const struct sum_steps stacks_sum = {
	.open = open_sum,
	.write = write_sum,
	.print_text = print_text,
	.print_json = print_json,
	.publish = publish,
	.close = close_sum,
};
