#include "inject/conversion/sample_stage.h"

#include "format/sample_view.h"
#include "inject/input/fragment_lookup.h"

static void list_file_at(struct sample_stage *stage, const struct entry *entry, enum cpu_mode mode,
			 uint64_t address)
{
	const struct site *site = lookup_in_sample(stage->sideband, entry, mode, address).site;

	batch_hit_file(&stage->output->batch, site->file);
}

static int list_files(struct sample_stage *stage, const struct entry *entry)
{
	struct sample_view view;
	struct cursor field;
	const uint8_t *branches;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	field = sample_field(&view, SAMPLE_IP);
	list_file_at(stage, entry, entry->record.misc & MISC_MODE_MASK, take64(&field));
	field = sample_field(&view, SAMPLE_CALLCHAIN);
	for (uint64_t left = take64(&field); left; left--)
		list_file_at(stage, entry, MODE_UNKNOWN, take64(&field));
	if (!stage->output->plan->settings->given->save_code)
		return 0;
	for (size_t left = sample_branches(&view, &branches); left;
	     left--, branches += BRANCH_ENTRY_SIZE) {
		list_file_at(stage, entry, MODE_UNKNOWN,
			     load64(branches, entry->record.big_endian));
		list_file_at(stage, entry, MODE_UNKNOWN,
			     load64(branches + 8, entry->record.big_endian));
	}
	return 0;
}

int sample_stage_take(struct sample_stage *stage, struct entry *entry)
{
	const struct plan *plan = stage->output->plan;

	if (plan->settings->given->build_ids && list_files(stage, entry))
		return -1;
	if (plan_sees_brbe(plan, entry->origin.event) && brbe_take(stage->brbe, entry))
		return -1;
	if (!output_keeps_sample(stage->output, entry))
		return 0;
	if (!plan->merges || !plan_extension(plan, entry->origin.event))
		output_take_sample(stage->output, entry, 0, NULL);
	else
		merge_add_sample(stage->merge, entry);
	return 0;
}
