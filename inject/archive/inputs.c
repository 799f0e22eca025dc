#include "inject/archive/inputs.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/io.h"
#include "base/protect.h"
#include "base/text.h"
#include "format/directory.h"
#include "format/draft.h"
#include "format/recognise.h"
#include "inject/conversion/overwrite.h"
#include "inject/output/provenance.h"

/* What fts keeps for a folder. */
enum {
	IS_RECORDING = 1,
	HOLDS_NESTED = 2 /* it is a recording, or lies in one */
};

struct finder {
	struct inputs *inputs;
	const struct settings *settings;
	const char *prefix; /* of the operand's relative paths */
	size_t operand_length;
};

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
	int length = (int)strlen(finder->prefix);

	length -= length && finder->prefix[length - 1] == '/';
	rest += strspn(rest, "/");
	return xprintf("%.*s%s%s", length, finder->prefix, length && rest[0] ? "/" : "", rest);
}

/* Directories cannot be linked, but rsync --link-dest and cp -l link the files in them. */
static uint64_t identity_of(const char *path)
{
	char *file = recording_first_file(path);
	struct stat status;
	bool exists = stat(file, &status) == 0;

	free(file);
	return exists ? inode_key(&status) : 0;
}

static void add_recording(const struct finder *finder, const FTSENT *entry)
{
	const char *path = entry->fts_path;

	protect_recording(path, "an input");
	*vec_add(&finder->inputs->recordings) = (struct recording){
		.path = xstrdup(path),
		.relative = relative_path(finder, path),
		.identity = identity_of(path),
		.is_operand = !entry->fts_level,
		.is_link = entry->fts_info == FTS_SL,
		.is_directory = is_folder(path),
		.is_nested = entry->fts_parent->fts_number & HOLDS_NESTED,
	};
}

static void add_other_file(const struct finder *finder, const char *path)
{
	char *relative = relative_path(finder, path);
	bool is_ours = is_in_shard(finder->settings, relative);

	finder->inputs->other_files += is_ours;
	if (is_ours && access(path, F_OK))
		note("%s is a link that leads nowhere, and is passed over", path);
	free(relative);
}

static bool is_written_to(const struct settings *settings, const char *folder)
{
	return is_same_file(folder, settings->output) ||
	       (settings->given->save_code && is_same_file(folder, settings->given->save_code));
}

static void visit_folder(const struct finder *finder, FTS *walk, FTSENT *entry)
{
	entry->fts_number = entry->fts_parent->fts_number & HOLDS_NESTED;
	if (entry->fts_level && is_written_to(finder->settings, entry->fts_path)) {
		fts_set(walk, entry, FTS_SKIP);
	} else if (folder_is_recording(entry->fts_path)) {
		add_recording(finder, entry);
		entry->fts_number = IS_RECORDING | HOLDS_NESTED;
	}
}

/* A link is followed to a recording, but not into a folder, where it could lead in circles. */
static bool leads_to_recording(const char *path)
{
	return is_regular(path) ? look_at_file(path).may_be_recording : folder_is_recording(path);
}

static bool is_accounted_for(const FTSENT *entry)
{
	return entry->fts_level && (starts_with(entry->fts_name, HIDDEN_PREFIX) ||
				    (entry->fts_parent->fts_number & IS_RECORDING &&
				     directory_names_member(entry->fts_name)));
}

static void visit(const struct finder *finder, FTS *walk, FTSENT *entry)
{
	if (entry->fts_info == FTS_DP)
		return;
	if (is_accounted_for(entry))
		fts_set(walk, entry, FTS_SKIP);
	else if (entry->fts_info == FTS_D)
		visit_folder(finder, walk, entry);
	else if (!entry->fts_level || entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
		 entry->fts_info == FTS_ERR || leads_to_recording(entry->fts_path))
		add_recording(finder, entry);
	else
		add_other_file(finder, entry->fts_path);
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
	char *place = canonical_name(operand), *folder;

	if (!is_folder(operand) || folder_is_recording(operand) || strcmp(place, "/") == 0)
		return place;
	folder = xprintf("%s/", place);
	free(place);
	return folder;
}

/* The length of the folders, with their slash, that the start of `a` shares with `b`. */
static size_t shared_length(const char *a, size_t limit, const char *b)
{
	size_t length = 0;

	for (size_t i = 0; i < limit && a[i] == b[i]; i++)
		length = a[i] == '/' ? i + 1 : length;
	return length;
}

/* As in `traceinject -o converted *`, from the second time on. */
static bool is_earlier_output_folder(const struct settings *settings, const char *operand)
{
	char *stamps = xprintf("%s/" HIDDEN_PREFIX, operand);
	bool result = settings->operands.count > 1 && is_same_file(operand, settings->output) &&
		      is_folder(stamps);

	free(stamps);
	return result;
}

