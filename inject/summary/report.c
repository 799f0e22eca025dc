#include "inject/summary/report.h"

#include <inttypes.h>

#include "base/readable.h"
#include "inject/code/kernel.h"
#include "inject/code/save.h"
#include "inject/output/attrs.h"
#include "inject/summary/advice.h"

static int by_path(const void *left, const void *right)
{
	const struct code_file *a = *(const struct code_file *const *)left;
	const struct code_file *b = *(const struct code_file *const *)right;
	int order = strcmp(a->path, b->path);

	if (!order)
		order = memcmp(a->id.bytes, b->id.bytes, BUILD_ID_MAX);
	return order || !a->assumption || !b->assumption ? order
							 : strcmp(a->assumption, b->assumption);
}

static int by_loss(const void *left, const void *right)
{
	const struct code_file *a = *(const struct code_file *const *)left;
	const struct code_file *b = *(const struct code_file *const *)right;

	if (a->missing_bytes != b->missing_bytes)
		return a->missing_bytes > b->missing_bytes ? -1 : 1;
	if (a->gaps != b->gaps)
		return a->gaps > b->gaps ? -1 : 1;
	return by_path(left, right);
}

static void sort_files(const struct code_file **files, size_t count,
		       int (*compare)(const void *left, const void *right))
{
	if (count)
		qsort(files, count, sizeof(const struct code_file *), compare);
}

/* SPE and BRBE lose nothing without the code, but a table of it then has no functions. */
static bool lacks_names(const struct conversion *conversion, const struct code_file *file)
{
	const struct needs *needs = &conversion->output.needs;

	return (needs->calls || needs->chooses_spe_records) && file_has_run(file) && !file->image &&
	       !(file->mode == MODE_KERNEL &&
		 code_store_kallsyms(&conversion->sideband.store, file)->list.count);
}

static void gather_files(struct report *report, const struct code_store *store)
{
	const struct code_file *most_contradicted = NULL;

	for (size_t i = 0; i < store->files.count; i++) {
		const struct code_file *file = store->files.items[i];

		if (file->gaps || lacks_names(report->conversion, file))
			*vec_add(&report->missing) = file;
		if (file->hit && file->assumption)
			*vec_add(&report->assumed) = file;
		if (file_has_run(file) && file->image)
			*vec_add(&report->used) = file;
		if (file_has_run(file) && report->conversion->settings->given->save_code &&
		    file_why_unsaved(file))
			*vec_add(&report->unsaved) = file;
		if (file_has_run(file) && file->code_dir_path && !file_is_refuted(file))
			*vec_add(&report->from_code_dirs) = file;
		report->has_wrong_vmlinux |=
			file->kind == FILE_KERNEL && file->refutes_named_kernel;
		if (file->mismatches > (most_contradicted ? most_contradicted->mismatches : 0))
			most_contradicted = file;
	}
	sort_files(report->missing.items, report->missing.count, by_loss);
	sort_files(report->used.items, report->used.count, by_path);
	sort_files(report->unsaved.items, report->unsaved.count, by_path);
	sort_files(report->assumed.items, report->assumed.count, by_path);
	sort_files(report->from_code_dirs.items, report->from_code_dirs.count, by_path);
	if (most_contradicted)
		note("the trace contradicts the code of %s; is it the file that ran?",
		     file_listed_name(most_contradicted));
}

/* Two kinds of trace may make events of one name. */
static void count_event(struct report *report, const char *name, uint64_t samples)
{
	size_t i = 0;

	while (i < report->event_count && strcmp(report->events[i].name, name) != 0)
		i++;
	report->event_count += i == report->event_count;
	report->events[i].name = name;
	report->events[i].samples += samples;
	report->samples += samples;
}

static const char *unmatched_option(const struct filter_outcome *outcome)
{
	if (!outcome->time_matched)
		return "--time";
	if (!outcome->cpu_matched)
		return "--cpu";
	if (!outcome->pid_matched)
		return "--pid";
	return outcome->tid_matched ? "the combination of filters" : "--tid";
}

static void explain_empty_filter(const struct conversion *conversion, struct interval span)
{
	const uint64_t second = 1000000000;
	const struct filter_outcome *outcome = &conversion->output.filter_outcome;
	uint64_t first = outcome->dropped_any ? outcome->first_time : span.first;
	uint64_t last = max64(outcome->last_time, span.last);

	if (outcome->kept_any || (!outcome->dropped_any && !conversion->stats.unwanted_bytes &&
				  !conversion->stats.has_early_trace))
		return;
	if (span.first)
		first = min64(first, span.first);
	if (conversion->plan.timed && last)
		note("%s matched no sample; the %s runs from %" PRIu64 ".%09" PRIu64 " to %" PRIu64
		     ".%09" PRIu64 " s",
		     unmatched_option(outcome),
		     conversion->plan.has_etm || conversion->plan.has_spe ? "trace" : "recording",
		     first / second, first % second, last / second, last % second);
	else
		note("%s matched no sample; the recording has no times", unmatched_option(outcome));
}

static void explain_cut_chains(const struct conversion *conversion)
{
	const struct stats *stats = &conversion->stats;
	uint64_t depth = conversion->settings->itrace.chain_depth;

	if (!stats->cut_chains)
		return;
	note("%" PRIu64 " of %" PRIu64 " call chains were cut at a depth of %" PRIu64
	     " and lack their outermost callers%s",
	     stats->cut_chains, stats->chains, depth,
	     depth == ITRACE_MAX_DEPTH	    ? ""
	     : conversion->plan.call_chains ? "; give g a larger number in --itrace"
					    : "; give G a larger number in --itrace");
}

