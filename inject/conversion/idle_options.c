#include "inject/conversion/idle_options.h"

#include "inject/output/formats.h"

#include <strings.h>

static bool applies(const struct plan *plan, int letter)
{
	return (plan->has_etm && strchr("iybcrlLgGseZT", letter)) ||
	       (plan->has_spe && strchr("ifmtaMbcrlseZ", letter)) ||
	       (plan->has_brbe && strchr("ibcrs", letter));
}

/* The fields that some event with samples of its own gets from the trace. */
static uint64_t added_fields(const struct plan *plan, const struct aux_info *aux_info,
			     const struct header *header)
{
	uint64_t fields = 0;

	for (size_t i = 0; i < header->events.count; i++) {
		const struct event *event = header->events.items[i];

		if (!event_is_dummy(event) && !aux_info_names_event(aux_info, TRACE_ETM, event) &&
		    !aux_info_names_event(aux_info, TRACE_SPE, event))
			fields |= plan_extension(plan, event);
	}
	return fields;
}

static void note_if(bool is_idle, const char *option, const char *reason)
{
	if (is_idle)
		note("%s has no effect: %s", option, reason);
}

static void note_etm_letters(const struct plan *plan, const struct aux_info *aux_info,
			     const struct header *header)
{
	const bool *letters = plan->settings->itrace.letters;
	uint64_t added = added_fields(plan, aux_info, header);
	bool strips = plan->settings->strip && plan_makes_samples(plan);

	note_if(letters['g'] && !plan->periods[ETM_INSTRUCTIONS] && !plan->periods[ETM_CYCLES],
		"--itrace=g", "only instructions and cycles samples have call chains");
	note_if(letters['T'] && !plan->has_timestamps, "--itrace=T",
		"the trace or the records have no times");
	note_if(plan->adds_branch_stacks && !(added & SAMPLE_BRANCH_STACK), "--itrace=L",
		"the recording has no samples that lack a branch stack; l is for the trace's");
	note_if(plan->adds_call_chains && !(added & SAMPLE_CALLCHAIN), "--itrace=G",
		"the recording has no samples that lack a call chain; g is for the trace's");
	note_if(added && strips, "--itrace=L or G", "--strip drops the recording's own samples");
}

static void note_letters(const struct plan *plan, const struct aux_info *aux_info,
			 const struct header *header)
{
	const struct itrace *itrace = &plan->settings->itrace;

	if (!plan->has_etm && !plan->has_spe && !plan->has_brbe) {
		if (itrace->bare || !itrace_is_automatic(itrace))
			note("--itrace does not apply: this recording has no Arm trace");
		return;
	}
	for (int letter = 1; !itrace->bare && letter < (int)sizeof(itrace->letters); letter++) {
		if (itrace->letters[letter] && !applies(plan, letter))
			note("--itrace=%c does not apply to this recording and is ignored", letter);
	}
	note_if(itrace->letters['Z'] && applies(plan, 'Z') && !plan->has_timestamps, "--itrace=Z",
		"the trace or the records have no times");
	if (plan->has_etm)
		note_etm_letters(plan, aux_info, header);
}

/* The output's name does not choose the format, though a user may well think so. */
static void note_misleading_name(const char *output)
{
	const char *extension = strrchr(output, '.');

	for (const struct format *format = formats; extension && format->name; format++) {
		if (format->extension && strcasecmp(extension, format->extension) == 0)
			note("%s is written as perf.data, whatever its name; for a %s file, add --format=%s",
			     output, format->extension, format->name);
	}
}

void idle_options_note(const struct plan *plan, const struct aux_info *aux_info,
		       const struct header *header)
{
	const struct settings *settings = plan->settings;

	if (settings->format->medium == MEDIUM_TEXT)
		note_if(itrace_has(&settings->itrace, "iybcrlLgGsefmtaM"), "--itrace",
			"this format takes all of the trace, and only Z and T apply");
	else
		note_letters(plan, aux_info, header);
	if (settings_write_recording(settings))
		note_misleading_name(settings->output);
	note_if(settings->strip && !plan_makes_samples(plan), "--strip",
		"no samples are made to replace the recording's own");
	note_if(settings->decoder != DECODER_AUTO && !plan->has_etm, "--decoder",
		"this recording has no ETM trace");
	note_if(settings->no_code_check && !plan->has_etm && !plan->has_brbe, "--no-code-check",
		"this recording has no ETM trace and no BRBE branch stacks");
	note_if(settings->issue_latency && !plan->has_spe, "--issue-latency",
		"this recording has no SPE records");
	note_if(settings->keep_brbe && !plan->has_brbe, "--brbe",
		"this recording has no BRBE branch stacks");
}
