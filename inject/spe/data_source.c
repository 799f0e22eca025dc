#include "inject/spe/data_source.h"

#include "format/abi.h"
#include "format/record.h"

#define L1_HIT (MEM_L1 | MEM_HIT)
#define L2_HIT (MEM_L2 | MEM_HIT)
#define L3_HIT (MEM_L3 | MEM_HIT)

#define FROM_L1 (L1_HIT | MEM_SNOOP_NONE)
#define FROM_L2 (L2_HIT | MEM_SNOOP_NONE)
#define FROM_PEER_CORE (L2_HIT | MEM_PEER)
#define FROM_CLUSTER (L3_HIT | MEM_PEER)
#define FROM_SYSTEM_CACHE (L3_HIT | MEM_SNOOP_HIT)
#define FROM_OTHER_CHIP (MEM_NO_LEVEL | MEM_REMOTE | MEM_PEER)
#define FROM_RAM (MEM_LOCAL_RAM | MEM_HIT | MEM_SNOOP_NONE)

static const uint64_t arm_sources[SOURCE_VALUES] = {
	[0x0] = FROM_L1,	 [0x8] = FROM_L2,	    [0x9] = FROM_PEER_CORE,
	[0xa] = FROM_CLUSTER,	 [0xb] = FROM_SYSTEM_CACHE, [0xc] = FROM_CLUSTER,
	[0xd] = FROM_OTHER_CHIP, [0xe] = FROM_RAM,
};

static const uint64_t ampere_sources[SOURCE_VALUES] = {
	[0x0] = FROM_PEER_CORE, [0x3] = FROM_SYSTEM_CACHE, [0x5] = FROM_OTHER_CHIP,
	[0x7] = FROM_RAM,	[0x8] = FROM_L1,	   [0x9] = FROM_L2,
};

static const uint64_t hisilicon_sources[SOURCE_VALUES] = {
	[0] = FROM_PEER_CORE,
	[1] = FROM_PEER_CORE | MEM_SNOOP_MODIFIED,
	[2] = FROM_SYSTEM_CACHE,
	[3] = L3_HIT | MEM_SNOOP_MODIFIED,
	[4] = MEM_OTHER_CLUSTER | MEM_HIT | MEM_PEER,
	[5] = MEM_OTHER_CLUSTER | MEM_HIT | MEM_PEER | MEM_SNOOP_MODIFIED,
	[6] = MEM_OTHER_SOCKET | MEM_REMOTE | MEM_PEER,
	[7] = MEM_OTHER_SOCKET | MEM_REMOTE | MEM_PEER | MEM_SNOOP_MODIFIED,
	[8] = FROM_RAM,
	[9] = MEM_REMOTE_RAM | MEM_HIT | MEM_REMOTE,
	[13] = MEM_IO | MEM_HIT | MEM_SNOOP_NONE,
	[16] = FROM_L2,
	[17] = L2_HIT | MEM_SNOOP_MODIFIED,
	[18] = FROM_L1,
};

static const struct {
	uint8_t implementer;
	uint16_t part;
	const uint64_t *sources;
} cores[] = {
	{ 0x41, 0xd0c, arm_sources },	    /* Neoverse N1 */
	{ 0x41, 0xd49, arm_sources },	    /* Neoverse N2 */
	{ 0x41, 0xd40, arm_sources },	    /* Neoverse V1 */
	{ 0x41, 0xd4f, arm_sources },	    /* Neoverse V2 */
	{ 0x41, 0xd84, arm_sources },	    /* Neoverse V3 */
	{ 0x41, 0xd83, arm_sources },	    /* Neoverse V3AE */
	{ 0x41, 0xd4b, arm_sources },	    /* Cortex-A78C */
	{ 0x41, 0xd4d, arm_sources },	    /* Cortex-A715 */
	{ 0x41, 0xd81, arm_sources },	    /* Cortex-A720 */
	{ 0x41, 0xd89, arm_sources },	    /* Cortex-A720AE */
	{ 0x41, 0xd87, arm_sources },	    /* Cortex-A725 */
	{ 0x41, 0xd44, arm_sources },	    /* Cortex-X1 */
	{ 0x41, 0xd4c, arm_sources },	    /* Cortex-X1C */
	{ 0x41, 0xd4e, arm_sources },	    /* Cortex-X3 */
	{ 0x41, 0xd82, arm_sources },	    /* Cortex-X4 */
	{ 0x41, 0xd85, arm_sources },	    /* Cortex-X925 */
	{ 0x4e, 0x010, arm_sources },	    /* NVIDIA Olympus */
	{ 0x6d, 0xd49, arm_sources },	    /* Azure Cobalt 100, a Neoverse N2 */
	{ 0xc0, 0xac4, ampere_sources },    /* AmpereOne */
	{ 0x48, 0xd06, hisilicon_sources }, /* HiSilicon HIP12 */
};

