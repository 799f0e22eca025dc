#include "inject/conversion/planning.h"

#include <strings.h>

#include "inject/output/consumer.h"
#include "inject/output/formats.h"

enum {
	PIPE_PERIOD = 10007,
	FEWEST_SAMPLES = 10000,
	MOST_SAMPLES = 300000,
	SAMPLE_BYTES = 56,
};

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0)
			return false;
	}
	return number > 1;
}

/*
 * The samples are to be no larger than the trace, unless they are too few then. A prime does not
 * beat with the length of a loop.
 */
static uint64_t automatic_period(const struct prescan *prescan)
{
	uint64_t samples =
		min64(max64(prescan->etm_bytes / SAMPLE_BYTES, FEWEST_SAMPLES), MOST_SAMPLES);
	uint64_t period = prescan->etm_instructions / samples;

	if (!prescan->done)
		return PIPE_PERIOD;
	if (period < 2)
		return 1;
	while (!is_prime(period))
		period++;
	return period;
}

static uint64_t or_default(uint64_t period)
{
	return period ? period : ITRACE_DEFAULT_PERIOD;
}

static void plan_instructions(struct plan *plan, bool is_automatic, const struct prescan *prescan)
{
	plan->period_is_automatic = is_automatic;
	plan->periods[ETM_INSTRUCTIONS] = is_automatic ? automatic_period(prescan)
						       : or_default(plan->settings->itrace.period);
}

static void plan_etm(struct plan *plan, const struct etm_metadata *etm,
		     const struct prescan *prescan)
{
	const struct itrace *itrace = &plan->settings->itrace;
	bool counts_cycles = false;

	for (size_t i = 0; i < etm->unit_count; i++)
		counts_cycles |= etm->units[i].cycle_counts;
	if (itrace_is_automatic(itrace) || itrace->letters['i'])
		plan_instructions(plan, itrace_is_automatic(itrace), prescan);
	if (itrace->period && plan->etm_is_dated && !plan->branch_stacks)
		plan->unit = itrace->unit;
	if (itrace->letters['y'] && counts_cycles)
		plan->periods[ETM_CYCLES] = or_default(itrace->cycle_period);
	else if (itrace->letters['y'])
		note("--itrace=y needs cycle counts, which this trace lacks; record with "
		     "cs_etm/cycacc/");
	plan->periods[ETM_BRANCHES] = itrace_has(itrace, "bcr");
	plan->call_chains = itrace->letters['g'] &&
			    (plan->periods[ETM_INSTRUCTIONS] || plan->periods[ETM_CYCLES]);
}

#define SPE_LETTERS "fmtaMbcri"

/* A format that makes no samples takes the records of the same groups, and by default all. */
static void plan_spe(struct plan *plan, bool makes_samples)
{
	static const char *const letters[] = { "f",   "f",   "m", "m", "t", "t",
					       "bcr", "bcr", "a", "M", "i" };
	const struct itrace *itrace = &plan->settings->itrace;
	bool counts = itrace->period && itrace->unit == UNIT_INSTRUCTIONS;
	bool takes_all =
		makes_samples ? itrace_is_automatic(itrace) : !itrace_has(itrace, SPE_LETTERS);

	plan->only_calls = itrace->letters['c'];
	plan->only_returns = itrace->letters['r'];
	plan->spe_period = counts ? itrace->period : 1;
	if (itrace->period && !counts)
		note("SPE has no periods in time, so every record is kept; i1000i keeps every "
		     "1000th");
	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		if (!takes_all && !itrace_has(itrace, letters[i]))
			continue;
		plan->spe_groups |= 1U << (SPE_GROUP_L1D_MISS + i);
		plan->periods[SPE_GROUP_L1D_MISS + i] = makes_samples ? plan->spe_period : 0;
	}
}

static bool is_expansion(const struct event *event, const char *name)
{
	return event->name && strncmp(event->name, name, strlen(name)) == 0 &&
	       !(event->sample_type & SAMPLE_BRANCH_STACK) && event->branch_filter;
}

static void plan_brbe(struct plan *plan, const struct header *header)
{
	const struct itrace *itrace = &plan->settings->itrace;
	bool records_every_branch = false;

	if (plan->arch_is_unknown)
		note("the recording does not say its architecture; branch stacks count as BRBE "
		     "only where the sampled code is found and is A64, and others are not "
		     "mended and give no instructions");
	if (itrace->bare)
		return;
	plan->periods[BRBE_BRANCHES] = itrace_has(itrace, "bcr");
	plan->periods[BRBE_INSTRUCTIONS] = itrace->letters['i'] ? max64(itrace->period, 1) : 0;
	for (size_t i = 0; i < header->events.count; i++) {
		const struct event *event = header->events.items[i];

		records_every_branch |=
			plan_sees_brbe(plan, event) && event->branch_filter & FILTER_ANY;
		if (is_expansion(event, "branches"))
			plan->periods[BRBE_BRANCHES] = 0;
		if (is_expansion(event, "instructions"))
			plan->periods[BRBE_INSTRUCTIONS] = 0;
	}
	if (itrace->letters['i'] && !records_every_branch) {
		plan->periods[BRBE_INSTRUCTIONS] = 0;
		note("%s branch stacks of every branch; record with -j any",
		     plan->has_etm || plan->has_spe
			     ? "--itrace=i takes only the trace, as BRBE would need"
			     : "--itrace=i needs");
	}
}