/* An operand that is not there has no say in where the others' outputs go. */
static int walk_operands(struct finder *finder)
{
	const struct settings *settings = finder->settings;
	const char *const *operands = settings->operands.items;
	char **places = xcalloc(settings->operands.count, sizeof(char *));
	const char *first = NULL;
	size_t shared = SIZE_MAX;
	int result = 0;

	for (size_t i = 0; i < settings->operands.count; i++) {
		if (is_earlier_output_folder(settings, operands[i]))
			continue;
		places[i] = place_of(operands[i]);
		if (access(operands[i], F_OK))
			continue;
		first = first ? first : places[i];
		shared = shared_length(first, min64(shared, strlen(first)), places[i]);
	}
	for (size_t i = 0; i < settings->operands.count && !result; i++) {
		const char *rest =
			places[i] ? places[i] + shared_length(first ? first : "/",
							      first ? shared : 1, places[i])
				  : NULL;

		result = rest ? walk_operand(finder, operands[i], rest) : 0;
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

/* The name that a recording goes by must not change when a link such as "latest" is added. */
static int by_identity(const void *left, const void *right)
{
	const struct recording *a = left, *b = right;

	if (a->identity != b->identity)
		return a->identity < b->identity ? -1 : 1;
	if (a->is_directory != b->is_directory) /* it has more than its data */
		return b->is_directory - a->is_directory;
	return a->is_link != b->is_link ? a->is_link - b->is_link : by_relative_path(a, b);
}

static void sort(struct inputs *inputs, int (*compare)(const void *left, const void *right))
{
	if (inputs->recordings.count)
		qsort(inputs->recordings.items, inputs->recordings.count, sizeof(struct recording),
		      compare);
}

static void free_recording(struct recording *recording)
{
	free(recording->path);
	free(recording->relative);
}

/* `before` is the last that was kept, or NULL. It takes on what the user has said of its double. */
typedef bool drop_test(const struct finder *finder, const struct recording *recording,
		       struct recording *before);

static void drop(const struct finder *finder, drop_test *is_dropped)
{
	struct recording *recordings = finder->inputs->recordings.items;
	size_t kept = 0;

	for (size_t i = 0; i < finder->inputs->recordings.count; i++) {
		if (is_dropped(finder, &recordings[i], kept ? &recordings[kept - 1] : NULL))
			free_recording(&recordings[i]);
		else
			recordings[kept++] = recordings[i];
	}
	finder->inputs->recordings.count = kept;
}

/* Operands may overlap. */
static bool is_repeat(const struct finder *finder, const struct recording *recording,
		      struct recording *before)
{
	(void)finder;
	if (!before || strcmp(before->relative, recording->relative) != 0 ||
	    before->identity != recording->identity)
		return false;
	before->is_operand |= recording->is_operand;
	return true;
}

static bool is_link(const struct finder *finder, const struct recording *recording,
		    struct recording *before)
{
	if (!before || !recording->identity || before->identity != recording->identity)
		return false;
	before->is_operand |= recording->is_operand;
	finder->inputs->links += is_in_shard(finder->settings, recording->relative);
	return true;
}

static bool is_of_other_shard(const struct finder *finder, const struct recording *recording,
			      struct recording *before)
{
	(void)before;
	return !is_in_shard(finder->settings, recording->relative);
}

/* Only in an aggregate would it do the harm that is worth unpacking a file for. */
static bool is_converted(const struct finder *finder, const struct recording *recording)
{
	return is_converted_recording(recording->path, finder->settings->format->adds_up);
}

static bool is_earlier_output(const struct finder *finder, const struct recording *recording,
			      struct recording *before)
{
	bool result = !recording->is_operand && is_converted(finder, recording);

	(void)before;
	finder->inputs->converted += result;
	return result;
}

/* If it has none, the user must mean the outputs, such as BRBE's for a profile. */
static bool has_original(const struct finder *finder)
{
	for (size_t i = 0; i < finder->inputs->recordings.count; i++) {
		const struct recording *recording = &finder->inputs->recordings.items[i];

		if (recording->identity && !is_converted(finder, recording))
			return true;
	}
	return false;
}

char *output_path_of(const struct settings *settings, const struct recording *recording)
{
	const char *folder = settings->output;

	if (settings->format->adds_up)
		return NULL;
	return xprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
		       recording->relative);
}

static int check_summary(const struct inputs *inputs, const struct settings *settings)
{
	char *summary = canonical_path(settings->given->summary),
	     *top = canonical_path(settings->output);
	bool clashes = false;

	for (size_t i = 0; starts_with(summary, top) && i < inputs->recordings.count; i++) {
		char *output = xprintf("%s%s/", top, inputs->recordings.items[i].relative);

		clashes |= starts_with(summary, output) || starts_with(output, summary);
		free(output);
	}
	free(summary);
	free(top);
	return clashes ? fail_as(FAILURE_OUTPUT, "%s: the summary and an output cannot be one file",
				 settings->given->summary)
		       : 0;
}

/* Every shard sees all recordings, and so all agree on which of them count. */
int inputs_find(struct inputs *inputs, const struct settings *settings)
{
	struct finder finder = { .inputs = inputs, .settings = settings };
	bool fills_folder = settings_fill_folder(settings), passes_over_outputs;

	protect_named_inputs(settings);
	if (!settings->operands.count) {
		note_nested_recordings(settings->input);
		*vec_add(&inputs->recordings) =
			(struct recording){ .path = xstrdup(settings->input) };
		return 0;
	}
	if (walk_operands(&finder) ||
	    (fills_folder && settings->given->summary &&
	     strcmp(settings->given->summary, "-") != 0 && check_summary(inputs, settings))) {
		inputs_free(inputs);
		return -1;
	}
	sort(inputs, by_relative_path);
	drop(&finder, is_repeat);
	if (!fills_folder) {
		sort(inputs, by_identity);
		drop(&finder, is_link);
		sort(inputs, by_relative_path);
	}
	passes_over_outputs = has_original(&finder);
	drop(&finder, is_of_other_shard);
	if (passes_over_outputs)
		drop(&finder, is_earlier_output);
	for (size_t i = 0; i < inputs->recordings.count; i++) {
		inputs->recordings.items[i].size = recording_size(inputs->recordings.items[i].path);
		inputs->bytes += inputs->recordings.items[i].size;
	}
	return 0;
}

void inputs_free(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->recordings.count; i++)
		free_recording(&inputs->recordings.items[i]);
	vec_free(&inputs->recordings);
}
