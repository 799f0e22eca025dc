#include "tests/rig/write/full_sample.h"

#define PAIR(first, second) ((uint64_t)(second) << 32 | (first))

struct rig_event full_sample_event(uint64_t fields)
{
	static const uint64_t id = FULL_SAMPLE_ID;

	return (struct rig_event){
		.name = "full",
		.ids = &id,
		.id_count = 1,
		.attr = { .size = 128,
			  .sample_period = 1,
			  .sample_type = fields,
			  .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID |
					 PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_GROUP,
			  .sample_id_all = 1,
			  .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
						PERF_SAMPLE_BRANCH_HW_INDEX,
			  .sample_regs_user = 0x5,
			  .sample_stack_user = 16,
			  .sample_regs_intr = 0x7 },
	};
}

/* In the order of the record. */
static const struct {
	uint64_t field;
	size_t count;
	uint64_t words[5];
} contents[] = {
	{ PERF_SAMPLE_IDENTIFIER, 1, { FULL_SAMPLE_ID } },
	{ PERF_SAMPLE_IP, 1, { 0x1004 } },
	{ PERF_SAMPLE_TID, 1, { PAIR(100, 100) } },
	{ PERF_SAMPLE_TIME, 1, { 500 } },
	{ PERF_SAMPLE_ADDR, 1, { 0xadd0 } },
	{ PERF_SAMPLE_ID, 1, { FULL_SAMPLE_ID } },
	{ PERF_SAMPLE_STREAM_ID, 1, { 78 } },
	{ PERF_SAMPLE_CPU, 1, { 0 } },
	{ PERF_SAMPLE_PERIOD, 1, { 9 } },
	{ PERF_SAMPLE_READ, 5, { 1, 300, 200, 9, FULL_SAMPLE_ID } },
	{ PERF_SAMPLE_CALLCHAIN, 4, { 3, PERF_CONTEXT_USER, 0x1004, 0x1008 } },
	{ PERF_SAMPLE_RAW, 2, { PAIR(12, 0xaabbccdd), 0x1122334455667788 } },
	{ PERF_SAMPLE_BRANCH_STACK, 5, { 1, 31, 0x1004, 0x1000, RIG_BRANCH_FLAG(PREDICTED, 1) } },
	{ PERF_SAMPLE_REGS_USER, 3, { PERF_SAMPLE_REGS_ABI_64, 0xa0, 0xa2 } },
	{ PERF_SAMPLE_STACK_USER, 4, { 16, 0x57ac, 0x57ad, 8 } },
	{ PERF_SAMPLE_WEIGHT_TYPE, 1, { 42 } },
	{ PERF_SAMPLE_DATA_SRC, 1, { 0x142 } },
	{ PERF_SAMPLE_TRANSACTION, 1, { 2 } },
	{ PERF_SAMPLE_REGS_INTR, 4, { PERF_SAMPLE_REGS_ABI_64, 0xb0, 0xb1, 0xb2 } },
	{ PERF_SAMPLE_PHYS_ADDR, 1, { 0xfeed0 } },
	{ PERF_SAMPLE_CGROUP, 1, { 5 } },
	{ PERF_SAMPLE_DATA_PAGE_SIZE, 1, { 4096 } },
	{ PERF_SAMPLE_CODE_PAGE_SIZE, 1, { 65536 } },
	{ PERF_SAMPLE_AUX, 2, { 8, 0 } },
};

struct rig_span full_sample_record(uint64_t fields)
{
	struct blob body = { 0 }, record = { 0 };

	for (size_t i = 0; i < COUNT_OF(contents); i++)
		if (fields & contents[i].field)
			blob_put(&body, contents[i].words, contents[i].count * sizeof(uint64_t));
	blob_u32(&record, PERF_RECORD_SAMPLE);
	blob_u16(&record, PERF_RECORD_MISC_USER);
	blob_u16(&record, sizeof(struct perf_event_header) + body.size);
	blob_put(&record, body.data, body.size);
	blob_free(&body);
	return (struct rig_span){ rig_keep(record.data), record.size };
}
