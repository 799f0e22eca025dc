/* Writes the profile of the binary that --binary names, or a folder with a profile of each. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/io.h"
#include "inject/output/named_binary.h"
#include "inject/output/profile/profile.h"
#include "inject/output/profile/receipts.h"

enum {
	MAX_NAME_LENGTH = 128 /* leaves room for the rest in any file system */
};

static int open_file(struct profiles *profiles, const struct binary *binary, char *path)
{
	struct profile_file *file = vec_add(&profiles->files);

	*file = (struct profile_file){ .binary = binary, .path = path };
	return text_output_open(&file->output, path);
}

static int open_named(struct profiles *profiles, const struct settings *settings)
{
	if (named_binary_open(settings, &profiles->named))
		return -1;
	return open_file(profiles, NULL, xstrdup(settings->output));
}

static int open_folder(struct profiles *profiles, const char *path)
{
	char *index;

	profiles->made_folder = mkdir(path, 0777) == 0;
	if (!profiles->made_folder && errno != EEXIST)
		return fail_as(FAILURE_OUTPUT, "%s: %s", path, strerror(errno));
	if (!is_folder(path))
		return fail_as(FAILURE_OUTPUT,
			       "%s is not a folder; for one profile, name the binary with --binary",
			       path);
	index = xprintf("%s/" PROFILE_INDEX, path);
	if (receipts_check_index(index)) {
		free(index);
		return -1;
	}
	return open_file(profiles, NULL, index);
}

int profiles_open(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state = xzalloc(sizeof(*profiles));

	return aggregate->settings->given->binary
		       ? open_named(profiles, aggregate->settings)
		       : open_folder(profiles, aggregate->settings->output);
}

static int by_work(const void *left, const void *right)
{
	const struct binary *a = *(struct binary *const *)left, *b = *(struct binary *const *)right;
	int order = strcmp(a->path, b->path);

	if (a->instructions != b->instructions)
		return a->instructions > b->instructions ? -1 : 1;
	if (a->records != b->records)
		return a->records > b->records ? -1 : 1;
	return order ? order : memcmp(a->id.bytes, b->id.bytes, BUILD_ID_MAX);
}

static bool has_profile(const struct binary *binary)
{
	return binary->ranges.list.count || binary->branches.list.count;
}

static int print_profile(const struct aggregate *aggregate, struct profile_file *file)
{
	note_if_mixed(__builtin_popcount(file->binary->sources));
	binary_print(file->binary, aggregate->settings, file->output.file);
	return text_output_finish(&file->output);
}

static const char *cause_of_no_profile(const struct aggregate *aggregate,
				       const struct binary *binary)
{
	const struct profiles *profiles = aggregate->state;

	if (binary && binary->omission)
		return omission_text(binary->omission);
	if (binary)
		return binary->records && aggregate->settings->format->id == TI_FORMAT_BOLT
			       ? "BOLT needs branches, and SPE sampled none in it"
			       : "the trace has no counts for it";
	for (size_t i = 0; i < profiles->binaries.count; i++) {
		if (binary_is_other_build(aggregate, profiles->binaries.items[i]))
			return "its build ID is not the recorded one";
	}
	return filter_is_set(&aggregate->settings->filter)
		       ? "it did not run in what the filters keep"
		       : "it did not run";
}

static int report_no_profile(const struct aggregate *aggregate, const struct binary *binary)
{
	const struct profiles *profiles = aggregate->state;
	char *list = profiles_list(profiles), id[BUILD_ID_TEXT_SIZE], *cause;
	int result;

	if (profiles->named)
		cause = xprintf("no profile of %s (%s%s): %s; %s",
				aggregate->settings->given->binary,
				profiles->named->build_id.size ? "build ID " : "no build ID",
				build_id_text(&profiles->named->build_id, id),
				cause_of_no_profile(aggregate, binary), list);
	else
		cause = xprintf("no binary has a profile; %s", list);
	result = aggregate_report_empty(aggregate, cause);
	free(cause);
	free(list);
	return result;
}

static int write_named(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state;
	struct profile_file *file = profiles->files.items;
	const struct binary *binary = NULL;

	for (size_t i = 0; i < profiles->binaries.count && !binary; i++)
		binary = profiles->binaries.items[i]->is_named ? profiles->binaries.items[i] : NULL;
	if (!binary || !has_profile(binary))
		return report_no_profile(aggregate, binary) ? -1
							    : text_output_finish(&file->output);
	file->binary = binary;
	return print_profile(aggregate, file);
}