/* TIME_CONV leads to perf's own clock, also where the records have another. */
static bool has_other_clock(const struct header *header)
{
	for (size_t i = 0; i < header->events.count; i++) {
		if (header->events.items[i]->flags & ATTR_USE_CLOCK_ID)
			return true;
	}
	return false;
}

static bool has_spe_timestamps(const struct aux_info *aux_info, const struct header *header)
{
	enum {
		CONFIG_TIMESTAMPS = 1
	};

	for (size_t i = 0; i < header->events.count; i++) {
		const struct event *event = header->events.items[i];

		if (aux_info_names_event(aux_info, TRACE_SPE, event) &&
		    event->config & CONFIG_TIMESTAMPS)
			return true;
	}
	return false;
}

static void plan_time(struct plan *plan, const struct aux_info *aux_info,
		      const struct header *header)
{
	bool stamped = has_spe_timestamps(aux_info, header);
	bool wanted = stamped && plan->timed && !plan->settings->itrace.letters['Z'];

	for (size_t i = 0; i < aux_info->etm.unit_count; i++) {
		stamped |= aux_info->etm.units[i].timestamps;
		wanted |= plan_vouches_for_timestamps(plan, &aux_info->etm.units[i]);
		plan->etm_is_dated |= plan_dates_unit(plan, &aux_info->etm.units[i]);
	}
	plan->spe_is_dated = plan->has_spe && plan->timed && plan->shares_clock &&
			     !plan->settings->itrace.letters['Z'];
	plan->has_timestamps = stamped && plan->timed;
	if (wanted && !plan->shares_clock)
		note("the trace's timestamps are not used, because %s; samples have the time of "
		     "their AUX record",
		     has_other_clock(header) ? "the records have another clock (perf record -k)"
					     : "no TIME_CONV record relates them to perf's clock");
}

static const char *why_undated(const struct plan *plan)
{
	const bool *letters = plan->settings->itrace.letters;

	if (!plan->has_timestamps)
		return "this recording lacks";
	if (letters['Z'])
		return "Z turns off";
	if (!plan->shares_clock)
		return "this recording does not relate to its own clock";
	return letters['T'] ? "its ETM trace lacks" : "this recording does not vouch for (see T)";
}

/* Whether the samples need what these letters add shows only later; see warnings.c. */
static void plan_recorded_samples(struct plan *plan)
{
	const struct itrace *itrace = &plan->settings->itrace;

	if (!itrace_has(itrace, "LG"))
		return;
	if (plan->settings->given->strip && plan_makes_samples(plan)) {
		note("--itrace=L or G has no effect: --strip drops the recording's own samples");
	} else if (!plan->etm_is_dated) {
		note("--itrace=L and G need trace time, which %s; its own samples stay as they are",
		     why_undated(plan));
	} else {
		plan->adds_branch_stacks = itrace->letters['L'];
		plan->adds_call_chains = itrace->letters['G'];
	}
}

static void plan_samples(struct plan *plan, const struct ingest *ingest,
			 const struct prescan *prescan)
{
	const bool *letters = plan->settings->itrace.letters;

	plan->only_calls = letters['c'];
	plan->only_returns = letters['r'];
	plan->branch_stacks = letters['l'];
	if (plan->has_etm)
		plan_etm(plan, &ingest->aux_info.etm, prescan);
	if (plan->has_spe)
		plan_spe(plan, true);
	if (plan->has_brbe)
		plan_brbe(plan, reader_header(ingest->reader));
	if (plan->has_etm)
		plan_recorded_samples(plan);
	plan->merges |= plan->timed && needs_of(plan->settings).call_stacks &&
			(plan->call_chains || plan->adds_branch_stacks || plan->adds_call_chains);
}

/* Timestamps that the recording does not vouch for need not lie between their records' times. */
static void plan_window(struct plan *plan, struct filter *filter, struct interval span)
{
	const struct settings *settings = plan->settings;
	struct interval hull;

	plan->start_time = span.first;
	if (filter_needs_span(filter))
		filter_set_span(filter, span.first, span.last);
	hull = filter_time_hull(filter);
	if (!plan->timed || settings->itrace.letters['T'] ||
	    settings->format->medium == MEDIUM_DUMP)
		hull = (struct interval){ 0, UINT64_MAX };
	plan->window_first = hull.first;
	plan->window_last = hull.last;
}

static void plan_calls(struct plan *plan, const struct etm_metadata *etm, struct needs needs)
{
	plan->merges = plan->timed && plan->has_etm;
	for (size_t i = 0; i < etm->unit_count; i++)
		plan->dates_calls_by_cycles |=
			needs.call_times && plan->etm_is_dated && etm->units[i].cycle_counts;
}

