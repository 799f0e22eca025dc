/* What OpenCSD reports is not trusted either. */
#include "decode/etm/opencsd/elements.h"
#include "tests/rig/test.h"

static void find_nothing(void *owner, struct region_cache *regions, uint64_t address,
			 struct code_region *region)
{
	(void)owner;
	(void)regions;
	*region = (struct code_region){ .start = address, .size = 0x1000 };
}

TEST_LOOP(opencsd_elements, a_range_longer_than_its_instructions_is_bad_trace, 2)
{
	const struct etm_config unit = { .protocol = PROTOCOL_ETMV3 };
	const ocsd_generic_trace_elem range = { .elem_type = OCSD_GEN_TRC_ELEM_INSTR_RANGE,
						.isa = ocsd_isa_arm,
						.st_addr = 0x1000,
						.en_addr = iteration ? 0x80000000 : 0x1008,
						.num_instr_range = 2 };
	struct block_store *store = block_store_new();
	struct flow flow = { .store = store };
	struct trace_position position = { 0 };
	struct translator translator = { .regions = { .find = find_nothing,
						      .config = &unit,
						      .flow = &flow,
						      .position = &position } };

	translate_element(&translator, 1, &range);
	ck_assert_uint_eq(flow.instructions, iteration ? 0 : 2);
	ck_assert_uint_eq(flow.marks[0].type, iteration ? MARK_GAP : MARK_REGION);
	flow_free(&flow);
	block_store_release(store);
}
