#include "inject/spe/data_source.h"

#include "tests/rig/random.h"
#include "tests/rig/test.h"

TEST(data_source, a_remembered_one_is_never_another_records)
{
	static const struct spe_metadata no_cpus;
	struct data_sources sources = { .core = spe_core_of(&no_cpus, "0x00000000410fd0c0", 0) };
	uint64_t random_state = 1;

	ck_assert_ptr_nonnull(sources.core.sources);
	ck_assert_uint_eq(spe_data_source(&sources, &(struct spe_record){ 0 }),
			  spe_work_out_data_source(&sources.core, &(struct spe_record){ 0 }));
	for (unsigned i = 0; i < 1000000; i++) {
		uint64_t random = random_u64(&random_state);
		const struct spe_record record = {
			.events = (uint32_t)(random >> 20) & (SPE_L1D_ACCESS | SPE_L1D_REFILL |
							      SPE_LLC_MISS | SPE_DATA_SNOOPED),
			.source = random >> 44 & 0x10f,
			.has = random >> 54 & (SPE_HAS_PC | SPE_HAS_SOURCE),
			.operation = (uint8_t)((random >> 56) % (SPE_BRANCH + 1)),
		};

		if (spe_data_source(&sources, &record) !=
		    spe_work_out_data_source(&sources.core, &record))
			ck_abort_msg("record %u has another's source", i);
	}
}
