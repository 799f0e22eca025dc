#include "inject/archive/inputs.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/io.h"
#include "base/text.h"
#include "format/recognise.h"
#include "inject/archive/stamp.h"

struct finder {
	struct inputs *inputs;
	const struct settings *settings;
	struct table skipped_folders; /* that this run writes to */
	const char *prefix;	      /* of the operand's relative paths */
	size_t operand_length;
};

static uint64_t inode_key(const struct stat *status)
{
	const uint64_t words[] = { status->st_dev, status->st_ino };

	return table_hash(0, words, sizeof(words));
}

static void add_inode(struct table *inodes, const char *path)
{
	struct stat status;

	if (path && stat(path, &status) == 0)
		table_put(inodes, inode_key(&status), inodes);
}

static bool has_inode(const struct table *inodes, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && table_get(inodes, inode_key(&status));
}

/* The checksum is the same on every machine, and in every release. */
static bool is_in_shard(const struct settings *settings, const char *relative)
{
	return !settings->shard_count ||
	       crc32_z(0, (const Bytef *)relative, strlen(relative)) % settings->shard_count + 1 ==
		       settings->shard;
}

static char *relative_path(const struct finder *finder, const char *path)
{
	const char *rest = path + finder->operand_length;

	rest += strspn(rest, "/");
	return xprintf("%s%s%s", finder->prefix, finder->prefix[0] && rest[0] ? "/" : "", rest);
}

static void add_file(const struct finder *finder, const char *path, bool is_recording)
{
	struct inputs *inputs = finder->inputs;
	char *relative = relative_path(finder, path);
	bool is_ours = is_in_shard(finder->settings, relative);

	add_inode(is_recording ? &inputs->recording_inodes : &inputs->other_inodes, path);
	if (is_ours && is_recording) {
		*vec_add(&inputs->recordings) =
			(struct recording){ xstrdup(path), relative, file_state_of(path).size };
		return;
	}
	inputs->other_files += is_ours;
	free(relative);
}

static void visit_folder(const struct finder *finder, FTS *walk, FTSENT *entry)
{
	if (entry->fts_level && (has_inode(&finder->skipped_folders, entry->fts_path) ||
				 starts_with(entry->fts_name, STAMP_FOLDER))) {
		fts_set(walk, entry, FTS_SKIP);
	} else if (folder_is_recording(entry->fts_path)) {
		add_file(finder, entry->fts_path, true);
		fts_set(walk, entry, FTS_SKIP);
	}
}

/* A link is followed to a file, but not into a folder, where it could lead in circles. */
static void visit(const struct finder *finder, FTS *walk, FTSENT *entry)
{
	const char *path = entry->fts_path;
	struct stat status;

	if (entry->fts_info == FTS_D)
		visit_folder(finder, walk, entry);
	else if (entry->fts_info == FTS_DP)
		return;
	else if (!entry->fts_level || entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
		 entry->fts_info == FTS_ERR)
		add_file(finder, path, true);
	else
		add_file(finder, path,
			 stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
				 !starts_with(entry->fts_name, STAMP_FOLDER) &&
				 file_may_be_recording(path));
}

static int walk_operand(struct finder *finder, const char *operand, const char *prefix)
{
	char *tops[] = { xstrdup(operand), NULL };
	FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	int result = walk ? 0 : fail_as(FAILURE_INPUT, "'%s': %s", operand, strerror(errno));

	finder->prefix = prefix;
	finder->operand_length = strlen(operand);
	for (FTSENT *entry; !result && (entry = fts_read(walk));) {
		visit(finder, walk, entry);
		result = check_cancelled();
	}
	if (walk)
		fts_close(walk);
	free(tops[0]);
	return result;
}

/* Absolute, and with no link but its last part. A folder to search ends in a slash. */
static char *place_of(const char *operand)
{
	char *for_folder = xstrdup(operand), *for_name = xstrdup(operand);
	bool is_searched = is_folder(operand) && !folder_is_recording(operand);
	const char *name = basename(for_name);
	bool is_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
	char *real = realpath(is_dots ? operand : dirname(for_folder), NULL);
	const char *folder = real && real[1] ? real : "";
	char *place = xprintf("%s%s%s%s", folder, is_dots ? "" : "/", is_dots ? "" : name,
			      is_searched ? "/" : "");

	free(real);
	free(for_folder);
	free(for_name);
	return place;
}

/* The length of the folders, with their slash, that the start of `a` shares with `b`. */
static size_t shared_length(const char *a, size_t limit, const char *b)
{
	size_t length = 0;

	for (size_t i = 0; i < limit && a[i] == b[i]; i++)
		length = a[i] == '/' ? i + 1 : length;
	return length;
}

static int walk_operands(struct finder *finder)
{
	const struct settings *settings = finder->settings;
	char **places = xcalloc(settings->operands.count, sizeof(char *));
	size_t shared = SIZE_MAX;
	int result = 0;

	for (size_t i = 0; i < settings->operands.count; i++) {
		places[i] = place_of(settings->operands.items[i]);
		if (!i || access(settings->operands.items[i], F_OK) == 0)
			shared = shared_length(places[0], min64(shared, strlen(places[0])),
					       places[i]);
	}
	for (size_t i = 0; i < settings->operands.count; i++) {
		char *prefix = places[i] + shared_length(places[0], shared, places[i]);

		if (prefix[0] && prefix[strlen(prefix) - 1] == '/')
			prefix[strlen(prefix) - 1] = '\0';
		if (!result)
			result = walk_operand(finder, settings->operands.items[i], prefix);
	}
	for (size_t i = 0; i < settings->operands.count; i++)
		free(places[i]);
	free(places);
	return result;
}

static int by_relative_path(const void *left, const void *right)
{
	const struct recording *a = left, *b = right;
	int order = strcmp(a->relative, b->relative);

	return order ? order : strcmp(a->path, b->path);
}

/* Operands may overlap. */
static void sort_and_drop_repeats(struct inputs *inputs)
{
	struct recording *recordings = inputs->recordings.items;
	size_t kept = 0;

	if (!recordings)
		return;
	qsort(recordings, inputs->recordings.count, sizeof(*recordings), by_relative_path);
	for (size_t i = 0; i < inputs->recordings.count; i++) {
		if (kept && strcmp(recordings[kept - 1].relative, recordings[i].relative) == 0) {
			free(recordings[i].path);
			free(recordings[i].relative);
		} else {
			inputs->bytes += recordings[i].size;
			recordings[kept++] = recordings[i];
		}
	}
	inputs->recordings.count = kept;
}

int inputs_find(struct inputs *inputs, const struct settings *settings)
{
	struct finder finder = { .inputs = inputs, .settings = settings };
	int result;

	add_inode(&finder.skipped_folders, settings->output);
	add_inode(&finder.skipped_folders, settings->save_code);
	result = walk_operands(&finder);
	table_free(&finder.skipped_folders, NULL);
	sort_and_drop_repeats(inputs);
	return result;
}

void inputs_free(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->recordings.count; i++) {
		free(inputs->recordings.items[i].path);
		free(inputs->recordings.items[i].relative);
	}
	vec_free(&inputs->recordings);
	table_free(&inputs->recording_inodes, NULL);
	table_free(&inputs->other_inodes, NULL);
}

int inputs_refuse_to_overwrite(const struct inputs *inputs, const char *path, bool others_too)
{
	if (has_inode(&inputs->recording_inodes, path) ||
	    (others_too && has_inode(&inputs->other_inodes, path)))
		return fail_as(FAILURE_OUTPUT, "%s: this is an input, which is never overwritten",
			       path);
	return 0;
}
