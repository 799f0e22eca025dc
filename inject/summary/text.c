#include "inject/summary/text.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/readable.h"
#include "inject/code/save.h"
#include "inject/code/zip_entry.h"
#include "inject/summary/advice.h"

enum {
	MAX_FILES_SHOWN = 8
};

/* A labelled list, which is left out if it stays empty. */
struct line {
	FILE *out;
	const char *label;
	bool has_items;
};

static FILE *next_item(struct line *line)
{
	if (line->has_items)
		fputs(", ", line->out);
	else
		print_label(line->out, line->label);
	line->has_items = true;
	return line->out;
}

static void end_line(const struct line *line)
{
	if (line->has_items)
		fputc('\n', line->out);
}

static void add_count(struct line *line, uint64_t count, const char *one, const char *many)
{
	if (!count)
		return;
	print_number(next_item(line), count);
	fprintf(line->out, " %s", count == 1 ? one : many);
}

static void add_bytes(struct line *line, uint64_t bytes, const char *what)
{
	if (!bytes)
		return;
	print_size(next_item(line), bytes);
	fprintf(line->out, " %s", what);
}

static void print_decoded(const struct conversion *conversion, FILE *out)
{
	const struct stats *stats = &conversion->stats;
	struct line line = { out, "Decoded", false };

	add_bytes(&line, stats->unwanted_bytes ? stats->source_bytes : stats->trace_bytes,
		  stats->unwanted_bytes ? "of trace that --time needs" : "of trace");
	add_count(&line, stats->instructions, "instruction", "instructions");
	add_count(&line, stats->spe_records, "SPE record", "SPE records");
	add_count(&line, stats->brbe.samples, "BRBE stack", "BRBE stacks");
	if (line.has_items)
		fprintf(out, " in %.2f s", conversion->seconds);
	else
		fputs(stats->unwanted_bytes ? "nothing: no trace lies within --time"
					    : "nothing: the recording holds no Arm trace",
		      next_item(&line));
	end_line(&line);
}

static void print_span(struct interval span, FILE *out)
{
	const uint64_t second = 1000000000;
	double milliseconds = (double)(span.last - span.first) / 1e6;

	if (!span.first)
		return;
	print_label(out, "Span");
	fprintf(out, "%.3f %s, from %" PRIu64 ".%06" PRIu64 " s\n",
		milliseconds < 1000 ? milliseconds : milliseconds / 1000,
		milliseconds < 1000 ? "ms" : "s", span.first / second, span.first % second / 1000);
}

static void print_samples(const struct report *report, FILE *out)
{
	struct line line = { out, "Samples", false };

	for (size_t i = 0; i < report->event_count; i++)
		add_count(&line, report->events[i].samples, report->events[i].name,
			  report->events[i].name);
	if (report->event_count && !line.has_items)
		fputs("none", next_item(&line));
	end_line(&line);
}

static void print_period(const struct conversion *conversion, FILE *out)
{
	const struct itrace *itrace = &conversion->settings->itrace;
	const struct plan *plan = &conversion->plan;
	struct line line = { out, "Period", false };

	add_count(&line, plan->periods[ETM_INSTRUCTIONS],
		  plan->unit == UNIT_INSTRUCTIONS ? "instruction" : period_unit_name(plan->unit),
		  period_unit_name(plan->unit));
	if (line.has_items && plan->period_is_automatic)
		fputs(" (automatic; set it with --itrace=i1000i)", out);
	else if (line.has_items && itrace->period && itrace->unit != plan->unit)
		fputs(plan->branch_stacks ? " (not time: branch stacks need a count)"
					  : " (not time: the trace has no usable timestamps)",
		      out);
	end_line(&line);
}

static void add_share(struct line *line, const struct losses *losses, uint64_t bytes)
{
	char share[PERCENT_TEXT_SIZE];

	if (bytes)
		fprintf(next_item(line), "%s of the trace",
			percent_text(bytes, losses->whole, share));
}

