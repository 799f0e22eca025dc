#include "inject/input/aux_info.h"

#include <inttypes.h>

#include "format/limits.h"

enum {
	INFO_CS_ETM = 3,
	INFO_ARM_SPE = 4
};

void aux_info_free(struct aux_info *aux_info)
{
	free(aux_info->etm.units);
	free(aux_info->spe.cpus);
}

static int refuse(const struct record *record, uint32_t type)
{
	static const char *const names[] = {
		[1] = "Intel PT",      [2] = "Intel BTS",	[5] = "s390 CPU-measurement",
		[6] = "HiSilicon PTT", [7] = "PowerPC VPA DTL",
	};
	const char *name = type < ARRAY_SIZE(names) && names[type] ? names[type] : "unknown";

	return fail_at(record->file, record->offset,
		       "this is %s trace (AUX type %" PRIu32 "); traceinject decodes only Arm "
		       "CoreSight and SPE, so use perf inject",
		       name, type);
}

static int read_etm(struct aux_info *aux_info, const struct record *record, const uint64_t *words,
		    size_t count)
{
	const char *problem = etm_metadata_parse(words, count, &aux_info->etm);

	if (problem)
		return fail_at(record->file, record->offset, "bad CoreSight metadata: %s", problem);
	for (size_t i = 0; i < aux_info->etm.unit_count; i++) {
		if (aux_info->etm.units[i].cpu >= LIMIT_CPUS)
			return fail_at(record->file, record->offset,
				       "CPU %" PRIu32 " is beyond the limit of %d CPUs",
				       aux_info->etm.units[i].cpu, LIMIT_CPUS);
	}
	return 0;
}

static int read_spe(struct aux_info *aux_info, const struct record *record, const uint64_t *words,
		    size_t count)
{
	const char *problem = spe_metadata_parse(words, count, &aux_info->spe);

	return problem ? fail_at(record->file, record->offset, "bad SPE metadata: %s", problem) : 0;
}

int aux_info_add(struct aux_info *aux_info, const struct record *record)
{
	struct cursor body = record_body(record);
	uint32_t type = take32(&body);
	enum trace_kind kind = type == INFO_CS_ETM ? TRACE_ETM : TRACE_SPE;
	size_t count = 0;
	uint64_t *words;
	int result;

	take32(&body); /* reserved */
	if (record_check(record, &body))
		return -1;
	if (type != INFO_CS_ETM && type != INFO_ARM_SPE)
		return refuse(record, type);
	if (aux_info->has[kind])
		return 0; /* perf, too, goes by the first */
	if (aux_info->settled)
		return fail_at(
			record->file, record->offset,
			"the trace's metadata (AUXTRACE_INFO) comes after the first sample or trace");
	words = xzalloc(body.left + 8);
	while (body.left >= 8)
		words[count++] = take64(&body);
	result = (kind == TRACE_ETM ? read_etm : read_spe)(aux_info, record, words, count);
	aux_info->has[kind] = !result;
	free(words);
	return result;
}

static bool is_named(const struct event *event, const char *prefix)
{
	return event->name && strncmp(event->name, prefix, strlen(prefix)) == 0;
}

bool aux_info_names_event(const struct aux_info *aux_info, enum trace_kind kind,
			  const struct event *event)
{
	if (!aux_info->has[kind] || event->type <= EVENT_TYPE_TRACEPOINT)
		return false;
	if (kind == TRACE_ETM)
		return event->type == aux_info->etm.pmu_type || is_named(event, "cs_etm") ||
		       is_named(event, "cs-etm");
	/* With two kinds of core there are two PMUs, of which version 1 lists one. */
	for (size_t i = 0; i < aux_info->spe.cpu_count; i++) {
		if (event->type == aux_info->spe.cpus[i].pmu_type)
			return true;
	}
	return event->type == aux_info->spe.pmu_type || is_named(event, "arm_spe");
}

enum trace_kind aux_info_kind_of(const struct aux_info *aux_info, const struct event *event)
{
	return !aux_info->has[TRACE_ETM] || aux_info_names_event(aux_info, TRACE_SPE, event)
		       ? TRACE_SPE
		       : TRACE_ETM;
}
