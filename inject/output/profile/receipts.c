#include "inject/output/profile/receipts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/protect.h"
#include "base/text.h"
#include "format/draft.h"
#include "format/side_file.h"
#include "inject/code/text_file.h"

/* The checksums of what may have a name: the last run's profile, and the one before it. */
struct receipt {
	uint64_t latest, earlier;
};

struct receipts {
	const char *folder;
	char *path;
	int fd;
	struct table by_name;
};

int receipts_check_index(const char *path)
{
	char start[sizeof(INDEX_HEADER)] = "";
	struct stat status;

	if (lstat(path, &status) ||
	    (S_ISREG(status.st_mode) && read_start(path, start, strlen(INDEX_HEADER)) > 0 &&
	     strcmp(start, INDEX_HEADER) == 0))
		return 0;
	return fail_not_ours(path);
}

static uint64_t checksum_of(const char *path)
{
	int fd = open_regular(path);
	uint8_t bytes[16 << 10];
	uint64_t checksum = 1; /* 0 is for none */

	for (ssize_t count; fd >= 0 && (count = read(fd, bytes, sizeof(bytes))) > 0;)
		checksum = table_hash(checksum, bytes, (size_t)count);
	if (fd >= 0)
		close(fd);
	return checksum;
}

static struct receipt *receipt_of(struct receipts *receipts, const char *path)
{
	const char *name = base_name(path);

	return table_get_or_add(&receipts->by_name, table_hash(0, name, strlen(name)),
				sizeof(struct receipt));
}

static void take_receipts(struct receipts *receipts, struct cursor list)
{
	while (list.left) {
		struct receipt *receipt =
			table_get_or_add(&receipts->by_name, take64(&list), sizeof(*receipt));

		receipt->latest = take64(&list);
		receipt->earlier = take64(&list);
	}
}

static void adopt_profile(void *context, char *line)
{
	struct receipts *receipts = context;
	char *path = xprintf("%s/%s", receipts->folder, base_name(strsep(&line, ",")));

	if (is_regular(path))
		receipt_of(receipts, path)->latest = checksum_of(path);
	free(path);
}

/* A folder has no list if release 0.1.0 wrote it, or if it was copied without its hidden files. */
static void adopt_index(struct receipts *receipts)
{
	char *index = xprintf("%s/" PROFILE_INDEX, receipts->folder);

	text_file_read(open_regular(index), index, adopt_profile, receipts);
	free(index);
}

struct receipts *receipts_open(const char *folder)
{
	struct receipts *receipts = xzalloc(sizeof(*receipts));
	struct buffer list = { 0 };

	receipts->folder = folder;
	receipts->path = side_file_path(folder, "profiles-", PROFILE_INDEX);
	receipts->fd = side_file_open(receipts->path, 0666);
	if (receipts->fd < 0 || side_file_lock(receipts->fd)) {
		receipts_close(receipts);
		return NULL;
	}
	if (side_file_read(receipts->fd, &list) == 0 && list.size)
		take_receipts(receipts, buffer_cursor(&list));
	else
		adopt_index(receipts);
	buffer_free(&list);
	drafts_sweep(folder);
	return receipts;
}

void receipts_close(struct receipts *receipts)
{
	if (!receipts)
		return;
	if (receipts->fd >= 0)
		close(receipts->fd);
	table_free(&receipts->by_name, free);
	free(receipts->path);
	free(receipts);
}

int receipts_check(struct receipts *receipts, const char *path)
{
	struct receipt *receipt = receipt_of(receipts, path);
	struct stat status;
	uint64_t checksum;

	if (lstat(path, &status))
		return 0;
	checksum = checksum_of(path);
	if (!S_ISREG(status.st_mode) ||
	    (checksum != receipt->latest && checksum != receipt->earlier))
		return fail_not_ours(path);
	receipt->earlier = checksum;
	return 0;
}

void receipts_add(struct receipts *receipts, const char *path, const char *draft)
{
	receipt_of(receipts, path)->latest = checksum_of(draft);
}

int receipts_save(const struct receipts *receipts)
{
	struct buffer list = { 0 };
	int result;

	table_for_each(slot, &receipts->by_name) {
		const struct receipt *receipt = slot->value;

		put64(&list, slot->key);
		put64(&list, receipt->latest);
		put64(&list, receipt->earlier);
	}
	result = side_file_write(receipts->fd, receipts->path, &list);
	buffer_free(&list);
	return result;
}
