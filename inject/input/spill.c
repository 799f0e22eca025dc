#include "inject/input/spill.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"

/* Past this, new bytes go to the other file, which gives this one the time to drain. */
enum {
	ROTATE_SIZE = 16 << 20
};

void spill_free(struct spill *spill)
{
	for (size_t i = 0; i < 2; i++) {
		if (spill->files[i].is_open)
			close(spill->files[i].fd);
	}
}

int spill_start(struct spill *spill, struct stored *stored)
{
	struct spill_file *file;

	if (spill->files[spill->current].size > ROTATE_SIZE &&
	    !spill->files[!spill->current].unused)
		spill->current = !spill->current;
	file = &spill->files[spill->current];
	if (!file->is_open)
		file->fd = open_scratch();
	file->is_open = file->fd >= 0;
	if (!file->is_open)
		return fail_in_scratch();
	if (!file->unused)
		file->size = 0;
	*stored = (struct stored){ .fd = file->fd, .spill = file, .position = file->size };
	return 0;
}

int spill_append(struct stored *stored, const uint8_t *bytes, size_t size)
{
	struct spill_file *file = stored->spill;

	if (pwrite_all(file->fd, bytes, size, file->size))
		return fail_in_scratch();
	file->size += size;
	file->unused += size;
	stored->size += size;
	return 0;
}

int stored_peek(const struct stored *stored, uint8_t *bytes, size_t size)
{
	if (pread_all(stored->fd, bytes, size, stored->position) == 0)
		return 0;
	return stored->spill ? fail_in_scratch()
			     : fail_at("the input", stored->position, "%s", strerror(errno));
}

void stored_drop_back(struct stored *stored, uint64_t size)
{
	stored->size -= size;
	if (stored->spill)
		stored->spill->unused -= size;
}

void stored_drop_front(struct stored *stored, uint64_t size)
{
	stored_drop_back(stored, size);
	stored->position += size;
}

struct stored stored_split(struct stored *stored, uint64_t size)
{
	struct stored front = *stored;

	front.size = size;
	stored->position += size;
	stored->size -= size;
	return front;
}
