#include <sys/stat.h>

#include "inject/input/scratch.h"
#include "tests/rig/test.h"

enum {
	ITEM_SIZE = 1000,
	LIMIT = 64 << 10
};

static struct spill_queue queue;
static struct scratch scratch;
static uint64_t pushed, popped;

/* Each item starts with its number. */
static void push(unsigned count)
{
	while (count--) {
		const uint64_t item[ITEM_SIZE / 8] = { pushed++ };

		put_bytes(&queue.tail, item, sizeof(item));
		if (spill_queue_limit(&queue, &scratch, LIMIT))
			ck_abort_msg("it could not spill");
	}
}

static void pop(unsigned count)
{
	for (; count--; queue.taken += ITEM_SIZE, popped++) {
		if (spill_queue_fetch(&queue) != 1 ||
		    rig_u64_at(queue.head.bytes + queue.taken) != popped)
			ck_abort_msg("item %ju is missing", (uintmax_t)popped);
	}
}

static uint64_t bytes_on_disk(void)
{
	uint64_t size = 0;
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(scratch.files); i++) {
		if (scratch.files[i].is_open && fstat(scratch.files[i].fd, &status) == 0)
			size += (uint64_t)status.st_size;
	}
	return size;
}

static void finish(void)
{
	pop((unsigned)(pushed - popped));
	ck_assert(spill_queue_is_empty(&queue));
	ck_assert_int_eq(spill_queue_fetch(&queue), 0);
	spill_queue_free(&queue);
	scratch_free(&scratch);
}

TEST(spill_queue, needs_no_file_while_it_is_short)
{
	for (unsigned i = 0; i < 1000; i++) {
		push(i % 50);
		pop(i % 50);
	}
	ck_assert_uint_eq(bytes_on_disk(), 0);
	finish();
}

TEST(spill_queue, keeps_its_order_with_the_middle_on_disk)
{
	for (unsigned i = 0; i < 200; i++) {
		push(i);
		pop(i / 2);
	}
	ck_assert_uint_le(queue.head.size + queue.tail.size, 2 * (LIMIT + ITEM_SIZE));
	ck_assert_uint_ge(bytes_on_disk(), (pushed - popped) * ITEM_SIZE / 2);
	finish();
}

TEST(spill_queue, reuses_its_files_although_it_is_never_empty)
{
	push(1000);
	while (pushed * ITEM_SIZE < 80 << 20) {
		push(500);
		pop(500);
	}
	ck_assert_uint_lt(bytes_on_disk(), 40 << 20);
	finish();
}
