#include "inject/input/trace_ids.h"

void trace_ids_free(struct trace_ids *trace_ids)
{
	table_free(&trace_ids->by_cpu, NULL);
	table_free(&trace_ids->announced, free);
	table_free(&trace_ids->unclaimed, free);
}

int trace_ids_announce(struct trace_ids *trace_ids, const struct record *record, uint32_t cpu)
{
	struct cursor body = record_body(record);
	uint64_t word = take64(&body);
	struct etm_hardware_id id;

	if (record_check(record, &body))
		return -1;
	if (!etm_hardware_id_parse(word, &id))
		return fail_at(record->file, record->offset,
			       "a trace ID record has a version above 0");
	if (cpu != NO_CPU)
		*(struct etm_hardware_id *)table_get_or_add(&trace_ids->announced, cpu,
							    sizeof(id)) = id;
	return 0;
}

const struct etm_config *trace_ids_unit_of_cpu(struct trace_ids *trace_ids, uint32_t cpu)
{
	const struct etm_metadata *metadata = trace_ids->metadata;

	if (!trace_ids->by_cpu.count) {
		for (size_t i = metadata->unit_count; i--;)
			table_put(&trace_ids->by_cpu, metadata->units[i].cpu, &metadata->units[i]);
	}
	return cpu == NO_CPU ? metadata->units : table_get(&trace_ids->by_cpu, cpu);
}

/* `near` is the announcement of a CPU that shares the sink, or NULL. */
static bool has_announced(const struct trace_ids *trace_ids, const struct etm_config *unit,
			  unsigned trace_id, const struct etm_hardware_id *near,
			  bool sink_is_unknown)
{
	const struct etm_hardware_id *id = table_get(&trace_ids->announced, unit->cpu);

	if (!id || id->trace_id != trace_id)
		return false;
	/* IDs repeat across sinks, so something must say that the two CPUs share one. */
	return !id->has_sink || (near ? id->sink == near->sink : !sink_is_unknown);
}

/* The metadata has an ID for every CPU, which counts only where the kernel has announced none. */
static bool has_legacy_id(const struct trace_ids *trace_ids, const struct etm_config *unit,
			  unsigned trace_id)
{
	return unit->trace_id == trace_id && !table_get(&trace_ids->announced, unit->cpu);
}

static bool are_alike(const struct etm_config *one, const struct etm_config *other)
{
	return one->protocol == other->protocol && one->configr == other->configr &&
	       one->idr0 == other->idr0 && one->idr1 == other->idr1 && one->idr2 == other->idr2 &&
	       one->idr8 == other->idr8 && one->devarch == other->devarch &&
	       one->virtual_timestamps == other->virtual_timestamps;
}

/* Some vendors' drivers give the units other IDs than those that perf lists. */
static const struct etm_config *unclaimed_unit(struct trace_ids *trace_ids, unsigned trace_id)
{
	const struct etm_metadata *metadata = trace_ids->metadata;
	struct etm_config *unit = table_get(&trace_ids->unclaimed, trace_id);

	if (unit)
		return unit;
	for (size_t i = 1; i < metadata->unit_count; i++) {
		if (!are_alike(&metadata->units[0], &metadata->units[i]))
			return NULL;
	}
	unit = table_get_or_add(&trace_ids->unclaimed, trace_id, sizeof(*unit));
	*unit = metadata->units[0];
	unit->cpu = NO_CPU;
	unit->trace_id = (uint8_t)trace_id;
	return unit;
}

const struct etm_config *trace_ids_unit(struct trace_ids *trace_ids, uint32_t cpu,
					unsigned trace_id)
{
	const struct etm_metadata *metadata = trace_ids->metadata;
	const struct etm_config *own = trace_ids_unit_of_cpu(trace_ids, cpu);
	const struct etm_hardware_id *near = table_get(&trace_ids->announced, cpu);
	bool own_id_was_lost = own && cpu != NO_CPU && !near && trace_ids->announced.count;

	if (!metadata->units)
		return NULL;
	if (own && has_announced(trace_ids, own, trace_id, near, false))
		return own;
	for (size_t i = 0; trace_ids->announced.count && i < metadata->unit_count; i++) {
		if (has_announced(trace_ids, &metadata->units[i], trace_id, near, own_id_was_lost))
			return &metadata->units[i];
	}
	if (own && (own_id_was_lost || has_legacy_id(trace_ids, own, trace_id)))
		return own;
	for (size_t i = 0; i < metadata->unit_count; i++) {
		if (has_legacy_id(trace_ids, &metadata->units[i], trace_id))
			return &metadata->units[i];
	}
	return unclaimed_unit(trace_ids, trace_id);
}
