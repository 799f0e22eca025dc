#include "inject/feed/units.h"

void units_free(struct units *units)
{
	table_free(&units->by_cpu, NULL);
	table_free(&units->announced, free);
}

int units_announce(struct units *units, const struct record *record, uint32_t cpu)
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
		*(struct etm_hardware_id *)table_get_or_add(&units->announced, cpu, sizeof(id)) =
			id;
	return 0;
}

const struct etm_config *units_of_cpu(struct units *units, uint32_t cpu)
{
	const struct etm_metadata *metadata = units->metadata;

	if (!units->by_cpu.count) {
		for (size_t i = metadata->unit_count; i--;)
			table_put(&units->by_cpu, metadata->units[i].cpu, &metadata->units[i]);
	}
	return cpu == NO_CPU ? metadata->units : table_get(&units->by_cpu, cpu);
}

/* `near` is the announcement of a CPU that shares the sink, or NULL. */
static bool has_id(const struct units *units, const struct etm_config *unit, unsigned trace_id,
		   const struct etm_hardware_id *near)
{
	const struct etm_hardware_id *id = table_get(&units->announced, unit->cpu);

	if (!id)
		return unit->trace_id == trace_id;
	return id->trace_id == trace_id && (!near || !id->has_sink || id->sink == near->sink);
}

const struct etm_config *units_of_id(struct units *units, uint32_t cpu, unsigned trace_id)
{
	const struct etm_config *own = units_of_cpu(units, cpu);
	const struct etm_hardware_id *near = table_get(&units->announced, cpu);
	bool own_id_was_lost = own && cpu != NO_CPU && !near && units->announced.count;

	if (own && has_id(units, own, trace_id, near))
		return own;
	for (size_t i = 0; units->metadata->units && i < units->metadata->unit_count; i++) {
		const struct etm_config *unit = &units->metadata->units[i];
		const struct etm_hardware_id *id = table_get(&units->announced, unit->cpu);

		/* IDs repeat across sinks, and nothing says that these two CPUs share one. */
		if (own_id_was_lost && (!id || id->has_sink))
			continue;
		if (has_id(units, unit, trace_id, near))
			return unit;
	}
	return own_id_was_lost ? own : NULL;
}
