#include "format/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"

enum {
	READ_SIZE = 64 << 10,
	SHORTEST_READ = 512,
	/* Copying fewer bytes than this costs less than the system call that would avoid it. */
	FAR_SEEK = 4 << 10,
	MAX_CACHED_RUN = 4 << 10,
	MAX_CACHE_SIZE = 2 << 20,
	PIPE_SIZE = 1 << 20,
	/* A busy pipe is empty now and then; only a longer pause counts as idle. */
	IDLE_MILLISECONDS = 50,
};

struct cached_run {
	uint64_t position, size;
};

static ssize_t read_plain(struct input *input, uint8_t *to, size_t size, uint64_t offset)
{
	struct pollfd waiting = { .fd = input->fd, .events = POLLIN };
	ssize_t count;

	if (check_cancelled())
		return -1;
	if (!input->seekable && poll(&waiting, 1, IDLE_MILLISECONDS) <= 0 &&
	    ((input->on_idle && input->on_idle(input->idle_context)) ||
	     wait_until_ready(input->fd, POLLIN)))
		return -1;
	do {
		count = input->seekable ? pread(input->fd, to, size, (off_t)offset)
					: read(input->fd, to, size);
	} while (count < 0 &&
		 (errno == EINTR || (errno == EAGAIN && !wait_until_ready(input->fd, POLLIN))));
	if (count < 0)
		return fail_at(input->name, offset, "%s", strerror(errno));
	return count;
}

static ssize_t read_packed(struct input *input, uint8_t *to, size_t size, uint64_t offset)
{
	for (;;) {
		const char *problem;
		ssize_t count =
			decompressor_run(input->decompressor, &input->unread, to, size, &problem);

		if (count < 0)
			return fail_at(input->name, offset, "cannot decompress: %s", problem);
		if (count)
			return count;
		if (input->unread.left)
			continue;
		input->packed.size = 0;
		count = read_plain(input, buffer_room(&input->packed, READ_SIZE), READ_SIZE,
				   offset);
		if (count <= 0)
			return count;
		input->unread = cursor_over(input->packed.bytes, (size_t)count, false);
	}
}

static void cache_run(const struct input *input)
{
	const struct cached_run run = { input->position - input->consumed,
					min64(input->consumed, MAX_CACHED_RUN) };
	struct run_cache *cache = input->cache_to_fill;

	if (!cache || !run.size || run.position != input->run_start ||
	    cache->runs.size > MAX_CACHE_SIZE)
		return;
	put_bytes(&cache->runs, &run, sizeof(run));
	put_bytes(&cache->runs, input->window.bytes, run.size);
}

/* Adds the run that starts at `offset` to the window. Returns its size, or 0 if there is none. */
static size_t take_cached_run(struct input *input, uint64_t offset)
{
	struct run_cache *cache = &input->cache;

	while (cache->used < cache->runs.size) {
		const uint8_t *at = cache->runs.bytes + cache->used;
		struct cached_run run;

		memcpy(&run, at, sizeof(run));
		if (run.position > offset)
			break;
		cache->used += sizeof(run) + run.size;
		if (run.position == offset) {
			put_bytes(&input->window, at + sizeof(run), run.size);
			return run.size;
		}
	}
	return 0;
}

static ssize_t refill(struct input *input)
{
	struct buffer *window = &input->window;
	size_t size = input->seekable && input->read_size ? input->read_size : READ_SIZE;
	uint64_t offset;
	ssize_t count;
	uint8_t *room;

	if (input->consumed) {
		window->size -= input->consumed;
		memmove(window->bytes, window->bytes + input->consumed, window->size);
		input->consumed = 0;
	}
	offset = input->position + window->size;
	if (input->seekable && offset >= input->size)
		return 0;
	count = (ssize_t)take_cached_run(input, offset);
	if (count)
		return count;
	input->read_size = min64(2 * size, READ_SIZE);
	room = buffer_room(window, size);
	count = (input->decompressor ? read_packed : read_plain)(input, room, size, offset);
	if (count > 0)
		window->size += (size_t)count;
	return count;
}

