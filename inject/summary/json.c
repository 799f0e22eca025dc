#include "inject/summary/json.h"

#include "base/readable.h"
#include "inject/code/save.h"
#include "inject/summary/advice.h"

enum {
	SUMMARY_VERSION = 1
};

static void put_trace(struct json *json, const struct stats *stats)
{
	json_begin(json, "trace", '{');
	json_number(json, "bytes", stats->trace_bytes);
	json_number(json, "fragments", stats->fragments);
	json_number(json, "late_fragments", stats->late_fragments);
	json_number(json, "unwanted_bytes", stats->unwanted_bytes);
	json_number(json, "lost_bytes", stats->lost_bytes);
	json_number(json, "unknown_source_bytes", stats->unknown_source_bytes);
	json_number(json, "unclaimed_bytes", stats->unclaimed_bytes);
	json_number(json, "unsynced_bytes", stats->etm.unsynced_bytes);
	json_number(json, "opencsd_bytes", stats->etm.opencsd_bytes);
	json_begin(json, "native_bytes", '{');
	json_number(json, "general", stats->etm.loop_bytes[LOOP_GENERAL]);
	json_number(json, "lanes", stats->etm.loop_bytes[LOOP_LANES]);
	json_number(json, "return_stack", stats->etm.loop_bytes[LOOP_RETURN_STACK]);
	json_number(json, "lexed", stats->etm.lexed_bytes);
	json_end(json, '}');
	json_end(json, '}');
	json_number(json, "instructions", stats->instructions);
	json_number(json, "spe_records", stats->spe_records);
}

static void put_share(struct json *json, const struct losses *losses, uint64_t bytes)
{
	json_number(json, "bytes", bytes);
	json_real(json, "percent", percent_of(bytes, losses->whole));
}

static void put_losses(struct json *json, const struct losses *losses)
{
	json_begin(json, "loss", '{');
	put_share(json, losses, losses->bytes);
	json_number(json, "of_bytes", losses->whole);
	json_begin(json, "by_cause", '{');
	for (unsigned cause = LOSS_NONE + 1; cause < LOSS_CAUSE_COUNT; cause++)
		json_number(json, loss_cause_name(cause), losses->by_cause[cause]);
	json_end(json, '}');
	json_end(json, '}');
}

static void put_timing(struct json *json, const struct conversion *conversion)
{
	const struct plan *plan = &conversion->plan;
	const char *without_trace_time = plan->timed ? "aux_record" : "none";

	if (plan->periods[ETM_INSTRUCTIONS]) {
		json_begin(json, "period", '{');
		json_number(json, "value", plan->periods[ETM_INSTRUCTIONS]);
		json_string(json, "unit", period_unit_name(plan->unit));
		json_end(json, '}');
	} else {
		json_string(json, "period", NULL);
	}
	json_string(json, "time", conversion->stats.used_trace_time ? "trace" : without_trace_time);
}

static void put_samples(struct json *json, const struct report *report)
{
	json_begin(json, "samples", '{');
	json_number(json, "total", report->samples);
	json_begin(json, "by_event", '{');
	for (size_t i = 0; i < report->event_count; i++)
		json_number(json, report->events[i].name, report->events[i].samples);
	json_end(json, '}');
	json_end(json, '}');
}

static void put_gaps(struct json *json, const struct stats *stats)
{
	json_begin(json, "gaps", '{');
	for (unsigned reason = 0; reason < GAP_REASON_COUNT; reason++)
		json_number(json, gap_reason_name(reason), stats->gaps[reason]);
	json_end(json, '}');
	json_number(json, "inferred_patch_sites", stats->etm.inferred_sites);
	json_number(json, "ambiguous_mappings", stats->ambiguous_mappings);
	json_number(json, "ambiguous_threads", stats->ambiguous_threads);
	json_number(json, "spe_collisions", stats->spe_collisions);
}

static void begin_file(struct json *json, const struct code_file *file, const char *reason)
{
	char id[BUILD_ID_TEXT_SIZE];

	json_begin(json, NULL, '{');
	json_string(json, "path", file_listed_name(file));
	json_string(json, "build_id", file->id.size ? build_id_text(&file->id, id) : NULL);
	json_string(json, "reason", reason);
}

