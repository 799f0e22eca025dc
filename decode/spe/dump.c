#include "decode/spe/dump.h"

#include <inttypes.h>

static void print_if_set(const char *name, uint64_t value, FILE *out)
{
	if (value)
		fprintf(out, " %s=0x%" PRIx64, name, value);
}

static void print_counters(const struct spe_counters *counters, FILE *out)
{
	static const char *const names[SPE_COUNTER_COUNT] = {
		[1] = "issue-latency",
		[2] = "translation-latency",
	};

	for (unsigned i = 1; i < SPE_COUNTER_COUNT; i++) {
		if (counters->present >> i & 1 && names[i])
			fprintf(out, " %s=%u", names[i], counters->values[i]);
		else if (counters->present >> i & 1)
			fprintf(out, " counter-%u=%u", i, counters->values[i]);
	}
}

static void print_record(const struct spe_record *record, const struct spe_counters *counters,
			 FILE *out)
{
	fprintf(out, "%s pc=0x%" PRIx64 " EL%u events=0x%" PRIx64 " latency=%u",
		spe_operation_name(record->operation), record->pc, record->level, record->events,
		record->latency);
	if (counters)
		print_counters(counters, out);
	print_if_set("target", record->target, out);
	print_if_set("previous-target", record->previous_target, out);
	print_if_set("address", record->data_address, out);
	print_if_set("physical", record->physical_address, out);
	if (record->has & SPE_HAS_SOURCE)
		fprintf(out, " source=0x%x", record->source);
	for (unsigned i = 0; i < 2; i++) {
		if (record->has & SPE_HAS_CONTEXT_EL1 << i)
			fprintf(out, " context-el%u=%" PRIu32, i + 1, record->context[i]);
	}
	if (record->timestamp)
		fprintf(out, " timestamp=%" PRIu64, record->timestamp);
}

void spe_dump(const struct spe_records *records, int cpu, FILE *out)
{
	for (size_t i = 0; i < records->count; i++) {
		fprintf(out, "cpu %d ", cpu);
		if (records->items[i].has & SPE_HAS_PC)
			print_record(&records->items[i],
				     records->counters ? &records->counters[i] : NULL, out);
		else
			fputs("gap bad_trace", out);
		fputc('\n', out);
	}
}
