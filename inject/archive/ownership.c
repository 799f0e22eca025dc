#include "inject/archive/ownership.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/protect.h"
#include "base/text.h"
#include "format/destination.h"
#include "format/directory.h"
#include "format/draft.h"
#include "format/side_file.h"
#include "inject/output/formats.h"

static bool is_of_any_format(const char *path, uint64_t size)
{
	for (const struct format *format = formats; format->name; format++) {
		if (format->recognises && format->recognises(path, size))
			return true;
	}
	return false;
}

/* No output is a link. */
static bool is_own_file(const struct stamp *stamp, const char *path)
{
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT && stamp->stored.output_size;
	return S_ISREG(status.st_mode) && (is_of_any_format(path, (uint64_t)status.st_size) ||
					   stamp_knows_remains(stamp, path));
}

int refuse_if_foreign(const struct stamp *stamp)
{
	const char *output = stamp->output;
	struct stat status;
	char *file;
	bool is_own;

	if (lstat(output, &status))
		return 0;
	if (refuse_if_protected(&status, output))
		return -1;
	file = recording_first_file(output);
	is_own = (S_ISDIR(status.st_mode) ? directory_is_kcore_recording(output)
					  : S_ISREG(status.st_mode)) &&
		 is_own_file(stamp, file);
	free(file);
	return is_own ? 0 : fail_not_ours(output);
}

/* Shards of another count are of another run, whose aggregate this one is meant to replace. */
static bool names_sibling(const struct settings *settings, struct cursor claim)
{
	return take32(&claim) != settings->shard && take32(&claim) == settings->shard_count;
}

static bool is_claimed(const struct settings *settings, const char *path, int fd)
{
	enum lock_outcome lock = side_file_try_lock(fd);
	struct buffer claim = { 0 };
	bool result = lock == LOCK_BUSY || (side_file_read(fd, &claim) == 0 &&
					    names_sibling(settings, buffer_cursor(&claim)) &&
					    (lock == LOCK_UNSUPPORTED || access(path, F_OK) == 0));

	buffer_free(&claim);
	return result;
}

static int take_claim(const struct settings *settings, const char *path, const char *side, int fd)
{
	struct buffer claim = { 0 };
	int result;

	if (is_claimed(settings, path, fd))
		return fail_as(FAILURE_OUTPUT,
			       "%s has another shard's sum, which this one would replace; give "
			       "each shard an output of its own, and then add them up",
			       settings->output);
	put32(&claim, settings->shard);
	put32(&claim, settings->shard_count);
	result = side_file_write(fd, side, &claim);
	buffer_free(&claim);
	return result;
}

static int open_claim(const struct settings *settings, const char *path, int *fd)
{
	const char *name = base_name(path);
	/* It is in no hidden folder, which one user's shard could close to the next user. */
	char *side = xprintf("%.*s" HIDDEN_PREFIX ".shard-%016" PRIx64, (int)(name - path), path,
			     table_hash(0, name, strlen(name)));
	int result =
		(*fd = side_file_open(side, 0666)) < 0 ? -1 : take_claim(settings, path, side, *fd);

	free(side);
	return result;
}

int claim_for_shard(const struct settings *settings, int *fd)
{
	const char *index = settings_index(settings);
	char *path = xprintf("%s%s%s", settings->output, index ? "/" : "", index ? index : "");
	int result = settings->shard_count && !destination_is_stream(path)
			     ? open_claim(settings, path, fd)
			     : 0;

	free(path);
	return result;
}
