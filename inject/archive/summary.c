#include "inject/archive/summary.h"

#include "base/escape.h"
#include "base/readable.h"
#include "inject/archive/archive.h"
#include "inject/summary/json.h"
#include "inject/summary/text.h"

enum {
	MAX_FILES_SHOWN = 5
};

static void print_count(FILE *out, const char *before, uint64_t count, const char *after)
{
	fputs(before, out);
	print_number(out, count);
	fputs(after, out);
}

static void print_recordings(FILE *out, const char *before, uint64_t count)
{
	print_count(out, before, count, count == 1 ? " recording" : " recordings");
}

static void print_left_out(size_t count, const char *one, const char *many, FILE *out)
{
	if (!count)
		return;
	print_label(out, "Left out");
	print_number(out, count);
	fprintf(out, " %s\n", count == 1 ? one : many);
}

static void print_files(const struct archive *archive, FILE *out)
{
	bool adds_up = archive->settings->format->adds_up;

	print_label(out, "Files");
	print_count(out, "", archive->counts[FILE_CONVERTED], adds_up ? " added up" : " converted");
	if (!adds_up)
		print_count(out, ", ", archive->counts[FILE_UP_TO_DATE], " up to date");
	print_count(out, ", ", archive->counts[FILE_FAILED], " failed");
	if (archive->inputs.other_files)
		print_count(out, ", ", archive->inputs.other_files, " passed over as no recording");
	fputc('\n', out);
	print_left_out(archive->inputs.links, "link to a recording that is counted",
		       "links to recordings that are counted", out);
	print_left_out(archive->inputs.converted, "earlier output; name it to use it",
		       "earlier outputs; name them to use them", out);
	print_label(out, "Bytes");
	print_size(out, archive->totals.input_bytes);
	fputs(" in, ", out);
	if (!adds_up) {
		print_size(out, archive->totals.output_bytes);
		fputs(" out, ", out);
	}
	fprintf(out, "in %.2f s\n", archive->seconds);
}

static void print_losses(const struct totals *totals, FILE *out)
{
	char share[PERCENT_TEXT_SIZE];

	print_label(out, "Lost");
	if (totals->lost_bytes)
		fprintf(out, "%s of the trace",
			percent_text(totals->lost_bytes, totals->whole_bytes, share));
	else
		fputs(totals->with_losses ? "an unknown amount" : "nothing", out);
	if (totals->with_losses)
		print_recordings(out, ", in ", totals->with_losses);
	fputc('\n', out);
	if (!totals->with_warnings)
		return;
	print_label(out, "Unsure");
	print_recordings(out, "of threads, mappings or code in ", totals->with_warnings);
	fputs("; --summary has the details\n", out);
}

static void print_wanted(const struct archive *archive, const char *label,
			 const struct wanted_list *wanted, FILE *out)
{
	size_t count = wanted->list.count;
	size_t shown = archive->settings->given->verbose ? count : min64(count, MAX_FILES_SHOWN);
	char id[BUILD_ID_TEXT_SIZE];

	for (size_t i = 0; i < shown; i++) {
		const struct wanted_code *code = wanted->list.items[i];

		print_label(out, label);
		print_escaped(out, code->path);
		fprintf(out, "%s%s, ", code->id.size ? ", build ID " : "",
			build_id_text(&code->id, id));
		if (code->lost_bytes) {
			print_size(out, code->lost_bytes);
			fputs(" of trace ", out);
		}
		print_recordings(out, "in ", code->recordings);
		fputc('\n', out);
		print_label(out, "");
		print_escaped(out, code->reason);
		fputc('\n', out);
	}
	if (shown < count) {
		print_label(out, label);
		fprintf(out, "%zu more; -v lists them\n", count - shown);
	}
}

void archive_print_text(const void *subject, FILE *out)
{
	const struct archive *archive = subject;

	if (archive->only)
		(error_cause() ? summary_print_missing : summary_print_text)(&archive->only->report,
									     out);
	if (!archive->next)
		return;
	print_files(archive, out);
	if (archive->counts[FILE_CONVERTED] || archive->counts[FILE_UP_TO_DATE])
		print_losses(&archive->totals, out);
	print_wanted(archive, "Missing", &archive->totals.missing, out);
	print_wanted(archive, "Unsaved", &archive->totals.unsaved, out);
	aggregate_print_text(&archive->aggregate, out);
}

static void put_wanted(struct json *json, const char *key, const struct wanted_list *wanted)
{
	char id[BUILD_ID_TEXT_SIZE];

	json_begin(json, key, '[');
	for (size_t i = 0; i < wanted->list.count; i++) {
		const struct wanted_code *code = wanted->list.items[i];

		json_begin(json, NULL, '{');
		json_string(json, "path", code->path);
		json_string(json, "build_id", code->id.size ? build_id_text(&code->id, id) : NULL);
		json_string(json, "reason", code->reason);
		json_number(json, "recordings", code->recordings);
		json_number(json, "lost_bytes", code->lost_bytes);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_recording(struct json *json, const struct archive *archive, size_t index)
{
	static const char *const names[FILE_STATUS_COUNT] = { "not_reached", "converted",
							      "up_to_date", "failed" };
	const struct file_result *result = &archive->results[index];
	char *output = output_path_of(archive->settings, &archive->inputs.recordings.items[index]);

	json_begin(json, NULL, '{');
	json_string(json, "input", archive->inputs.recordings.items[index].path);
	json_string(json, "output", output);
	json_string(json, "status", names[result->status]);
	json_string(json, "error", result->failure);
	json_number(json, "input_bytes", archive->inputs.recordings.items[index].size);
	json_number(json, "output_bytes", result->output_bytes);
	fputs(result->json ? result->json : "", json->out);
	json_end(json, '}');
	free(output);
}

static void put_totals(struct json *json, const struct archive *archive)
{
	const struct totals *totals = &archive->totals;

	json_number(json, "converted", archive->counts[FILE_CONVERTED]);
	json_number(json, "up_to_date", archive->counts[FILE_UP_TO_DATE]);
	json_number(json, "failed", archive->counts[FILE_FAILED]);
	json_number(json, "passed_over", archive->inputs.other_files);
	json_number(json, "links", archive->inputs.links);
	json_number(json, "earlier_outputs", archive->inputs.converted);
	json_number(json, "input_bytes", totals->input_bytes);
	json_number(json, "output_bytes", totals->output_bytes);
	json_number(json, "instructions", totals->stats.instructions);
	json_number(json, "spe_records", totals->stats.spe_records);
	json_begin(json, "loss", '{');
	json_number(json, "bytes", totals->lost_bytes);
	json_real(json, "percent", totals->stats.loss_percent);
	json_number(json, "of_bytes", totals->whole_bytes);
	json_end(json, '}');
	put_wanted(json, "missing_code", &totals->missing);
	put_wanted(json, "unsaved_code", &totals->unsaved);
}

void archive_print_json(const void *subject, FILE *out)
{
	const struct archive *archive = subject;
	struct json json = { .out = out };

	if (archive->only) {
		summary_print_json(&archive->only->report, out);
		return;
	}
	summary_begin_json(&json, archive->settings);
	put_totals(&json, archive);
	json_begin(&json, "recordings", '[');
	for (size_t i = 0; archive->results && i < archive->inputs.recordings.count; i++)
		put_recording(&json, archive, i);
	json_end(&json, ']');
	aggregate_print_json(&archive->aggregate, &json);
	summary_put_notes(&json);
	summary_end_json(&json);
}
