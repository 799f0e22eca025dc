#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

void *fuzz_copy(const void *bytes, size_t size)
{
	void *copy = xrealloc(NULL, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

void fuzz_touch(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		(void)((const volatile uint8_t *)bytes)[i];
}

uint64_t *fuzz_take_words(struct cursor *input, size_t count)
{
	uint64_t *words = xrealloc(NULL, count * sizeof(*words));

	for (size_t i = 0; i < count; i++)
		words[i] = take64(input);
	return words;
}

bool fuzz_same_bytes(struct cursor a, struct cursor b)
{
	return a.left == b.left && (!a.left || memcmp(a.at, b.at, a.left) == 0);
}

FILE *fuzz_nowhere(void)
{
	static FILE *stream;

	if (!stream)
		stream = fopen("/dev/null", "we");
	REQUIRE(stream);
	return stream;
}

static struct fuzz_file with_path(int fd)
{
	struct fuzz_file file = { .fd = fd };

	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", fd);
	return file;
}

struct fuzz_file fuzz_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	REQUIRE(fd >= 0 && pwrite_all(fd, bytes, size, 0) == 0);
	return with_path(fd);
}

struct fuzz_file fuzz_pipe(const void *bytes, size_t size)
{
	int ends[2];
	bool fits;

	REQUIRE(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
	fits = write_all(ends[1], bytes, size) == 0;
	close(ends[1]);
	if (!fits)
		close(ends[0]);
	return with_path(fits ? ends[0] : -1);
}
