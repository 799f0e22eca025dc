/*
 * What every kind of output answers to. The add functions may run on any thread, each into a batch
 * of its own. All others run one at a time, in the order of the recording. A function that a
 * consumer has no use for is NULL.
 */
#ifndef INJECT_OUTPUT_CONSUMER_H
#define INJECT_OUTPUT_CONSUMER_H

#include "decode/etm/flow/piece.h"
#include "decode/spe/parser.h"
#include "format/sample.h"
#include "inject/code/file.h"
#include "inject/input/ingest.h"
#include "inject/input/task.h"
#include "inject/output/aggregate.h"
#include "inject/plan.h"
#include "inject/sideband/lookup.h"

struct activation;
struct batch;
struct output;
struct stack;
struct ledger;
struct ledger_end;

/* The plan follows from these. */
struct needs {
	bool samples;	  /* those that --itrace asks for */
	bool call_stacks; /* on them, which takes all CPUs in the order of time */
	bool chains; /* for add_chain(): ETM's instruction samples, each with all its callers */
	bool branches, ranges, spe_records; /* every one */
	bool range_counts;		    /* finish() finds them in the output */
	bool record_counts;	  /* likewise in its worker; SPE's records then give no ranges */
	bool chooses_spe_records; /* only those of the events that --itrace asks for */
	bool calls;		  /* ETM's. open() sets the output's `names` for them */
	bool call_times, recursion, thread_names; /* what their stacks and frames must tell */
	bool pieces;				  /* whole, with all timestamps and counters */
};

/* At the pace of the trace around a sample. Without trace time, `nanoseconds` is 0. */
struct period_worth {
	uint64_t instructions, nanoseconds;
};

#define ABOVE_NOTHING SIZE_MAX

/* A time in which a thread runs none of the code of the function that it is in. */
struct absence {
	enum absence_kind {
		ABSENCE_HANDLED, /* an exception, whose handler is reported too */
		ABSENCE_BUSY,	 /* it runs code that the trace does not show */
		ABSENCE_IDLE,	 /* it does not run, or is not known to */
	} kind;
	uint32_t label;
	size_t above; /* that many of the stack's activations; or ABOVE_NOTHING, nor any root */
	uint64_t since, until;
};

/* A piece of trace as it was decoded. */
struct decoded_piece {
	const struct piece *piece;
	const struct etm_piece *etm; /* NULL for SPE */
	const struct flow *flows;    /* two, without lazy marks */
	const struct spe_records *spe;
};

struct consumer {
	struct needs (*needs)(const struct settings *settings);

	/*
	 * The first is for the file, and the second for each recording that goes into it. Each may
	 * set its `state`, and is closed whether or not it succeeds.
	 */
	int (*open_aggregate)(struct aggregate *aggregate);
	int (*open)(struct output *output, const struct ingest *ingest);

	/*
	 * A worker's `state`, in which the add functions gather what needs no order. Before
	 * finish(), each thread's is merged into that of the output's own worker.
	 */
	void *(*new_worker)(const struct output *output);
	void (*merge_worker)(struct output *output, void *worker);
	void (*free_worker)(void *worker);

	void (*add_sample)(struct batch *batch, enum sample_kind kind, const struct sample *sample);
	/*
	 * `worth` is what the sample's period stands for. `space_born` is as in the sites of the
	 * chain's user frames.
	 */
	void (*add_chain)(struct batch *batch, const struct sample *sample, const struct site *site,
			  uint64_t space_born, struct period_worth worth);
	/* `first` is the first instruction's address; the sample is of the last, and counts them.
	 */
	void (*add_range)(struct batch *batch, uint64_t first, const struct sample *sample);
	void (*add_spe_record)(struct batch *batch, const struct spe_record *record,
			       const struct site *site, const struct sample *sample);
	void (*add_loss)(struct batch *batch, enum gap_reason reason, const struct sample *place);
	/* The function ends, or is hidden, at the stack's time. Its callers' come later. */
	void (*add_call)(struct batch *batch, struct stack *stack, struct activation *call);
	/* Calls of fewer nanoseconds than this need not be reported. It may rise at any time. */
	uint64_t (*shortest_call)(const struct output *output);
	/* The function goes on, but its `self` starts again from 0. */
	void (*add_self)(struct batch *batch, struct stack *stack, struct activation *call);
	void (*add_absence)(struct batch *batch, struct stack *stack,
			    const struct absence *absence);
	/*
	 * What those three have put in a root's ledger goes to the worker's state, or else to
	 * `outer`. Such a consumer's commit() calls ledgers_commit().
	 */
	void (*add_ledger)(void *worker, const struct ledger *ledger, const struct ledger_end *end,
			   struct ledger *outer);
	int (*commit)(struct output *output, const struct buffer *batch);

	int (*take_piece)(struct output *output, const struct decoded_piece *decoded);
	/* The recording's own. `replace` and `changes` are as for sample_rewrite(), or 0 and NULL.
	 */
	int (*take_sample)(struct output *output, const struct entry *entry, uint64_t replace,
			   const struct sample *changes);
	int (*take_record)(struct output *output, const struct entry *entry);
	/* Once for each file that ran. */
	void (*take_file)(struct output *output, const struct code_file *file);
	/* Nothing later is older than `watermark`. */
	void (*end_round)(struct output *output, uint64_t watermark);
	/* The input has run dry for now. */
	int (*flush)(struct output *output);

	/* The recording has ended. It may be added to the aggregate, under its lock. */
	int (*finish)(struct output *output, const struct header *input);
	void (*close)(struct output *output);

	/* All recordings have ended. It completes the file. */
	int (*write)(struct aggregate *aggregate);
	/* These add to the summaries. Only the second is called after a failure too. */
	void (*print_text)(const struct aggregate *aggregate, FILE *out);
	void (*print_json)(const struct aggregate *aggregate, struct json *json);
	/* For an output that is more than the aggregate's `destination`. */
	int (*publish)(struct aggregate *aggregate);
	void (*close_aggregate)(struct aggregate *aggregate);
};

/* inject/output/formats.c has the others. */
extern const struct consumer callback_consumer;

/* For the table of formats too. */
#define PROFILE_INDEX "index.csv"
bool is_record_table(const char *path, uint64_t size);
bool is_timeline(const char *path, uint64_t size);

const struct consumer *consumer_for(const struct settings *settings) NEVER_NULL;
struct needs needs_of(const struct settings *settings);

#endif
