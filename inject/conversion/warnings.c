#include "inject/conversion/warnings.h"

#include <inttypes.h>

#include "decode/etm/packet/packet.h"
#include "inject/input/fragment_lookup.h"
#include "inject/input/trace_ids.h"

void warnings_free(struct warnings *warnings)
{
	table_free(&warnings->traced_until, free);
}

/* In a PID namespace the driver turns context IDs off, whatever the metadata says. */
static bool lacks_thread_ids(const struct etm_config *unit, const uint8_t *bytes, size_t size)
{
	const uint8_t *at, *end = bytes + size;
	struct packet_history history = { 0 };

	if (!unit->thread_in_context_id && !unit->thread_in_vmid)
		return true;
	at = etm_has_v4_packets(unit) ? packet_find_sync(bytes, size) : NULL;
	for (size_t length = 1; at && at < end && length; at += length) {
		struct packet packet = { 0 };

		length = packet_parse(unit, &history, at, (size_t)(end - at), &packet);
		if (length && packet.has_context)
			return unit->thread_in_vmid ? !packet.context.has_vmid
						    : !packet.context.has_context_id;
	}
	return false;
}

void warnings_check_etm(struct warnings *warnings, const struct task *task)
{
	const struct etm_config *unit = task->piece.unit;
	struct fragment fragment = task->piece.fragment;
	uint64_t *until;

	if (!task_trace_size(task))
		return;
	/* A shared sink gives a CPU's trace to whichever CPU empties it. */
	until = table_get_or_add(&warnings->traced_until, unit_number(unit), sizeof(*until));
	fragment.since = *until;
	*until = fragment.view.time;
	if (lacks_thread_ids(unit, task->bytes.bytes, task->bytes.size) &&
	    lookup_is_unsure(warnings->sideband, &fragment, unit->cpu,
			     plan_dates_unit(warnings->output->plan, unit)))
		warnings->output->stats->ambiguous_threads++;
}

static void note_stacks(const struct output *output, bool is_pipe)
{
	const struct plan *plan = output->plan;
	const struct stats *stats = output->stats;

	if (plan->adds_branch_stacks && !(stats->added_fields & SAMPLE_BRANCH_STACK))
		note("--itrace=L has no effect: it met no recorded sample that lacks a branch stack; "
		     "l is for the trace's");
	if (plan->adds_call_chains && !(stats->added_fields & SAMPLE_CALLCHAIN))
		note("--itrace=G has no effect: it met no recorded sample that lacks a call chain; g "
		     "is for the trace's");
	if (stats->late_fragments &&
	    (stats->added_fields || plan->call_chains || output->needs.calls))
		note("the trace of %" PRIu64
		     " AUX record(s) came too late to be merged by time, so "
		     "samples of that time may lack their stacks (--itrace=g, G and L); %srecord "
		     "with a smaller AUX buffer",
		     stats->late_fragments,
		     is_pipe ? "convert a file rather than a pipe, or " : "");
}

void warnings_note(const struct warnings *warnings, bool is_pipe)
{
	const struct plan *plan = warnings->output->plan;
	const struct stats *stats = warnings->output->stats;

	if (stats->unclaimed_bytes)
		note("%" PRIu64
		     " bytes of trace have IDs that no CPU claims; all trace units are set "
		     "up alike, so they were taken as trace of an unknown CPU (-1)",
		     stats->unclaimed_bytes);
	if (stats->ambiguous_threads)
		note("some samples may have the wrong thread and code: several threads share an AUX "
		     "record, and the trace has neither context IDs nor usable time and switch "
		     "records; %srecord with --per-thread, or as root outside a container",
		     plan->has_timestamps && plan->settings->itrace.letters['Z']
			     ? "leave out --itrace=Z, or "
			     : "");
	if (stats->foreign_contexts)
		note("SPE's context packets name threads that no record knows, as in a PID "
		     "namespace; those samples have the thread that the records give");
	if (stats->unknown_contexts)
		note("some samples may have the wrong thread: SPE's context packets name threads "
		     "that no record knows; in a PID namespace, record with --switch-events");
	note_stacks(warnings->output, is_pipe);
	if (stats->spe_collisions)
		note("%" PRIu64 " of %" PRIu64 " AUX records report SPE collisions: samples were "
		     "dropped, which can bias the profile; record with a longer period (-c)",
		     stats->spe_collisions, stats->spe_aux_records);
}