void report_gather(struct report *report, const struct conversion *conversion)
{
	*report = (struct report){ .conversion = conversion,
				   .losses = losses_of(&conversion->stats) };
	if (conversion->prescan.done)
		report->span = plan_span(&conversion->plan, &conversion->prescan.span);
	else if (conversion->plan.timed)
		report->span = plan_span(&conversion->plan, &conversion->stats.span);
	gather_files(report, &conversion->sideband.store);
	for (unsigned kind = 0; kind < SAMPLE_KIND_COUNT; kind++) {
		if (conversion->plan.periods[kind])
			count_event(report, sample_kind_name(kind),
				    conversion->output.counts[kind]);
	}
	if (conversion->stats.counted_without_time)
		note("some trace has no usable timestamps; there, the period counts instructions");
	explain_cut_chains(conversion);
	explain_empty_filter(conversion, report->span);
}

void report_free(struct report *report)
{
	vec_free(&report->missing);
	vec_free(&report->used);
	vec_free(&report->unsaved);
	vec_free(&report->assumed);
	vec_free(&report->from_code_dirs);
}

struct ti_stats report_stats(const struct report *report)
{
	const struct stats *stats = &report->conversion->stats;

	return (struct ti_stats){
		.trace_bytes = stats->trace_bytes,
		.instructions = stats->instructions,
		.spe_records = stats->spe_records,
		.samples = report->samples,
		.gaps = stats_losses(stats),
		.missing_files = report->missing.count,
		.loss_percent = percent_of(report->losses.bytes, report->losses.whole),
		.input_was_cut = stats->input_was_cut,
	};
}

#define NOTHING_DECODED "%s: none of the trace could be decoded: "

static int explain_nothing_decoded(const struct report *report)
{
	const struct stats *stats = &report->conversion->stats;
	const char *input = reader_name(report->conversion->reader);

	if (report->missing.count) {
		const struct code_file *file = report->missing.items[0];
		char *advice = advice_text(file, &report->conversion->settings->code);

		error_record(FAILURE_LOSS, NO_OFFSET, NOTHING_DECODED "%s: %s", input,
			     file_listed_name(file), advice);
		free(advice);
		return -1;
	}
	if (!stats->trace_bytes)
		return fail_as(FAILURE_LOSS,
			       NOTHING_DECODED
			       "the bytes that its AUX records announce are missing",
			       input);
	if (stats->unknown_source_bytes > stats->etm.unsynced_bytes)
		return fail_as(
			FAILURE_LOSS,
			NOTHING_DECODED
			"its trace IDs belong to no CPU in the metadata, and the CPUs' trace units differ",
			input);
	if (stats->gaps[GAP_CODE_MISMATCH])
		return fail_as(FAILURE_LOSS,
			       NOTHING_DECODED "it contradicts the code that was found", input);
	if (stats->etm.unsynced_bytes)
		return fail_as(FAILURE_LOSS,
			       NOTHING_DECODED "it has no sync point with valid trace after it",
			       input);
	return fail_as(FAILURE_LOSS, NOTHING_DECODED "it is damaged or cut short", input);
}

static int judge_strictly(const struct conversion *conversion)
{
	const struct stats *stats = &conversion->stats;
	uint64_t bytes = stats->lost_bytes + stats->unknown_source_bytes;

	if (conversion->stats.input_was_cut)
		return fail_as(FAILURE_LOSS, "--strict: the recording is cut short");
	if (bytes)
		return fail_as(FAILURE_LOSS,
			       "--strict: %" PRIu64 " bytes of trace are lost or of no known CPU",
			       bytes);
	for (unsigned reason = GAP_TRACE_ON + 1; reason < GAP_REASON_COUNT; reason++) {
		if (stats->gaps[reason])
			return fail_as(FAILURE_LOSS, "--strict: trace was lost (%s)",
				       gap_reason_name(reason));
	}
	return 0;
}

static int judge_loss(const struct losses *losses, double limit)
{
	char share[PERCENT_TEXT_SIZE];

	if (percent_of(losses->bytes, losses->whole) <= limit)
		return 0;
	return fail_as(FAILURE_LOSS,
		       "--max-loss %g: %s of the trace was lost (%" PRIu64 " of %" PRIu64 " bytes)",
		       limit, percent_text(losses->bytes, losses->whole, share), losses->bytes,
		       losses->whole);
}

int report_judge(const struct report *report)
{
	const struct conversion *conversion = report->conversion;
	const struct ti_settings *given = conversion->settings->given;
	const struct stats *stats = &conversion->stats;
	bool has_lost = stats->lost_bytes || stats->unknown_source_bytes ||
			stats->etm.unsynced_bytes || stats_losses(stats);

	/* A dump is how one finds out why. With --binary, another build may well have run. */
	if (has_lost && !stats->unwanted_bytes && !stats->instructions && !stats->spe_records &&
	    conversion->settings->format->medium != MEDIUM_DUMP &&
	    !(given->binary && report->missing.count))
		return explain_nothing_decoded(report);
	if (given->strict && judge_strictly(conversion))
		return -1;
	return given->has_max_loss ? judge_loss(&report->losses, given->max_loss) : 0;
}
