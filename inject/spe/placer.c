#include "inject/spe/placer.h"

void placer_start(struct placer *placer, const struct fragment *fragment)
{
	placer->fragment = *fragment;
	placer->generation++;
	placer->tenancy = (struct tenancy){ 0 };
	placer->context = 0;
	placer->context_kind = CONTEXT_KNOWN;
	memset(placer->has_seen, 0, sizeof(placer->has_seen));
	placer->asked_records = placer->asked_without_time = false;
}

static enum cpu_mode mode_of(struct placer *placer, const struct spe_record *record)
{
	/* Only a host kernel at EL2 (VHE) has upper-half addresses there, or sets that context. */
	placer->kernel_is_at_el2 |=
		(record->level == 2 && record->pc >> 63) || record->has & SPE_HAS_CONTEXT_EL2;
	if (record->level == 0)
		return MODE_USER;
	return record->level == 1 && placer->kernel_is_at_el2 ? MODE_GUEST_KERNEL : MODE_KERNEL;
}

static bool is_trusted(struct placer *placer, uint32_t context)
{
	if (context != placer->context) {
		placer->context = context;
		placer->context_kind = locate_context(placer->timeline, &placer->fragment, context);
		placer->has_seen[placer->context_kind] = true;
	}
	return placer->context_kind != CONTEXT_FOREIGN;
}

static uint32_t thread_of(struct placer *placer, const struct spe_record *record,
			  enum cpu_mode mode, uint64_t time)
{
	struct tenancy *tenancy = &placer->tenancy;
	uint64_t end = placer->fragment.view.time, when = time ? min64(time, end) : end;
	bool at_el2 = record->has & SPE_HAS_CONTEXT_EL2;

	if ((at_el2 || (record->has & SPE_HAS_CONTEXT_EL1 && mode != MODE_GUEST_KERNEL)) &&
	    is_trusted(placer, record->context[at_el2]))
		return placer->context;
	if (when < tenancy->from || when >= tenancy->until) {
		*tenancy = locate_thread(placer->timeline, &placer->fragment, placer->fragment.cpu,
					 when);
		placer->asked_records = true;
		placer->asked_without_time |= !time;
	}
	return tenancy->tid;
}

void placer_end(const struct placer *placer, struct tally *tally)
{
	const struct fragment *fragment = &placer->fragment;

	tally->foreign_contexts += placer->has_seen[CONTEXT_FOREIGN];
	tally->unknown_contexts += placer->has_seen[CONTEXT_UNKNOWN];
	tally->ambiguous_threads +=
		placer->asked_records && locate_is_unsure(placer->timeline, fragment, fragment->cpu,
							  !placer->asked_without_time);
}

const struct code_region *placer_find(struct placer *placer, const struct spe_record *record,
				      uint64_t time)
{
	enum cpu_mode mode = mode_of(placer, record);
	uint32_t tid = thread_of(placer, record, mode, time);
	struct placer_slot *slot = &placer->slots[((record->pc >> 16) * 31 + tid) % PLACER_SLOTS];
	struct question question;

	if (slot->generation != placer->generation || slot->tid != tid || slot->mode != mode ||
	    record->pc - slot->region.start >= slot->region.size) {
		question = locate_question(&placer->fragment, tid, mode, record->pc);
		*slot = (struct placer_slot){ placer->generation, tid, mode,
					      resolve(placer->timeline, &question) };
	}
	if (!slot->region.transient)
		return &slot->region;
	placer->exact = slot->region;
	locate_exactly(placer->timeline, locate_question(&placer->fragment, tid, mode, record->pc),
		       time, &placer->exact);
	return &placer->exact;
}