ssize_t input_peek(struct input *input, size_t size, const uint8_t **bytes)
{
	while (input->window.size - input->consumed < size) {
		ssize_t count = refill(input);

		if (count < 0)
			return -1;
		if (count == 0)
			size = input->window.size - input->consumed;
	}
	*bytes = input->window.bytes + input->consumed;
	return (ssize_t)size;
}

ssize_t input_peek_some(struct input *input, size_t size, const uint8_t **bytes)
{
	ssize_t count = input_peek(input, 1, bytes);

	return count > 0 ? (ssize_t)min64(size, input->window.size - input->consumed) : count;
}

void input_consume(struct input *input, size_t size)
{
	input->consumed += size;
	input->position += size;
}

/* The records between two stretches of trace tend to be as many as those between the last two. */
static void expect_short_run(struct input *input, uint64_t position)
{
	uint64_t run = input->position - input->run_start;

	input->read_size = min64(SHORTEST_READ + 2 * min64(run, READ_SIZE), READ_SIZE);
	input->run_start = position;
}

void input_seek(struct input *input, uint64_t position)
{
	if (position >= input->position + FAR_SEEK) {
		cache_run(input);
		expect_short_run(input, position);
	}
	if (position >= input->position &&
	    position - input->position <= input->window.size - input->consumed)
		input->consumed += position - input->position;
	else
		input->window.size = input->consumed = 0;
	input->position = position;
}

static int start_unpacking(struct input *input, enum compression compression)
{
	if (input->seekable && lseek(input->fd, (off_t)input->window.size, SEEK_SET) < 0)
		return fail_as(FAILURE_INPUT, "%s: %s", input->name, strerror(errno));
	input->seekable = false;
	input->packed = input->window;
	input->window = (struct buffer){ 0 };
	buffer_room(&input->window, READ_SIZE);
	input->unread = buffer_cursor(&input->packed);
	input->decompressor = decompressor_new(compression);
	return input->decompressor ? 0 : -1;
}

int input_open(struct input *input, int fd, const char *name)
{
	enum compression compression;
	const uint8_t *magic;
	struct stat status;
	ssize_t count;

	*input = (struct input){ .name = name, .fd = fd, .owns_fd = true };
	buffer_room(&input->window, READ_SIZE);
	if (fstat(fd, &status))
		return fail_as(FAILURE_INPUT, "%s: %s", name, strerror(errno));
	input->seekable = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
	input->size = input->seekable ? (uint64_t)status.st_size : 0;
	if (S_ISFIFO(status.st_mode))
		fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE); /* only a matter of speed */
	count = input_peek(input, COMPRESSION_MAGIC_SIZE, &magic);
	if (count < 0)
		return -1;
	compression = compression_of(magic, (size_t)count);
	return compression == COMPRESSION_NONE ? 0 : start_unpacking(input, compression);
}

void input_close(struct input *input)
{
	if (input->owns_fd)
		close(input->fd);
	decompressor_free(input->decompressor);
	buffer_free(&input->window);
	buffer_free(&input->packed);
	buffer_free(&input->cache.runs);
	*input = (struct input){ 0 };
}

struct input input_twin(struct input *input)
{
	struct input twin = {
		.name = input->name,
		.fd = input->fd,
		.seekable = true,
		.size = input->size,
		.cache_to_fill = &input->cache,
	};

	buffer_room(&twin.window, READ_SIZE);
	return twin;
}

static int copy_rest(struct input *input, int fd)
{
	const uint8_t *bytes;
	ssize_t count;

	while ((count = input_peek(input, READ_SIZE, &bytes)) > 0) {
		if (write_all(fd, bytes, (size_t)count))
			return fail_in_scratch();
		input_consume(input, (size_t)count);
	}
	return (int)count;
}

int input_make_seekable(struct input *input)
{
	struct input copy = { .name = input->name };

	if (input->seekable)
		return 0;
	copy.fd = open_scratch();
	if (copy.fd < 0)
		return fail_in_scratch();
	if (copy_rest(input, copy.fd)) {
		close(copy.fd);
		return -1;
	}
	copy.size = input->position;
	input_close(input);
	*input = input_twin(&copy);
	input->cache_to_fill = NULL;
	input->owns_fd = true;
	return 0;
}
