/* Long runs of SPE records that differ in their packets, of which only some are wanted. */
#include <inttypes.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

enum {
	RECORDS = 6000,
	RECORDS_PER_FRAGMENT = 250, /* where the cores take turns */
	/* Each bit of a record's variant adds a packet, or makes one longer. */
	HAS_ADDRESS = 1 << 0,
	MISSES = 1 << 1,
	HAS_PHYSICAL = 1 << 2,
	HAS_ISSUE_LATENCY = 1 << 3,
	HAS_LONG_EVENTS = 1 << 4,
};

static const struct {
	unsigned operation;
	bool is_memory;
} operations[] = { { SPE_OTHER, false }, { SPE_OTHER | 0x04, true }, { SPE_OTHER | 0x14, false },
		   { SPE_LOAD, true },	 { SPE_OTHER | 0x8a, true }, { SPE_STORE | 0x30, true },
		   { SPE_BRANCH, false } };

/* With 32 variants there are more layouts than the decoder remembers. */
static const struct {
	struct spe_style style;
	unsigned variants;
} cores[] = {
	{ { .alignment = 64 }, 4 },
	{ { .alignment = 64 }, 32 },
	{ { .alignment = 128 }, 4 },
	{ { 0 }, 4 },
	{ { 0 }, 32 },
	{ { .extended = true, .wide = true }, 8 },
};

static struct spe_op op_of(unsigned number, unsigned operation, unsigned variant)
{
	return (struct spe_op){
		.pc = 0x10000 + 4 * number,
		.operation = operation,
		.events = (variant & MISSES ? SPE_L1_MISS : 0) |
			  (variant & HAS_LONG_EVENTS ? SPE_SNOOPED : 0),
		.latency = (uint16_t)number,
		.issue_latency = variant & HAS_ISSUE_LATENCY,
		.address = variant & HAS_ADDRESS ? 0x80000 + number : 0,
		.physical = variant & HAS_PHYSICAL ? 0x90000 + number : 0,
	};
}

static void expect_sample(struct blob *text, const struct spe_op *op)
{
	blob_printf(text, "%" PRIx64 " %" PRIx64 " %u\n", op->pc,
		    op->operation == SPE_BRANCH ? op->target : op->address, op->latency);
}

/* In the last run, each fragment meets the layouts that the decoder has learnt from other cores. */
TEST_LOOP(spe_layouts, each_record_is_read_and_chosen_by_its_own_packets, COUNT_OF(cores) + 1)
{
	bool take_turns = iteration == COUNT_OF(cores);
	struct scene *scene = spe_app();
	struct blob memory = { 0 }, misses = { 0 };
	uint64_t random_state = 1;

	for (unsigned number = 1; number <= RECORDS; number++) {
		size_t core = take_turns ? number / RECORDS_PER_FRAGMENT % COUNT_OF(cores)
					 : (size_t)iteration;
		size_t kind = random_below(&random_state, COUNT_OF(operations));
		unsigned variant = random_below(&random_state, cores[core].variants);
		struct spe_op op =
			spe_now(scene, op_of(number, operations[kind].operation, variant));

		spe_record(spe_bytes(scene), &op, cores[core].style);
		if (take_turns && (number + 1) % RECORDS_PER_FRAGMENT == 0)
			spe_aux(scene, 0);
		if (operations[kind].is_memory)
			expect_sample(&memory, &op);
		if (variant & MISSES)
			expect_sample(&misses, &op);
	}
	spe_finish(scene);
	ck_assert(strcmp(injected("--itrace=M", "ip addr weight"), blob_to_text(&memory)) == 0);
	ck_assert(strcmp(injected("--itrace=f", "ip addr weight"), blob_to_text(&misses)) == 0);
}
