/* --format=folded: one tree of call stacks for each recording, and one for their aggregate. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/readable.h"
#include "inject/output/calls/calls.h"
#include "inject/stacks/tree.h"

enum {
	MAX_FRAMES = 512 /* in a line, with the thread's name */
};

struct folded {
	struct calls_aggregate calls;
	struct call_tree *tree;
};

static bool weighs_time(const struct settings *settings)
{
	return settings->given->weight != TI_WEIGHT_INSTRUCTIONS;
}

static struct needs needs(const struct settings *settings)
{
	return (struct needs){ .calls = true,
			       .call_times =
				       weighs_time(settings) || settings->filter.times.list.count,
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
	static const char *const options[] = {
		[TI_WEIGHT_TIME] = "--weight=time", [TI_WEIGHT_WALL] = "--weight=wall"
	};
	int result = calls_open(output, ingest, options[output->plan->settings->given->weight]);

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

/* Where weights go: to the tree, or to the ledger of a root whose callers may yet be proved. */
struct sink {
	struct tree_cache *cache;
	struct ledger *ledger; /* or NULL */
	uint32_t callers;      /* that have been proved for that */
	bool is_whole;
};

static inline struct sink sink_of(struct batch *batch, struct root *root)
{
	return (struct sink){ batch->worker->state, root->is_pending ? root_ledger(root) : NULL,
			      root->callers, root->is_whole };
}

static inline uint32_t child_of(const struct sink *sink, uint32_t parent, uint32_t label)
{
	if (!label)
		return parent;
	return sink->ledger ? ledger_child(sink->ledger, parent, label)
			    : tree_child(sink->cache, parent, label);
}

static inline void add_weight(const struct sink *sink, uint32_t parent, uint32_t label,
			      uint64_t weight)
{
	uint32_t node;

	if (!sink->ledger) {
		tree_add(sink->cache, parent, label, weight);
		return;
	}
	node = ledger_child(sink->ledger, parent, label);
	sink->ledger->nodes.items[node].weights[0] += weight;
}

/* The node above a root's oldest function. */
static uint32_t top_node(const struct sink *sink, uint32_t thread_name)
{
	uint32_t thread =
		child_of(sink, sink->ledger ? ledger_after(sink->ledger, sink->callers) : TREE_ROOT,
			 thread_name);

	return sink->ledger || sink->is_whole ? thread : child_of(sink, thread, LABEL_UNKNOWN);
}

/* That of the last of the first `count` activations. They are given theirs, if they lack them. */
static inline uint32_t node_of(const struct sink *sink, const struct stack *stack, size_t count)
{
	struct activation *calls = stack->activations.items;
	size_t next = count;
	uint32_t node;

	while (next > stack->root.first && !calls[next - 1].node)
		next--;
	node = next > stack->root.first ? calls[next - 1].node : top_node(sink, stack->name);
	for (; next < count; next++)
		calls[next].node = node = child_of(sink, node, calls[next].label);
	return node;
}

static void add_call(struct batch *batch, struct stack *stack, struct activation *call)
{
	const struct sink sink = sink_of(batch, &stack->root);

	add_weight(&sink, node_of(&sink, stack, (size_t)(call - stack->activations.items)),
		   call->label,
		   weighs_time(batch->output->plan->settings) ? call->self.nanoseconds
							      : call->self.instructions);
}

static void add_absence(struct batch *batch, struct stack *stack, const struct absence *absence)
{
	enum ti_weight weight = batch->output->plan->settings->given->weight;
	struct sink sink = { .cache = batch->worker->state, .is_whole = true };

	if (weight == TI_WEIGHT_INSTRUCTIONS || absence->kind == ABSENCE_HANDLED ||
	    (weight == TI_WEIGHT_TIME && absence->kind == ABSENCE_IDLE))
		return;
	if (absence->above != ABOVE_NOTHING)
		sink = sink_of(batch, &stack->root);
	add_weight(&sink,
		   absence->above == ABOVE_NOTHING ? top_node(&sink, stack->name)
						   : node_of(&sink, stack, absence->above),
		   absence->label, time_in_windows(batch->output, absence->since, absence->until));
}

/* For each number of callers that had been proved: the node of those that were proved later. */
static void list_prefixes(const struct sink *sink, const struct ledger *ledger,
			  uint32_t thread_name, uint32_t *prefixes)
{
	prefixes[ledger->callers.count] = top_node(sink, thread_name);
	for (size_t i = ledger->callers.count; i--;)
		prefixes[i] = child_of(sink, prefixes[i + 1], ledger->callers.items[i]);
}

static void add_ledger(void *worker, const struct ledger *ledger, const struct ledger_end *end,
		       struct ledger *outer)
{
	const struct sink sink = { worker, outer, end->outer_callers, end->is_whole };
	const struct ledger_node *nodes = ledger->nodes.items;
	uint32_t *places =
		xcalloc(ledger->nodes.count + ledger->callers.count + 1, sizeof(*places));
	uint32_t *prefixes = places + ledger->nodes.count, thread_name = NO_LABEL;

	for (size_t i = 1; i < ledger->nodes.count; i++) {
		const struct ledger_node *node = &nodes[i], *parent = &nodes[node->parent];

		if (parent->parent) {
			places[i] = child_of(&sink, places[node->parent], node->label);
			add_weight(&sink, places[node->parent], node->label, node->weights[0]);
		} else if (node->parent) {
			if (node->label != thread_name)
				list_prefixes(&sink, ledger, thread_name = node->label, prefixes);
			places[i] = prefixes[parent->label];
		}
	}
	free(places);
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

	tree_visit(folded->tree, &folded->calls.labels, MAX_FRAMES,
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
	.add_absence = add_absence,
	.add_ledger = add_ledger,
	.commit = calls_commit,
	.take_sample = calls_take_sample,
	.take_record = calls_take_record,
	.finish = finish,
	.close = close_output,
	.write = write_aggregate,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};
