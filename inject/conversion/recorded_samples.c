#include "inject/conversion/recorded_samples.h"

#include <elf.h>

#include "format/sample_view.h"
#include "inject/brbe/check.h"
#include "inject/brbe/count.h"
#include "inject/brbe/expand.h"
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
	if (!stage->output->plan->settings->save_code)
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

/* For a recording that has lost its header features. */
static bool is_of_a64_code(struct sample_stage *stage, const struct sample_view *view)
{
	struct cursor field = sample_field(view, SAMPLE_IP);
	uint64_t ip = take64(&field);
	const struct site *site =
		lookup_in_sample(stage->sideband, stage->stack.sample, brbe_mode_at(ip), ip).site;

	return site->file->image && site->file->image->machine == EM_AARCH64;
}

/* Points the entry at a mended copy if its stack needs one. */
static int take_brbe(struct sample_stage *stage, struct entry *entry)
{
	const struct plan *plan = stage->output->plan;
	struct brbe_stack *stack = &stage->stack;
	struct sample_view view;
	const uint8_t *entries;

	if (sample_view_open(&view, &entry->record, entry->origin.event))
		return -1;
	stack->sample = entry;
	stack->count = sample_branches(&view, &entries);
	branches_load(stack->entries, entries, stack->count, entry->record.big_endian);
	memset(stack->follows_removal, 0, stack->count * sizeof(*stack->follows_removal));
	stack->is_a64 = !plan->arch_is_unknown || is_of_a64_code(stage, &view);
	if (stack->is_a64 && !plan->settings->keep_brbe &&
	    brbe_check(stack, stage->sideband, stage->output->stats)) {
		const struct sample changes = { .branches = stack->entries,
						.branch_count = stack->count };

		entry->record.size = (uint16_t)sample_rewrite(
			&view, entry->origin.event, SAMPLE_BRANCH_STACK, &changes, stage->mended);
		entry->record.bytes = stage->mended;
	}
	if (stack->is_a64 &&
	    (stage->output->needs.range_counts || plan->periods[BRBE_INSTRUCTIONS]))
		stage->output->stats->brbe.runs_refuted +=
			brbe_follow(stack, stage->sideband, !plan->settings->no_code_check);
	if (stage->output->needs.range_counts)
		brbe_count(stack, &stage->output->batch);
	brbe_expand(stack, stage->output, &stage->brbe_instructions);
	return 0;
}

int sample_stage_take(struct sample_stage *stage, struct entry *entry)
{
	const struct plan *plan = stage->output->plan;

	if (plan->settings->build_ids && list_files(stage, entry))
		return -1;
	if (plan_sees_brbe(plan, entry->origin.event) && take_brbe(stage, entry))
		return -1;
	if (!output_keeps_sample(stage->output, entry))
		return 0;
	if (!plan->merges || !plan_extension(plan, entry->origin.event))
		output_take_sample(stage->output, entry, 0, NULL);
	else
		merge_add_sample(stage->merge, entry);
	return 0;
}