static const uint64_t *sources_of(uint64_t midr)
{
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++) {
		if (cores[i].implementer == (midr >> 24 & 0xff) &&
		    cores[i].part == (midr >> 4 & 0xfff))
			return cores[i].sources;
	}
	return NULL;
}

struct spe_core spe_core_of(const struct spe_metadata *metadata, const char *cpuid, uint32_t cpu)
{
	struct spe_core common = { 0 };

	if (!metadata->cpu_count) {
		common.midr = strtoull(cpuid, NULL, 16);
		common.sources = sources_of(common.midr);
	}
	for (size_t i = 0; i < metadata->cpu_count; i++) {
		const struct spe_cpu *listed = &metadata->cpus[i];
		struct spe_core core = { sources_of(listed->midr),
					 listed->filterable_events & SPE_DATA_SNOOPED,
					 listed->midr };

		if (listed->cpu == cpu)
			return core;
		common.sources = !i || core.sources == common.sources ? core.sources : NULL;
		common.midr = !i || core.midr == common.midr ? core.midr : 0;
		common.reports_snoops = core.reports_snoops && (!i || common.reports_snoops);
	}
	return common;
}

static bool hits(uint32_t events, uint32_t access, uint32_t miss)
{
	return (events & (access | miss)) == access;
}

static uint64_t level_of_load(uint32_t events)
{
	if (hits(events, SPE_L1D_ACCESS, SPE_L1D_REFILL))
		return L1_HIT;
	if (events & SPE_RECENTLY_FETCHED)
		return MEM_FILL_BUFFER | MEM_HIT;
	if (hits(events, SPE_L2D_ACCESS, SPE_L2D_MISS))
		return L2_HIT;
	if (events & (SPE_LLC_ACCESS | SPE_LLC_MISS))
		return events & SPE_LLC_MISS ? MEM_L3 | MEM_MISS : L3_HIT;
	if (events & SPE_L2D_MISS)
		return MEM_L2 | MEM_MISS;
	return events & SPE_L1D_REFILL ? MEM_L1 | MEM_MISS : MEM_NO_LEVEL;
}

/* A store is written through, so the outermost level that saw it counts. */
static uint64_t level_of_store(uint32_t events)
{
	if (events & (SPE_LLC_ACCESS | SPE_LLC_MISS))
		return events & SPE_LLC_MISS ? MEM_L3 | MEM_MISS : L3_HIT;
	if (events & (SPE_L2D_ACCESS | SPE_L2D_MISS))
		return events & SPE_L2D_MISS ? MEM_L2 | MEM_MISS : L2_HIT;
	if (events & (SPE_L1D_ACCESS | SPE_L1D_REFILL))
		return events & SPE_L1D_REFILL ? MEM_L1 | MEM_MISS : L1_HIT;
	return MEM_NO_LEVEL;
}

static uint64_t operation_and_level(const struct spe_core *core, const struct spe_record *record)
{
	uint64_t listed =
		core->sources && record->has & SPE_HAS_SOURCE && record->source < SOURCE_VALUES
			? core->sources[record->source]
			: 0;

	if (record->operation == SPE_LOAD)
		return MEM_LOAD | (listed ? listed : level_of_load(record->events));
	/* The source of a store says nothing about where its data went. */
	if (record->operation == SPE_STORE)
		return MEM_STORE |
		       (listed ? MEM_NO_LEVEL | MEM_SNOOP_UNKNOWN : level_of_store(record->events));
	return MEM_NO_OPERATION | MEM_NO_LEVEL;
}

static uint64_t snoop_of(const struct spe_core *core, uint32_t events)
{
	if (events & SPE_DATA_SNOOPED)
		return events & SPE_DATA_MODIFIED ? MEM_SNOOP_MODIFIED : MEM_SNOOP_HIT;
	return core->reports_snoops ? MEM_SNOOP_NONE : MEM_SNOOP_UNKNOWN;
}

uint64_t spe_work_out_data_source(const struct spe_core *core, const struct spe_record *record)
{
	uint64_t source;

	if (record->operation == SPE_OTHER || record->operation == SPE_BRANCH)
		return 0;
	source = operation_and_level(core, record);
	if (!(source & MEM_SNOOP_BITS))
		source |= snoop_of(core, record->events);
	if (record->events & SPE_REMOTE_ACCESS)
		source |= MEM_REMOTE;
	if (record->events & (SPE_TLB_ACCESS | SPE_TLB_WALK))
		source |= record->events & SPE_TLB_WALK ? MEM_TLB_MISS : MEM_TLB_HIT;
	return source;
}