/* The recorded name is not trusted. The number tells apart those that are left alike. */
static char *profile_path(const struct settings *settings, const struct binary *binary,
			  struct table *names)
{
	const char *folder = settings->output, *ending = settings->format->name;
	char *name = xprintf("%.*s", MAX_NAME_LENGTH, base_name(binary->path)), *path;
	unsigned *uses;

	for (char *at = name; *at; at++) {
		if ((*at & 0x80 || !isalnum(*at)) && (at == name || !strchr(".-+", *at)))
			*at = '_';
	}
	uses = table_get_or_add(names, table_hash(0, name, strlen(name)), sizeof(*uses));
	path = ++*uses == 1 ? xprintf("%s/%s.%s", folder, name, ending)
			    : xprintf("%s/%s@%u.%s", folder, name, *uses, ending);
	free(name);
	return path;
}

static int write_profile(struct aggregate *aggregate, const struct binary *binary,
			 struct table *names)
{
	struct profiles *profiles = aggregate->state;
	FILE *index = profiles->files.items[0].output.file;
	char id[BUILD_ID_TEXT_SIZE], *path = profile_path(aggregate->settings, binary, names);
	struct profile_file *file;

	if (receipts_check(profiles->receipts, path)) {
		free(path);
		return -1;
	}
	if (open_file(profiles, binary, path))
		return -1;
	file = vec_last(&profiles->files);
	fprintf(index, "%s,", base_name(file->path));
	print_csv_field(index, binary->path);
	fprintf(index, ",%s,%" PRIu64 ",%" PRIu64 "\n", build_id_text(&binary->id, id),
		binary->instructions, binary->records);
	if (print_profile(aggregate, file))
		return -1;
	receipts_add(profiles->receipts, path, file->output.destination.draft->path);
	/* There may be more profiles than descriptors. */
	return destination_set_aside(&file->output.destination);
}

static bool has_any_profile(const struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->binaries.count; i++) {
		if (has_profile(profiles->binaries.items[i]))
			return true;
	}
	return false;
}

static int write_folder(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state;
	struct table names = { 0 };
	int result = 0;

	if ((!has_any_profile(profiles) && report_no_profile(aggregate, NULL)) ||
	    receipts_check_index(profiles->files.items[0].path))
		return -1;
	profiles->receipts = receipts_open(aggregate->settings->output);
	if (!profiles->receipts)
		return -1;
	fputs(INDEX_HEADER, profiles->files.items[0].output.file);
	for (size_t i = 0; i < profiles->binaries.count && !result; i++) {
		if (has_profile(profiles->binaries.items[i]))
			result = write_profile(aggregate, profiles->binaries.items[i], &names);
	}
	table_free(&names, free);
	if (result || receipts_save(profiles->receipts))
		return -1;
	return text_output_finish(&profiles->files.items[0].output);
}

int profiles_write(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state;

	for (size_t i = 0; i < profiles->binaries.count; i++)
		binary_sort(profiles->binaries.items[i], aggregate->settings->threads);
	if (profiles->binaries.count)
		qsort(profiles->binaries.items, profiles->binaries.count, sizeof(struct binary *),
		      by_work);
	return profiles->named ? write_named(aggregate) : write_folder(aggregate);
}

/* The index comes last, so that it names no file that is not there. */
int profiles_publish(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state;

	for (size_t i = profiles->files.count; i--;) {
		if (text_output_publish(&profiles->files.items[i].output))
			return -1;
	}
	return 0;
}

void profiles_close(struct aggregate *aggregate)
{
	struct profiles *profiles = aggregate->state;

	for (size_t i = 0; i < profiles->files.count; i++) {
		text_output_close(&profiles->files.items[i].output);
		free(profiles->files.items[i].path);
	}
	for (size_t i = 0; i < profiles->binaries.count; i++)
		binary_free(profiles->binaries.items[i]);
	receipts_close(profiles->receipts);
	if (profiles->made_folder)
		rmdir(aggregate->settings->output); /* which works only if nothing was published */
	vec_free(&profiles->files);
	vec_free(&profiles->binaries);
	table_free(&profiles->by_identity, NULL);
	image_free(profiles->named);
	free(profiles);
}