static void print_losses(const struct report *report, FILE *out)
{
	static const char *const names[GAP_REASON_COUNT][2] = {
		[GAP_OVERFLOW] = { "overflow", "overflows" },
		[GAP_TRUNCATED] = { "truncated buffer", "truncated buffers" },
		[GAP_BAD_TRACE] = { "stretch of bad trace", "stretches of bad trace" },
		[GAP_MISSING_CODE] = { "gap in missing code", "gaps in missing code" },
		[GAP_CODE_MISMATCH] = { "code mismatch", "code mismatches" },
		[GAP_UNTRACED_PATH] = { "untraced path", "untraced paths" },
		[GAP_UNDECIDED] = { "undecided patch site", "undecided patch sites" },
	};
	const struct conversion *conversion = report->conversion;
	const struct losses *losses = &report->losses;
	const struct stats *stats = &conversion->stats;
	struct line line = { out, "Lost", false };

	add_share(&line, losses, losses->bytes);
	if (conversion->stats.input_was_cut)
		fputs("the end of the recording", next_item(&line));
	add_bytes(&line, stats->lost_bytes, "not in the file");
	add_bytes(&line, stats->unknown_source_bytes, "of unknown CPUs");
	add_bytes(&line, losses->by_cause[LOSS_UNSYNCED], "before sync points");
	for (unsigned reason = GAP_TRACE_ON + 1; reason < GAP_REASON_COUNT; reason++)
		add_count(&line, stats->gaps[reason], names[reason][0], names[reason][1]);
	if (!line.has_items && stats->trace_bytes)
		fputs("nothing", next_item(&line));
	end_line(&line);
}

static void print_inference(const struct stats *stats, FILE *out)
{
	struct line line = { out, "Inferred", false };

	add_count(&line, stats->etm.inferred_sites, "path through a kernel patch site",
		  "paths through kernel patch sites");
	end_line(&line);
}

static void print_changes(const struct stats *stats, FILE *out)
{
	struct line unsure = { out, "Unsure", false }, mended = { out, "Mended", false };
	struct line dropped = { out, "Dropped", false };

	add_count(&unsure, stats->ambiguous_mappings, "ambiguous mapping", "ambiguous mappings");
	add_count(&unsure, stats->ambiguous_threads, "ambiguous thread", "ambiguous threads");
	end_line(&unsure);
	add_count(&mended, stats->brbe.types_mended, "branch type", "branch types");
	add_count(&mended, stats->brbe.reserved_cleared, "entry with reserved bits",
		  "entries with reserved bits");
	add_count(&mended, stats->brbe.entries_removed, "entry against the filter",
		  "entries against the filter");
	add_count(&mended, stats->brbe.runs_refuted, "run that the code rules out",
		  "runs that the code rules out");
	end_line(&mended);
	add_count(&dropped, stats->dropped_records, "record that older perf rejects",
		  "records that older perf rejects");
	if (dropped.has_items)
		fputs(" (see --keep-unknown)", out);
	end_line(&dropped);
}

static void print_file(const struct report *report, const char *label, const struct code_file *file,
		       const char *explanation, FILE *out)
{
	struct line line = { out, label, false };
	char id[BUILD_ID_TEXT_SIZE];

	print_escaped(next_item(&line), file_listed_name(file));
	build_id_text(&file->id, id);
	if (file->id.size)
		fprintf(next_item(&line), "build ID %s", id);
	add_share(&line, &report->losses, file->missing_bytes);
	add_count(&line, file->gaps, "gap", "gaps");
	fputc('\n', out);
	print_label(out, "");
	print_escaped(out, explanation);
	end_line(&line);
}

static size_t files_shown(const struct report *report, size_t count)
{
	return report->conversion->settings->given->verbose ? count : min64(count, MAX_FILES_SHOWN);
}

static void print_files_left(const char *label, size_t count, FILE *out)
{
	if (!count)
		return;
	print_label(out, label);
	fprintf(out, "%zu more; -v lists them\n", count);
}

void summary_print_missing(const void *subject, FILE *out)
{
	const struct report *report = subject;
	size_t shown = files_shown(report, report->missing.count);

	for (size_t i = 0; i < shown; i++) {
		const struct code_file *file = report->missing.items[i];
		char *advice = advice_text(file, &report->conversion->settings->code);

		print_file(report, "Missing", file, advice, out);
		free(advice);
	}
	print_files_left("Missing", report->missing.count - shown, out);
}

