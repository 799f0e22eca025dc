#include "inject/spe/record_lookup.h"

void record_lookup_start(struct record_lookup *record_lookup, const struct fragment *fragment)
{
	record_lookup->fragment = *fragment;
	record_lookup->generation++;
	record_lookup->running_thread = (struct running_thread){ 0 };
	record_lookup->context = 0;
	record_lookup->context_kind = CONTEXT_KNOWN;
	memset(record_lookup->has_seen, 0, sizeof(record_lookup->has_seen));
	record_lookup->asked_records = record_lookup->asked_without_time = false;
}

static enum cpu_mode mode_of(struct record_lookup *record_lookup, const struct spe_record *record)
{
	/* Only a host kernel at EL2 (VHE) has upper-half addresses there, or sets that context. */
	record_lookup->kernel_is_at_el2 |=
		(record->level == 2 && record->pc >> 63) || record->has & SPE_HAS_CONTEXT_EL2;
	if (record->level == 0)
		return MODE_USER;
	return record->level == 1 && record_lookup->kernel_is_at_el2 ? MODE_GUEST_KERNEL
								     : MODE_KERNEL;
}

static bool is_trusted(struct record_lookup *record_lookup, uint32_t context)
{
	if (context != record_lookup->context) {
		record_lookup->context = context;
		record_lookup->context_kind =
			lookup_context(record_lookup->sideband, &record_lookup->fragment, context);
		record_lookup->has_seen[record_lookup->context_kind] = true;
	}
	return record_lookup->context_kind != CONTEXT_FOREIGN;
}

static uint32_t thread_of(struct record_lookup *record_lookup, const struct spe_record *record,
			  enum cpu_mode mode, uint64_t time)
{
	struct running_thread *running_thread = &record_lookup->running_thread;
	uint64_t end = record_lookup->fragment.view.time, when = time ? min64(time, end) : end;
	bool at_el2 = record->has & SPE_HAS_CONTEXT_EL2;

	if ((at_el2 || (record->has & SPE_HAS_CONTEXT_EL1 && mode != MODE_GUEST_KERNEL)) &&
	    is_trusted(record_lookup, record->context[at_el2]))
		return record_lookup->context;
	if (when < running_thread->from || when >= running_thread->until) {
		*running_thread = lookup_thread(record_lookup->sideband, &record_lookup->fragment,
						record_lookup->fragment.cpu, when);
		record_lookup->asked_records = true;
		record_lookup->asked_without_time |= !time;
	}
	return running_thread->tid;
}

void record_lookup_end(const struct record_lookup *record_lookup, struct stats *stats)
{
	const struct fragment *fragment = &record_lookup->fragment;

	stats->foreign_contexts += record_lookup->has_seen[CONTEXT_FOREIGN];
	stats->unknown_contexts += record_lookup->has_seen[CONTEXT_UNKNOWN];
	stats->ambiguous_threads +=
		record_lookup->asked_records &&
		lookup_is_unsure(record_lookup->sideband, fragment, fragment->cpu,
				 !record_lookup->asked_without_time);
}

const struct code_region *record_lookup_find(struct record_lookup *record_lookup,
					     const struct spe_record *record, uint64_t time)
{
	enum cpu_mode mode = mode_of(record_lookup, record);
	uint32_t tid = thread_of(record_lookup, record, mode, time);
	struct record_lookup_slot *slot =
		&record_lookup->slots[((record->pc >> 16) * 31 + tid) % RECORD_LOOKUP_SLOTS];
	struct query query;

	if (slot->generation != record_lookup->generation || slot->tid != tid ||
	    slot->mode != mode || record->pc - slot->region.start >= slot->region.size) {
		query = lookup_query(&record_lookup->fragment, tid, mode, record->pc);
		*slot = (struct record_lookup_slot){ record_lookup->generation, tid, mode,
						     sideband_lookup(record_lookup->sideband,
								     &query) };
	}
	if (!slot->region.transient)
		return &slot->region;
	record_lookup->exact = slot->region;
	lookup_exactly(record_lookup->sideband,
		       lookup_query(&record_lookup->fragment, tid, mode, record->pc), time,
		       &record_lookup->exact);
	return &record_lookup->exact;
}
