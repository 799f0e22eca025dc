#include "decode/etm/flow/blocks.h"
#include "tests/rig/a64_asm.h"
#include "tests/rig/test.h"

enum {
	THREADS = 8,
	BLOCKS = 20000,
	BLOCK_LENGTH = 3,
	STRIDE = 7919, /* a prime, so that the jumps go round all blocks */
};

static uint32_t code[BLOCKS][BLOCK_LENGTH];

struct walk {
	struct block_store *store;
	size_t start, wrong;
};

static void *walk_all_blocks(void *argument)
{
	struct walk *walk = argument;
	const struct code_region region = { .size = sizeof(code), .code = (const uint8_t *)code };
	struct span *span = block_store_span(walk->store, &region, 0);
	block_id block = block_find(walk->store, span, walk->start * sizeof(*code));

	for (size_t i = 0; i < 2 * BLOCKS; i++) {
		size_t offset = (walk->start + i * STRIDE) % BLOCKS * sizeof(*code);
		const struct block *linked = block_at(walk->store, block);
		const struct block *found =
			block_at(walk->store, block_find(walk->store, span, offset));
		edge_id edge = edge_from(block, true);

		walk->wrong += linked->offset != offset || linked->count != BLOCK_LENGTH ||
			       memcmp(linked, found, sizeof(*found)) != 0;
		block = edge_link(walk->store->links, edge);
		if (!link_is_block(block))
			block = block_link(walk->store, span, edge);
	}
	return NULL;
}

TEST(blocks, are_right_when_many_threads_learn_them_at_once)
{
	struct block_store *store = block_store_new();
	struct walk walks[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < BLOCKS; i++) {
		code[i][0] = code[i][1] = ASM_NOP;
		code[i][2] = ASM_B(((i + STRIDE) % BLOCKS - i) * (int)sizeof(*code) - 8);
	}
	for (size_t i = 0; i < THREADS; i++) {
		walks[i] = (struct walk){ store, i / 2 * 1000, 0 };
		ck_assert_int_eq(pthread_create(&threads[i], NULL, walk_all_blocks, &walks[i]), 0);
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		ck_assert_uint_eq(walks[i].wrong, 0);
	}
	ck_assert_uint_lt(store->count, THREADS * BLOCKS / 2);
	block_store_release(store);
}
