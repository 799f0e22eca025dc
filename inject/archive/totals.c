#include "inject/archive/totals.h"

#include "inject/code/save.h"
#include "inject/summary/advice.h"

/* Takes over `reason`. Of several it keeps one that does not depend on their order. */
static void want(struct wanted_list *wanted, const struct code_file *file, char *reason)
{
	const char *path = file_listed_name(file);
	uint64_t key = table_hash(table_hash(0, path, strlen(path)), file->id.bytes, BUILD_ID_MAX);
	struct wanted_code *code;

	while ((code = table_get(&wanted->by_identity, key)) &&
	       (strcmp(code->path, path) != 0 || !build_id_equal(&code->id, &file->id)))
		key++;
	if (!code) {
		code = table_get_or_add(&wanted->by_identity, key, sizeof(*code));
		*code = (struct wanted_code){ .path = xstrdup(path), .id = file->id };
		*vec_add(&wanted->list) = code;
	}
	code->recordings++;
	code->lost_bytes += file->missing_bytes;
	if (!code->reason || strcmp(reason, code->reason) < 0) {
		free(code->reason);
		code->reason = reason;
	} else {
		free(reason);
	}
}

void totals_add_missing(struct totals *totals, const struct report *report)
{
	for (size_t i = 0; i < report->missing.count; i++)
		want(&totals->missing, report->missing.items[i],
		     advice_text(report->missing.items[i], &report->conversion->settings->code));
}

void totals_add(struct totals *totals, const struct report *report, uint64_t input_bytes,
		uint64_t output_bytes)
{
	const struct stats *stats = &report->conversion->stats;
	struct ti_stats more = report_stats(report);

	totals->stats.trace_bytes += more.trace_bytes;
	totals->stats.instructions += more.instructions;
	totals->stats.spe_records += more.spe_records;
	totals->stats.samples += more.samples;
	totals->stats.gaps += more.gaps;
	totals->stats.input_was_cut |= more.input_was_cut;
	totals->input_bytes += input_bytes;
	totals->output_bytes += output_bytes;
	totals->lost_bytes = add_capped(totals->lost_bytes, report->losses.bytes);
	totals->whole_bytes = add_capped(totals->whole_bytes, report->losses.whole);
	totals->with_losses += report->losses.bytes || more.gaps || more.input_was_cut;
	totals->with_doubts +=
		stats->ambiguous_mappings || stats->ambiguous_threads || report->assumed.count;
	for (size_t i = 0; i < report->unsaved.count; i++)
		want(&totals->unsaved, report->unsaved.items[i],
		     xstrdup(file_why_unsaved(report->unsaved.items[i])));
}

static int by_loss(const void *left, const void *right)
{
	const struct wanted_code *a = *(struct wanted_code *const *)left;
	const struct wanted_code *b = *(struct wanted_code *const *)right;
	int order = strcmp(a->path, b->path);

	if (a->lost_bytes != b->lost_bytes)
		return a->lost_bytes > b->lost_bytes ? -1 : 1;
	return order ? order : memcmp(a->id.bytes, b->id.bytes, BUILD_ID_MAX);
}

static void sort_wanted(struct wanted_list *wanted)
{
	if (wanted->list.count)
		qsort(wanted->list.items, wanted->list.count, sizeof(struct wanted_code *),
		      by_loss);
}

void totals_sort(struct totals *totals)
{
	sort_wanted(&totals->missing);
	sort_wanted(&totals->unsaved);
	totals->stats.missing_files = totals->missing.list.count;
	totals->stats.loss_percent = percent_of(totals->lost_bytes, totals->whole_bytes);
}

static void free_code(void *value)
{
	struct wanted_code *code = value;

	free(code->path);
	free(code->reason);
	free(code);
}

void totals_free(struct totals *totals)
{
	table_free(&totals->missing.by_identity, free_code);
	table_free(&totals->unsaved.by_identity, free_code);
	vec_free(&totals->missing.list);
	vec_free(&totals->unsaved.list);
}
