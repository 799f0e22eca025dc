#include "inject/archive/stamp.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/io.h"
#include "base/table.h"
#include "format/text_output.h"

/* Unlike the time of writing, that of the last change cannot be set back. */
static void add_state(struct file_state *state, const struct stat *status)
{
	state->size += (uint64_t)status->st_size;
	state->changed = max64(state->changed, (uint64_t)status->st_ctim.tv_sec * 1000000000 +
						       (uint64_t)status->st_ctim.tv_nsec);
}

struct file_state file_state_of(const char *path)
{
	char *tops[] = { xstrdup(path), NULL };
	FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	struct file_state state = { 0 };

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F)
			add_state(&state, entry->fts_statp);
	}
	if (walk)
		fts_close(walk);
	free(tops[0]);
	return state;
}

struct stamp stamp_new(const struct settings *settings, const char *input, const char *relative)
{
	struct file_state state = file_state_of(input);
	struct stamp stamp = {
		xprintf("%s/" STAMP_FOLDER "/%016" PRIx64, settings->output,
			table_hash(0, relative, strlen(relative))),
		xprintf("version " TRACEINJECT_VERSION "\ninput %s\nsize %" PRIu64
			"\nchanged %" PRIu64 "\n",
			relative, state.size, state.changed),
	};

	for (size_t i = 0; i < settings->options.count; i++) {
		char *longer = xprintf("%soption %s\n", stamp.text, settings->options.items[i]);

		free(stamp.text);
		stamp.text = longer;
	}
	return stamp;
}

void stamp_free(struct stamp *stamp)
{
	free(stamp->path);
	free(stamp->text);
}

static char *whole_text(const struct stamp *stamp, const char *output)
{
	return xprintf("%soutput %" PRIu64 "\n", stamp->text, file_state_of(output).size);
}

bool stamp_is_current(const struct stamp *stamp, const char *output)
{
	char *wanted = whole_text(stamp, output);
	size_t size = strlen(wanted);
	char *found = xzalloc(size + 1);
	int fd = open_regular(stamp->path);
	bool result = fd >= 0 && read(fd, found, size + 1) == (ssize_t)size &&
		      memcmp(found, wanted, size) == 0;

	if (fd >= 0)
		close(fd);
	free(wanted);
	free(found);
	return result;
}

void stamp_remove(const struct stamp *stamp)
{
	unlink(stamp->path);
	destination_remove_leftover(stamp->path);
}

int stamp_write(const struct stamp *stamp, const char *output)
{
	char *text = whole_text(stamp, output);
	struct text_output file = { 0 };
	bool failed = make_folders_above(stamp->path)
			      ? fail_as(FAILURE_OUTPUT, "%s: %s", stamp->path, strerror(errno))
			      : text_output_open(&file, stamp->path);

	if (!failed)
		fputs(text, file.file);
	failed = failed || text_output_finish(&file) || text_output_publish(&file);
	text_output_close(&file);
	free(text);
	return failed ? -1 : 0;
}
