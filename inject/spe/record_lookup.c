#include "inject/spe/record_lookup.h"

static enum cpu_mode mode_of(const struct record_lookup *record_lookup,
			     const struct spe_record *record)
{
	if (record->level == 0)
		return MODE_USER;
	return record->level == 1 && record_lookup->kernel_is_at_el2 ? MODE_GUEST_KERNEL
								     : MODE_KERNEL;
}

static bool is_trusted(struct record_lookup *record_lookup, uint32_t context)
{
	if (context != record_lookup->context) {
		enum context_kind kind =
			lookup_context(record_lookup->sideband, &record_lookup->fragment, context);

		record_lookup->context = context;
		record_lookup->context_is_foreign = kind == CONTEXT_FOREIGN;
		record_lookup->warnings |= (kind == CONTEXT_FOREIGN ? SAW_FOREIGN_CONTEXT : 0) |
					   (kind == CONTEXT_UNKNOWN ? SAW_UNKNOWN_CONTEXT : 0);
	}
	return !record_lookup->context_is_foreign;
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
		record_lookup->warnings |= ASKED_RECORDS | (time ? 0 : ASKED_WITHOUT_TIME);
	}
	return running_thread->tid;
}

void record_warnings_count(unsigned warnings, struct sideband *sideband,
			   const struct fragment *fragment, struct stats *stats)
{
	stats->foreign_contexts += (warnings & SAW_FOREIGN_CONTEXT) != 0;
	stats->unknown_contexts += (warnings & SAW_UNKNOWN_CONTEXT) != 0;
	stats->ambiguous_threads +=
		warnings & ASKED_RECORDS && lookup_is_unsure(sideband, fragment, fragment->cpu,
							     !(warnings & ASKED_WITHOUT_TIME));
}

const struct code_region *record_lookup_find(struct record_lookup *record_lookup,
					     const struct spe_record *record, uint64_t time)
{
	enum cpu_mode mode = mode_of(record_lookup, record);
	uint32_t tid = thread_of(record_lookup, record, mode, time);
	struct record_lookup_slot *slot =
		&record_lookup->slots[((record->pc >> 16) * 31 + tid) % RECORD_LOOKUP_SLOTS];
	struct query query;

	if (slot->tid != tid || slot->mode != mode ||
	    record->pc - slot->region.start >= slot->region.size) {
		query = lookup_query(&record_lookup->fragment, tid, mode, record->pc);
		*slot = (struct record_lookup_slot){
			tid, mode, sideband_lookup(record_lookup->sideband, &query)
		};
	}
	if (!slot->region.transient)
		return &slot->region;
	record_lookup->exact = slot->region;
	lookup_exactly(record_lookup->sideband,
		       lookup_query(&record_lookup->fragment, tid, mode, record->pc), time,
		       &record_lookup->exact);
	return &record_lookup->exact;
}
