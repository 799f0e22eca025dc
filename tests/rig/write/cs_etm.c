#include "tests/rig/write/cs_etm.h"

enum {
	AUXTRACE_TYPE_CS_ETM = 3
};

struct trace_unit trace_unit_default(enum unit_kind kind, unsigned cpu)
{
	struct trace_unit unit = {
		.kind = kind,
		.cpu = cpu,
		.trace_id = 0x10 + 2 * (cpu % 48),
		.idr0 = 0x28000ea1,
		.idr1 = 0x4100f421,
		.idr2 = 0x30001088,
		.authstatus = 0xcc,
		.ts_source = -1,
	};

	if (kind == UNIT_ETE) {
		unit.idr1 = 0x4100fff0;
		unit.idr2 = 0x50001088;
		unit.devarch = 0x47705a13;
	} else if (kind == UNIT_ETMV3) {
		unit.idr0 = 0x344008f2;
		unit.idr1 = 0x410cf250;
	}
	return unit;
}

static void put_registers(struct blob *out, const struct trace_unit *unit, unsigned version)
{
	blob_u64(out, unit->config);
	blob_u64(out, unit->trace_id);
	blob_u64(out, unit->idr0);
	blob_u64(out, unit->idr1);
	if (unit->kind == UNIT_ETMV3)
		return;
	blob_u64(out, unit->idr2);
	blob_u64(out, unit->idr8);
	blob_u64(out, unit->authstatus);
	if (unit->kind == UNIT_ETE)
		blob_u64(out, unit->devarch);
	if (version)
		blob_u64(out, unit->ts_source);
}

static void put_unit(struct blob *out, const struct trace_unit *unit, unsigned version)
{
	static const uint64_t magics[] = {
		[UNIT_ETMV3] = 0x3030303030303030,
		[UNIT_ETMV4] = 0x4040404040404040,
		[UNIT_ETE] = 0x5050505050505050,
	};
	struct blob registers = { 0 };

	put_registers(&registers, unit, version);
	for (unsigned i = 0; i < unit->extra_words; i++)
		blob_u64(&registers, 1 + i);
	blob_u64(out, magics[unit->kind]);
	blob_u64(out, unit->cpu);
	if (version)
		blob_u64(out, registers.size / sizeof(uint64_t));
	blob_put(out, registers.data, registers.size);
	blob_free(&registers);
}

void capture_cs_etm_info(struct capture *capture, unsigned version, bool snapshot,
			 const struct trace_unit *units, size_t count)
{
	struct blob words = { 0 };

	blob_u64(&words, version);
	blob_u32(&words, count);
	blob_u32(&words, CS_ETM_PMU_TYPE);
	blob_u64(&words, snapshot);
	for (size_t i = 0; i < count; i++)
		put_unit(&words, &units[i], version);
	capture_auxtrace_info(capture, AUXTRACE_TYPE_CS_ETM, (const uint64_t *)words.data,
			      words.size / sizeof(uint64_t));
	blob_free(&words);
}