static void put_missing_code(struct json *json, const struct report *report)
{
	const struct code_settings *given = &report->conversion->settings->code;

	json_begin(json, "missing_code", '[');
	for (size_t i = 0; i < report->missing.count; i++) {
		const struct code_file *file = report->missing.items[i];

		begin_file(json, file, file_shortfall(file));
		json_begin(json, "tried", '[');
		for (size_t j = 0; !file->image && j < file->tried.count; j++)
			json_string(json, NULL, file->tried.items[j]);
		json_end(json, ']');
		json_string(json, "option", advice_option(file, given));
		json_string(json, "remedy", advice_remedy(file, given));
		json_number(json, "gaps", file->gaps);
		json_begin(json, "loss", '{');
		put_share(json, &report->losses, file->missing_bytes);
		json_end(json, '}');
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_assumed_code(struct json *json, const struct report *report)
{
	json_begin(json, "assumed_code", '[');
	for (size_t i = 0; i < report->assumed.count; i++) {
		begin_file(json, report->assumed.items[i], report->assumed.items[i]->assumption);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_brbe(struct json *json, const struct stats *stats)
{
	json_begin(json, "brbe", '{');
	json_number(json, "samples", stats->brbe.samples);
	json_number(json, "entries", stats->brbe.entries);
	json_number(json, "types_mended", stats->brbe.types_mended);
	json_number(json, "reserved_cleared", stats->brbe.reserved_cleared);
	json_number(json, "entries_removed", stats->brbe.entries_removed);
	json_number(json, "runs_refuted", stats->brbe.runs_refuted);
	json_end(json, '}');
}

static void put_used_code(struct json *json, const struct report *report)
{
	char id[BUILD_ID_TEXT_SIZE];

	json_begin(json, "used_code", '[');
	for (size_t i = 0; i < report->used.count; i++) {
		const struct code_file *file = report->used.items[i];

		json_begin(json, NULL, '{');
		json_string(json, "path", file_listed_name(file));
		json_string(json, "build_id", file->id.size ? build_id_text(&file->id, id) : NULL);
		json_string(json, "read_from", image_elf(file->image)->path);
		json_end(json, '}');
	}
	json_end(json, ']');
	json_begin(json, "unsaved_code", '[');
	for (size_t i = 0; i < report->unsaved.count; i++) {
		begin_file(json, report->unsaved.items[i],
			   file_why_unsaved(report->unsaved.items[i]));
		json_end(json, '}');
	}
	json_end(json, ']');
}

void summary_begin_json(struct json *json, const struct settings *settings)
{
	json_begin(json, NULL, '{');
	json_number(json, "version", SUMMARY_VERSION);
	json_string(json, "traceinject", TRACEINJECT_VERSION);
	json_begin(json, "options", '[');
	for (size_t i = 0; i < settings->options.count; i++)
		json_string(json, NULL, settings->options.items[i]);
	json_end(json, ']');
	json_string(json, "input", settings->input);
	json_string(json, "output", settings->output);
	json_string(json, "error", error_cause());
}

void summary_put_notes(struct json *json)
{
	json_begin(json, "notes", '[');
	for (size_t i = 0; note_at(i); i++)
		json_string(json, NULL, note_at(i));
	json_end(json, ']');
}

void summary_put_details(struct json *json, const struct report *report)
{
	const struct conversion *conversion = report->conversion;

	json_boolean(json, "input_cut", conversion->stats.input_was_cut);
	put_trace(json, &conversion->stats);
	put_timing(json, conversion);
	json_begin(json, "span", '{');
	json_number(json, "first_ns", report->span.first);
	json_number(json, "last_ns", report->span.last);
	json_end(json, '}');
	put_samples(json, report);
	json_number(json, "cut_call_chains", conversion->stats.cut_chains);
	put_losses(json, &report->losses);
	put_gaps(json, &conversion->stats);
	put_missing_code(json, report);
	put_assumed_code(json, report);
	put_used_code(json, report);
	put_brbe(json, &conversion->stats);
	json_number(json, "dropped_records", conversion->stats.dropped_records);
	/* An aggregate of many is told of once. */
	if (conversion->aggregate->settings == conversion->settings)
		aggregate_print_json(conversion->aggregate, json);
	summary_put_notes(json);
}

void summary_end_json(struct json *json)
{
	json_end(json, '}');
	fputc('\n', json->out);
}

void summary_print_json(const void *subject, FILE *out)
{
	const struct report *report = subject;
	struct json json = { .out = out };

	summary_begin_json(&json, report->conversion->settings);
	summary_put_details(&json, report);
	summary_end_json(&json);
}
