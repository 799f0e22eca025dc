#include "inject/summary/json.h"

#include <inttypes.h>

#include "base/escape.h"
#include "inject/summary/advice.h"

enum {
	SUMMARY_VERSION = 1
};

struct json {
	FILE *out;
	int depth;
	bool is_empty; /* the innermost object or list */
};

/* `key` is NULL in a list. */
static void start_value(struct json *json, const char *key)
{
	if (json->depth)
		fprintf(json->out, "%s\n%*s", json->is_empty ? "" : ",", 2 * json->depth, "");
	if (key)
		fprintf(json->out, "\"%s\": ", key);
	json->is_empty = false;
}

static void begin(struct json *json, const char *key, char bracket)
{
	start_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->is_empty = true;
}

static void end(struct json *json, char bracket)
{
	json->depth--;
	if (!json->is_empty)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	fputc(bracket, json->out);
	json->is_empty = false;
}

static void put_number(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

static void put_string(struct json *json, const char *key, const char *text)
{
	start_value(json, key);
	print_json_string(json->out, text);
}

static void put_boolean(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

static void put_trace(struct json *json, const struct stats *stats)
{
	begin(json, "trace", '{');
	put_number(json, "bytes", stats->trace_bytes);
	put_number(json, "fragments", stats->fragments);
	put_number(json, "late_fragments", stats->late_fragments);
	put_number(json, "lost_bytes", stats->lost_bytes);
	put_number(json, "unknown_source_bytes", stats->unknown_source_bytes);
	put_number(json, "unsynced_bytes", stats->etm.unsynced_bytes);
	put_number(json, "opencsd_bytes", stats->etm.opencsd_bytes);
	begin(json, "native_bytes", '{');
	put_number(json, "general", stats->etm.loop_bytes[LOOP_GENERAL]);
	put_number(json, "lanes", stats->etm.loop_bytes[LOOP_LANES]);
	put_number(json, "return_stack", stats->etm.loop_bytes[LOOP_RETURN_STACK]);
	put_number(json, "lexed", stats->etm.lexed_bytes);
	end(json, '}');
	end(json, '}');
	put_number(json, "instructions", stats->instructions);
	put_number(json, "spe_records", stats->spe_records);
}

static void put_share(struct json *json, const struct losses *losses, uint64_t bytes)
{
	put_number(json, "bytes", bytes);
	start_value(json, "percent");
	fprintf(json->out, "%.6g", loss_percent(losses, bytes));
}

static void put_losses(struct json *json, const struct losses *losses)
{
	begin(json, "loss", '{');
	put_share(json, losses, losses->bytes);
	put_number(json, "of_bytes", losses->whole);
	begin(json, "by_cause", '{');
	for (unsigned cause = LOSS_NONE + 1; cause < LOSS_CAUSE_COUNT; cause++)
		put_number(json, loss_cause_name(cause), losses->by_cause[cause]);
	end(json, '}');
	end(json, '}');
}

static void put_timing(struct json *json, const struct conversion *conversion)
{
	const struct plan *plan = &conversion->plan;
	const char *without_trace_time = plan->timed ? "aux_record" : "none";

	if (plan->periods[ETM_INSTRUCTIONS]) {
		begin(json, "period", '{');
		put_number(json, "value", plan->periods[ETM_INSTRUCTIONS]);
		put_string(json, "unit", period_unit_name(plan->unit));
		end(json, '}');
	} else {
		put_string(json, "period", NULL);
	}
	put_string(json, "time", conversion->stats.used_trace_time ? "trace" : without_trace_time);
}

static void put_samples(struct json *json, const struct report *report)
{
	begin(json, "samples", '{');
	put_number(json, "total", report->samples);
	begin(json, "by_event", '{');
	for (size_t i = 0; i < report->event_count; i++)
		put_number(json, report->events[i].name, report->events[i].samples);
	end(json, '}');
	end(json, '}');
}

static void put_gaps(struct json *json, const struct stats *stats)
{
	begin(json, "gaps", '{');
	for (unsigned reason = 0; reason < GAP_REASON_COUNT; reason++)
		put_number(json, gap_reason_name(reason), stats->gaps[reason]);
	end(json, '}');
	put_number(json, "ambiguous_mappings", stats->ambiguous_mappings);
	put_number(json, "ambiguous_threads", stats->ambiguous_threads);
	put_number(json, "spe_collisions", stats->spe_collisions);
}

static void begin_file(struct json *json, const struct code_file *file, const char *reason)
{
	char id[BUILD_ID_TEXT_SIZE];

	begin(json, NULL, '{');
	put_string(json, "path", file_listed_name(file));
	put_string(json, "build_id", file->id.size ? build_id_text(&file->id, id) : NULL);
	put_string(json, "reason", reason);
}

static void put_missing_code(struct json *json, const struct report *report)
{
	const struct code_settings *given = &report->conversion->settings->code;

	begin(json, "missing_code", '[');
	for (size_t i = 0; i < report->missing.count; i++) {
		const struct code_file *file = report->missing.items[i];

		begin_file(json, file, file_shortfall(file));
		begin(json, "tried", '[');
		for (size_t j = 0; !file->image && j < file->tried.count; j++)
			put_string(json, NULL, file->tried.items[j]);
		end(json, ']');
		put_string(json, "option", advice_option(file, given));
		put_string(json, "remedy", advice_remedy(file, given));
		put_number(json, "gaps", file->gaps);
		begin(json, "loss", '{');
		put_share(json, &report->losses, file->missing_bytes);
		end(json, '}');
		end(json, '}');
	}
	end(json, ']');
}

static void put_assumed_code(struct json *json, const struct report *report)
{
	begin(json, "assumed_code", '[');
	for (size_t i = 0; i < report->assumed.count; i++) {
		begin_file(json, report->assumed.items[i], report->assumed.items[i]->assumption);
		end(json, '}');
	}
	end(json, ']');
}

static void put_brbe(struct json *json, const struct stats *stats)
{
	begin(json, "brbe", '{');
	put_number(json, "samples", stats->brbe.samples);
	put_number(json, "entries", stats->brbe.entries);
	put_number(json, "types_mended", stats->brbe.types_mended);
	put_number(json, "reserved_cleared", stats->brbe.reserved_cleared);
	put_number(json, "entries_removed", stats->brbe.entries_removed);
	end(json, '}');
}

void summary_print_json(const struct report *report, FILE *out)
{
	const struct conversion *conversion = report->conversion;
	struct json json = { .out = out };

	begin(&json, NULL, '{');
	put_number(&json, "version", SUMMARY_VERSION);
	put_string(&json, "input", conversion->settings->input);
	put_string(&json, "output", conversion->settings->output);
	put_string(&json, "error", error_cause());
	put_boolean(&json, "input_cut", conversion_input_was_cut(conversion));
	put_trace(&json, &conversion->stats);
	put_timing(&json, conversion);
	put_samples(&json, report);
	put_number(&json, "cut_call_chains", conversion->stats.cut_chains);
	put_losses(&json, &report->losses);
	put_gaps(&json, &conversion->stats);
	put_missing_code(&json, report);
	put_assumed_code(&json, report);
	put_brbe(&json, &conversion->stats);
	put_number(&json, "dropped_records", conversion->stats.dropped_records);
	begin(&json, "notes", '[');
	for (size_t i = 0; note_at(i); i++)
		put_string(&json, NULL, note_at(i));
	end(&json, ']');
	end(&json, '}');
	fputc('\n', out);
}
