/* --format=folded: one tree of call stacks for each recording, and one for their aggregate. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/readable.h"
#include "inject/output/calls/calls.h"
#include "inject/stacks/tree.h"

struct folded {
	struct calls_aggregate calls;
	struct call_tree *tree;
};

static struct needs needs(const struct settings *settings)
{
	return (struct needs){ .calls = true,
			       .call_times =
				       settings->weighs_time || settings->filter.times.list.count,
			       .thread_names = true };
}

static void print_frame(const void *name, FILE *out)
{
	print_escaped(out, name);
}

/* The format has no quoting, so names that would print alike must be one label. */
static uint32_t add_label(struct labels *labels, const char *name, const struct code_file *file)
{
	bool is_kernel = file && (file->mode == MODE_KERNEL || file->mode == MODE_GUEST_KERNEL);
	char *text = print_to_text(print_frame, name);
	char *frame = xprintf("%s%s", text, is_kernel ? "_[k]" : "");
	uint32_t label;

	for (char *at = frame; (at = strchr(at, ';'));)
		*at = ':';
	label = labels_add(labels, frame, "");
	free(text);
	free(frame);
	return label;
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	int result = calls_open(output, ingest,
				output->plan->settings->weighs_time ? "--weight=time" : NULL);

	output->names->add_label = add_label;
	output->state = tree_new();
	return result;
}

static void *new_worker(const struct output *output)
{
	struct tree_cache *cache = xzalloc(sizeof(*cache));

	cache->tree = output->state;
	return cache;
}

static void merge_worker(struct output *output, void *worker)
{
	(void)output;
	tree_flush(worker);
}

static bool lacks_caller(const struct stack *stack, const struct activation *call)
{
	return call == &stack->activations.items[call->floor];
}

/* The node above a frame that has no caller, or none that is known. */
static uint32_t root_of(struct tree_cache *cache, const struct stack *stack,
			const struct activation *call)
{
	uint32_t thread = tree_child(cache, TREE_ROOT, stack->name);

	return call == stack->activations.items && stack->is_whole
		       ? thread
		       : tree_child(cache, thread, LABEL_UNKNOWN);
}

/* The node of the frame's caller. That and its own callers are given theirs, if they lack them. */
static uint32_t node_above(struct tree_cache *cache, const struct stack *stack,
			   struct activation *call)
{
	struct activation *first = call;
	uint32_t node;

	while (!lacks_caller(stack, first) && !first[-1].node)
		first--;
	node = lacks_caller(stack, first) ? root_of(cache, stack, first) : first[-1].node;
	for (; first < call; first++)
		first->node = node = first->label ? tree_child(cache, node, first->label) : node;
	return node;
}

static void add_call(struct batch *batch, struct stack *stack, struct activation *call)
{
	struct tree_cache *cache = batch->worker->state;

	tree_add(cache, node_above(cache, stack, call), call->label,
		 batch->output->plan->settings->weighs_time ? call->self.nanoseconds
							    : call->self.instructions);
}

static int finish(struct output *output, const struct header *input)
{
	struct folded *folded = output->aggregate->state;
	struct call_tree *tree = output->state;

	(void)input;
	tree_flush(output->worker.state);
	pthread_mutex_lock(&output->aggregate->lock);
	if (tree->count)
		calls_count_recording(&folded->calls, output->plan);
	folded->tree = tree_merge(folded->tree, tree);
	pthread_mutex_unlock(&output->aggregate->lock);
	output->state = NULL;
	return 0;
}

static void close_output(struct output *output)
{
	tree_free(output->state);
	calls_close(output);
}

static int open_aggregate(struct aggregate *aggregate)
{
	int result = calls_open_aggregate(aggregate, sizeof(struct folded));

	((struct folded *)aggregate->state)->tree = tree_new();
	return result;
}

struct printer {
	struct calls_aggregate *calls;
	struct buffer path; /* with a ; after each frame */
};

static const char *name_of(const struct printer *printer, const struct node *node)
{
	return printer->calls->labels.list.items[node->label]->name;
}

static void enter_node(void *context, const struct node *node)
{
	struct printer *printer = context;
	const char *name = name_of(printer, node);

	put_bytes(&printer->path, name, strlen(name));
	if (node->weight) {
		fwrite(printer->path.bytes, 1, printer->path.size, printer->calls->output.file);
		fprintf(printer->calls->output.file, " %" PRIu64 "\n", node->weight);
		printer->calls->lines++;
	}
	put_bytes(&printer->path, ";", 1);
}

static void leave_node(void *context, const struct node *node)
{
	struct printer *printer = context;

	printer->path.size -= strlen(name_of(printer, node)) + 1;
}

static int write_aggregate(struct aggregate *aggregate)
{
	struct folded *folded = aggregate->state;
	struct printer printer = { .calls = &folded->calls };

	tree_visit(folded->tree, &folded->calls.labels,
		   &(struct tree_visitor){ enter_node, leave_node, &printer });
	buffer_free(&printer.path);
	return calls_finish_aggregate(aggregate);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	calls_print_lines(aggregate->state, "stack", out);
	fputc('\n', out);
	calls_suggest_viewer(aggregate, out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	json_number(json, "stacks", ((const struct calls_aggregate *)aggregate->state)->lines);
}

static void close_aggregate(struct aggregate *aggregate)
{
	tree_free(((struct folded *)aggregate->state)->tree);
	calls_close_aggregate(aggregate);
}

const struct consumer folded_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.new_worker = new_worker,
	.merge_worker = merge_worker,
	.free_worker = free,
	.add_spe_record = calls_add_spe_record,
	.add_call = add_call,
	.add_self = add_call,
	.commit = calls_commit_spe_records,
	.take_sample = calls_take_sample,
	.take_record = calls_take_record,
	.finish = finish,
	.close = close_output,
	.write = write_aggregate,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};