static void plan_chains(struct plan *plan, const struct prescan *prescan)
{
	const struct itrace *itrace = &plan->settings->itrace;

	plan_instructions(plan, !itrace->letters['i'], prescan);
	/* Samples of instructions miss or overrate a stall, so time gets samples of its own. */
	if (plan->period_is_automatic && plan->etm_is_dated)
		plan->time_period = plan->periods[ETM_INSTRUCTIONS];
	else if (itrace->period && plan->etm_is_dated)
		plan->unit = itrace->unit;
	plan->call_chains = true;
	plan->merges = plan->timed;
}

static bool applies(const struct plan *plan, int letter)
{
	return (plan->has_etm && strchr("iybcrlLgGseZT", letter)) ||
	       (plan->has_spe && strchr("ifmtaMbcrlseZ", letter)) ||
	       (plan->has_brbe && strchr("ibcrs", letter));
}

static void note_if(bool is_idle, const char *option, const char *reason)
{
	if (is_idle)
		note("%s has no effect: %s", option, reason);
}

static void note_etm_letters(const struct plan *plan)
{
	const bool *letters = plan->settings->itrace.letters;

	note_if(letters['g'] && !plan->call_chains, "--itrace=g",
		"only instructions and cycles samples have call chains");
	note_if(letters['T'] && !plan->has_timestamps, "--itrace=T",
		"the trace or the records have no times");
	note_if(letters['T'] && plan->has_timestamps && letters['Z'], "--itrace=T",
		"Z turns trace time off");
}

static void note_letters(const struct plan *plan)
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
		note_etm_letters(plan);
}

static void note_letters_of_text(const struct plan *plan)
{
	const struct itrace *itrace = &plan->settings->itrace;
	bool chooses = plan->spe_groups, has_chains = plan->call_chains;

	for (const char *letter = "iybcrlLgGsefmtaM"; *letter; letter++) {
		if (!itrace->letters[(int)*letter] || (chooses && strchr(SPE_LETTERS, *letter)) ||
		    (has_chains && strchr("ig", *letter)))
			continue;
		if (!chooses && !has_chains)
			note("--itrace has no effect: this format takes all of the trace, and only Z and T apply");
		else if (!itrace->bare)
			note("--itrace=%c does not apply to this format and is ignored", *letter);
	}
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

/* Tells the user of each option and --itrace letter that does nothing to this recording. */
static void note_idle_options(const struct plan *plan)
{
	const struct settings *settings = plan->settings;

	if (settings->format->medium == MEDIUM_TEXT)
		note_letters_of_text(plan);
	else
		note_letters(plan);
	if (settings_write_recording(settings))
		note_misleading_name(settings->output);
	note_if(settings->given->strip && !plan_makes_samples(plan), "--strip",
		"no samples are made to replace the recording's own");
	note_if(settings->given->decoder != TI_DECODER_AUTO && !plan->has_etm, "--decoder",
		"this recording has no ETM trace");
	note_if(settings->given->no_code_check && !plan->has_etm && !plan->has_brbe,
		"--no-code-check", "this recording has no ETM trace and no BRBE branch stacks");
	note_if(settings->given->issue_latency && !plan->has_spe, "--issue-latency",
		"this recording has no SPE records");
	note_if(settings->given->keep_brbe && !plan->has_brbe, "--brbe",
		"this recording has no BRBE branch stacks");
}

void plan_make(struct plan *plan, struct settings *settings, const struct ingest *ingest,
	       const struct prescan *prescan)
{
	const struct header *header = reader_header(ingest->reader);
	const char *machine = header_text(header, FEATURE_ARCH);
	const struct needs needs = needs_of(settings);

	*plan = (struct plan){
		.settings = settings,
		.has_etm = ingest->aux_info.has[TRACE_ETM],
		.has_spe = ingest->aux_info.has[TRACE_SPE],
		.is_arm64 = strcmp(machine, "aarch64") == 0 || strcmp(machine, "arm64") == 0,
		.arch_is_unknown = !machine[0],
		.timed = ingest->timed,
		.shares_clock = ingest->clock.multiplier && !has_other_clock(header),
		.spe_period = 1,
	};
	for (size_t i = 0; i < header->events.count; i++)
		plan->has_brbe |= plan_sees_brbe(plan, header->events.items[i]);
	plan_time(plan, &ingest->aux_info, header);
	plan_window(plan, &settings->filter, plan_span(plan, &prescan->span));
	if (needs.calls)
		plan_calls(plan, &ingest->aux_info.etm, needs);
	if (needs.samples)
		plan_samples(plan, ingest, prescan);
	if (needs.chains && plan->has_etm)
		plan_chains(plan, prescan);
	if (needs.chooses_spe_records && plan->has_spe)
		plan_spe(plan, false);
	if (needs.branches) {
		plan->periods[ETM_BRANCHES] = plan->has_etm;
		plan->periods[BRBE_BRANCHES] = plan->has_brbe;
	}
	plan->samples_need_code =
		settings->given->build_ids || needs.chains ||
		(plan->has_brbe && (needs.range_counts || needs.calls || needs.branches)) ||
		(plan->has_brbe && (!settings->given->keep_brbe || plan->arch_is_unknown ||
				    plan->periods[BRBE_INSTRUCTIONS]));
	note_idle_options(plan);
}