static void print_assumed(const struct report *report, FILE *out)
{
	size_t shown = files_shown(report, report->assumed.count);

	for (size_t i = 0; i < shown; i++)
		print_file(report, "Assumed", report->assumed.items[i],
			   report->assumed.items[i]->assumption, out);
	print_files_left("Assumed", report->assumed.count - shown, out);
}

static void print_unsaved(const struct report *report, FILE *out)
{
	size_t shown = files_shown(report, report->unsaved.count);

	for (size_t i = 0; i < shown; i++)
		print_file(report, "Unsaved", report->unsaved.items[i],
			   file_why_unsaved(report->unsaved.items[i]), out);
	print_files_left("Unsaved", report->unsaved.count - shown, out);
}

static void print_details(const struct stats *stats, FILE *out)
{
	struct line line = { out, "Details", false };

	add_count(&line, stats->fragments, "fragment", "fragments");
	add_count(&line, stats->gaps[GAP_TRACE_ON], "pause in tracing", "pauses in tracing");
	add_bytes(&line, stats->etm.opencsd_bytes, "through OpenCSD");
	fputs(stats->used_trace_time ? "dated by the trace" : "not dated by the trace",
	      next_item(&line));
	end_line(&line);
	print_label(out, "Serial");
	fprintf(out, "%.4f s of %.4f s of work\n", stats->serial_seconds, stats->busy_seconds);
}

static void print_option(const char *name, const char *value, FILE *out)
{
	if (!value)
		return;
	fprintf(out, " %s ", name);
	print_shell_word(out, value);
}

/* perf has no --code-dir. With --symfs, it takes its cache from there. */
static void print_cache_command(const struct report *report, FILE *out)
{
	const struct code_settings *code = &report->conversion->settings->code;
	char *cache = code->symfs ? xprintf("%s/.debug", code->symfs) : NULL;
	bool has_files = false;

	for (size_t i = 0; i < report->from_code_dirs.count; i++) {
		const struct code_file *file = report->from_code_dirs.items[i];

		if (!file->id.size || strstr(file->code_dir_path, ZIP_SEPARATOR) ||
		    strchr(file->code_dir_path, ','))
			continue;
		if (!has_files) {
			print_label(out, "Next");
			fputs("perf", out);
			print_option("--buildid-dir", cache ? cache : code->given->buildid_dir,
				     out);
		}
		fputs(has_files ? "," : " buildid-cache --update ", out);
		print_shell_word(out, file->code_dir_path);
		has_files = true;
	}
	fputs(has_files ? "\n" : "", out);
	free(cache);
}

static void print_next_commands(const struct report *report, FILE *out)
{
	const struct conversion *conversion = report->conversion;
	const struct settings *settings = conversion->settings;
	bool is_saved = settings->given->save_code && !report->unsaved.count;
	struct line line = { out, "Next", false };

	if (conversion->output.is_stream || !settings_write_recording(settings))
		return;
	if (!is_saved)
		print_cache_command(report, out);
	fputs("perf", next_item(&line));
	print_option("--buildid-dir",
		     is_saved ? settings->given->save_code : settings->given->buildid_dir, out);
	fputs(" report", out);
	print_option("-i", settings->output, out);
	print_option("--symfs", is_saved ? NULL : settings->given->symfs, out);
	print_option("-k", report->has_wrong_vmlinux ? NULL : settings->given->vmlinux, out);
	print_option("--kallsyms", settings->given->kallsyms, out);
	end_line(&line);
}

void summary_print_text(const void *subject, FILE *out)
{
	const struct report *report = subject;
	const struct conversion *conversion = report->conversion;

	print_decoded(conversion, out);
	print_span(report->span, out);
	print_samples(report, out);
	print_period(conversion, out);
	print_losses(report, out);
	print_inference(&conversion->stats, out);
	print_changes(&conversion->stats, out);
	print_assumed(report, out);
	summary_print_missing(report, out);
	print_unsaved(report, out);
	if (conversion->settings->given->verbose)
		print_details(&conversion->stats, out);
	aggregate_print_text(conversion->aggregate, out);
	print_next_commands(report, out);
}
