#include "inject/archive/totals.h"

#include "base/readable.h"
#include "inject/code/save.h"
#include "inject/summary/advice.h"

/* Frees `reason`. */
static void put_wanted(struct buffer *out, const struct code_file *file, char *reason)
{
	put_sized_text(out, file_listed_name(file));
	put_sized_text(out, reason);
	put32(out, file->id.size);
	put_bytes(out, file->id.bytes, file->id.size);
	put64(out, file->missing_bytes);
	free(reason);
}

struct buffer findings_of(const struct report *report, bool has_failed)
{
	const struct stats *stats = &report->conversion->stats;
	struct buffer out = { 0 };

	put64(&out, report->missing.count);
	for (size_t i = 0; i < report->missing.count; i++)
		put_wanted(
			&out, report->missing.items[i],
			advice_text(report->missing.items[i], &report->conversion->settings->code));
	if (has_failed)
		return out;
	put64(&out, report->unsaved.count);
	for (size_t i = 0; i < report->unsaved.count; i++)
		put_wanted(&out, report->unsaved.items[i],
			   xstrdup(file_why_unsaved(report->unsaved.items[i])));
	put64(&out, report->losses.bytes);
	put64(&out, report->losses.whole);
	put16(&out, report->losses.bytes || stats_losses(stats) || stats->input_was_cut);
	put16(&out, stats->ambiguous_mappings || stats->ambiguous_threads || report->assumed.count);
	return out;
}

static bool is_same_code(const void *value, const void *wanted)
{
	const struct wanted_code *a = value, *b = wanted;

	return strcmp(a->path, b->path) == 0 && build_id_equal(&a->id, &b->id);
}

static struct wanted_code *find_wanted(struct wanted_list *wanted, const char *path,
				       const struct build_id *id)
{
	uint64_t hash = table_hash(table_hash(0, path, strlen(path)), id->bytes, BUILD_ID_MAX);
	struct wanted_code *code =
		table_find(&wanted->by_identity, hash, is_same_code,
			   &(struct wanted_code){ .path = (char *)path, .id = *id });

	if (!code) {
		code = xzalloc(sizeof(*code));
		*code = (struct wanted_code){ .path = xstrdup(path), .id = *id };
		table_add(&wanted->by_identity, hash, code);
		*vec_add(&wanted->list) = code;
	}
	return code;
}

/* Of several reasons it keeps one that does not depend on their order. */
static void take_wanted(struct wanted_list *wanted, struct cursor *findings)
{
	for (uint64_t count = take64(findings); count; count--) {
		const char *path = take_sized_text(findings), *reason = take_sized_text(findings);
		uint32_t id_size = take32(findings);
		const uint8_t *id_bytes = take_bytes(findings, id_size);
		struct wanted_code *code;
		struct build_id id;

		if (findings->overrun)
			return;
		id = build_id_from(id_bytes, id_size);
		code = find_wanted(wanted, path, &id);
		code->recordings++;
		code->lost_bytes += take64(findings);
		if (!code->reason || strcmp(reason, code->reason) < 0) {
			free(code->reason);
			code->reason = xstrdup(reason);
		}
	}
}

void totals_add_findings(struct totals *totals, struct cursor findings)
{
	take_wanted(&totals->missing, &findings);
	take_wanted(&totals->unsaved, &findings);
	totals->lost_bytes = add_capped(totals->lost_bytes, take64(&findings));
	totals->whole_bytes = add_capped(totals->whole_bytes, take64(&findings));
	totals->with_losses += take16(&findings);
	totals->with_warnings += take16(&findings);
}

void totals_add_work(struct totals *totals, const struct report *report, uint64_t input_bytes,
		     uint64_t output_bytes)
{
	struct ti_stats more = report_stats(report);

	totals->stats.trace_bytes += more.trace_bytes;
	totals->stats.instructions += more.instructions;
	totals->stats.spe_records += more.spe_records;
	totals->stats.samples += more.samples;
	totals->stats.gaps += more.gaps;
	totals->stats.input_was_cut |= more.input_was_cut;
	totals->input_bytes += input_bytes;
	totals->output_bytes += output_bytes;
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
