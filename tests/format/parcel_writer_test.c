#include "format/parcel_writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/rig/test.h"

enum {
	ALIGNMENT = 128 << 10,
	TOTAL = 12 << 20,
};

static const struct {
	uint64_t start;
	unsigned threads;
} writers[] = { { 0, 0 }, { 1000, 0 }, { ALIGNMENT - 1, 0 }, { 0, 1 }, { 1000, 1 } };

static double write_seconds;

static int open_writer(struct parcel_writer *parcels, uint64_t start, unsigned threads)
{
	int fd = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	ck_assert_int_eq(lseek(fd, (off_t)start, SEEK_SET), (off_t)start);
	parcel_writer_open(parcels,
			   &(struct parcel_writer_options){ .fd = fd,
							    .start = start,
							    .name = "out",
							    .threads = threads,
							    .write_seconds = &write_seconds });
	return fd;
}

TEST_LOOP(parcel_writer, bytes_of_any_length_arrive_whole_and_in_order, COUNT_OF(writers))
{
	static const size_t sizes[] = { ALIGNMENT,
					1,
					ALIGNMENT - 1,
					0,
					48000,
					3 * WRITE_PARCEL_SIZE,
					WRITE_PARCEL_SIZE - 8,
					300000,
					2 * ALIGNMENT + 1 };
	uint8_t *bytes = rig_keep(rig_alloc(TOTAL));
	struct parcel_writer parcels;
	int fd = open_writer(&parcels, writers[iteration].start, writers[iteration].threads);
	struct blob file;

	for (size_t i = 0; i < TOTAL; i++)
		bytes[i] = (uint8_t)(i % 251);
	for (size_t turn = 0, done = 0, size; done < TOTAL; turn++, done += size) {
		size = sizes[turn % COUNT_OF(sizes)];
		size = size < TOTAL - done ? size : TOTAL - done;
		if (turn % 4 == 2 && size <= WRITE_PARCEL_SIZE)
			parcel_writer_put(&parcels, bytes + done, size);
		else
			parcel_writer_put_plain(&parcels, bytes + done, size);
	}
	ck_assert_int_eq(parcel_writer_flush(&parcels), 0);
	ck_assert_uint_eq(parcel_writer_size(&parcels), TOTAL);
	parcel_writer_close(&parcels);
	close(fd);
	file = rig_read_file("out");
	ck_assert_uint_eq(file.size, writers[iteration].start + TOTAL);
	ck_assert(memcmp(file.data + writers[iteration].start, bytes, TOTAL) == 0);
}

TEST(parcel_writer, writes_end_at_aligned_offsets)
{
	static const uint8_t zeros[300000];
	struct parcel_writer parcels;
	int fd = open_writer(&parcels, 1000, 0);
	size_t end = 1000;

	for (size_t size = 200000; size <= sizeof(zeros); size += 9000) {
		parcel_writer_put_plain(&parcels, zeros, size);
		end += size;
		ck_assert_uint_eq((size_t)lseek(fd, 0, SEEK_CUR), end - end % ALIGNMENT);
	}
	parcel_writer_close(&parcels);
	close(fd);
}
