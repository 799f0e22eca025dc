#include "inject/archive/stamp.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "format/directory.h"
#include "format/side_file.h"
#include "inject/code/search.h"
#include "inject/conversion/overwrite.h"

#define MAGIC "traceinject stamp 2\n"

enum {
	START_SIZE = 128, /* has a perf.data's header, with the sizes of its parts */
	CHECKSUM_SIZE = 8
};

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return table_hash(seed, text, strlen(text) + 1);
}

static uint64_t hash_number(uint64_t seed, uint64_t number)
{
	return table_hash(seed, &number, sizeof(number));
}

uint64_t stamp_recipe(const struct settings *settings)
{
	uint64_t recipe = hash_text(0, TRACEINJECT_VERSION);

	for (size_t i = 0; i < settings->options.count; i++)
		recipe = hash_text(recipe, settings->options.items[i]);
	recipe = hash_number(recipe, settings->given->debuginfod);
	return hash_number(recipe, search_caches_state(&settings->code));
}

static void add_state(void *state, const char *path)
{
	*(uint64_t *)state = hash_number(*(uint64_t *)state, file_state(path));
}

static uint64_t recording_state(const char *path)
{
	uint64_t state = 0;

	recording_each_file(path, add_state, &state);
	return state;
}

static void put_part(struct buffer *out, const void *bytes, size_t size)
{
	put64(out, size);
	put_bytes(out, bytes, size);
}

static struct cursor take_part(struct cursor *cursor)
{
	uint64_t size = take64(cursor);
	const uint8_t *bytes = take_bytes(cursor, size);

	return cursor_over(bytes, bytes ? size : 0, false);
}

/* It is written in place, so a kill may leave any start of it. */
static bool is_whole(const struct buffer *bytes)
{
	size_t size = bytes->size - CHECKSUM_SIZE;

	return bytes->size > strlen(MAGIC) + CHECKSUM_SIZE &&
	       memcmp(bytes->bytes, MAGIC, strlen(MAGIC)) == 0 &&
	       table_hash(0, bytes->bytes, size) == load64(bytes->bytes + size, false);
}

static void load(struct stored_stamp *stored, int fd)
{
	struct cursor cursor;

	buffer_free(&stored->bytes);
	*stored = (struct stored_stamp){ 0 };
	if (fd < 0 || side_file_read(fd, &stored->bytes) || !is_whole(&stored->bytes))
		return;
	cursor = buffer_cursor(&stored->bytes);
	take_bytes(&cursor, strlen(MAGIC));
	stored->output_size = take64(&cursor);
	stored->output_start = take_part(&cursor);
	stored->output_state = take64(&cursor);
	stored->recipe = take64(&cursor);
	stored->dependencies = take_part(&cursor);
	stored->findings = take_part(&cursor);
	stored->code = take_part(&cursor);
	stored->fingerprint = take64(&cursor);
	stored->source = take_sized_text(&cursor);
}

/* It tells a recording that was moved from another of the same name. */
static uint64_t fingerprint_of(const struct recording *recording)
{
	char *file = recording_first_file(recording->path);
	uint8_t start[4096];
	ssize_t count = read_start(file, start, sizeof(start));

	free(file);
	return hash_number(table_hash(0, start, count < 0 ? 0 : (size_t)count), recording->size);
}

void stamp_open(struct stamp *stamp, const char *folder, const char *output, uint64_t recipe,
		const struct recording *recording)
{
	int fd;

	*stamp = (struct stamp){
		.path = side_file_path(folder, "", recording->relative),
		.output = output,
		.recipe = hash_number(hash_text(recipe, recording->relative),
				      recording_state(recording->path)),
		.lock = -1,
	};
	fd = open_regular(stamp->path);
	load(&stamp->stored, fd);
	if (fd >= 0)
		close(fd);
}

void stamp_close(struct stamp *stamp)
{
	if (stamp->lock >= 0)
		close(stamp->lock);
	buffer_free(&stamp->stored.bytes);
	free(stamp->path);
	free(stamp->source);
}

/* It names the programs that ran, so it is as private as the recording. */
int stamp_lock(struct stamp *stamp, const struct recording *recording)
{
	stamp->source = canonical_name(recording->path);
	stamp->fingerprint = fingerprint_of(recording);
	stamp->lock = side_file_open(stamp->path, 0600);
	if (stamp->lock < 0 || side_file_lock(stamp->lock))
		return -1;
	load(&stamp->stored, stamp->lock);
	return 0;
}

struct stored_dependency {
	uint32_t question;
	uint64_t answer;
	struct cursor subject;
};

static bool take_dependency(struct cursor *list, struct stored_dependency *dependency)
{
	dependency->question = take32(list);
	dependency->answer = take64(list);
	dependency->subject = take_part(list);
	return !list->overrun;
}

static bool has_its_output(const struct stamp *stamp)
{
	return stamp->stored.output_size &&
	       stamp->stored.output_state == recording_state(stamp->output);
}

bool stamp_has_same_recipe(const struct stamp *stamp)
{
	return stamp->stored.recipe == stamp->recipe && has_its_output(stamp);
}

bool stamp_is_current(const struct stamp *stamp, struct answers *answers)
{
	struct cursor list = stamp->stored.dependencies;
	bool result = stamp_has_same_recipe(stamp);

	for (struct stored_dependency one; result && take_dependency(&list, &one);)
		result = answer_holds(answers, one.question, one.subject, one.answer);
	return result;
}

bool stamp_is_of_lost_recording(const struct stamp *stamp)
{
	return has_its_output(stamp) && stamp->stored.fingerprint != stamp->fingerprint &&
	       access(stamp->stored.source, F_OK);
}

bool stamp_renew_files(const struct stamp *stamp, const char *folder)
{
	struct cursor list = stamp->stored.dependencies;
	char *prefix = xprintf("%s/", folder);
	bool result = true;

	for (struct stored_dependency one; result && take_dependency(&list, &one);) {
		const char *path = take_text(&one.subject);

		if (one.question != ASK_FILE || !one.answer || !starts_with(path, prefix))
			continue;
		result = file_state(path);
		depend_on_renewed_file(path);
	}
	free(prefix);
	return result;
}

bool stamp_knows_remains(const struct stamp *stamp, const char *file)
{
	const struct cursor *known = &stamp->stored.output_start;
	uint8_t start[START_SIZE];
	ssize_t count = read_start(file, start, min64(known->left, sizeof(start)));
	struct stat status;

	if (!known->left || count < 0 || stat(file, &status) ||
	    (uint64_t)status.st_size > stamp->stored.output_size)
		return false;
	for (ssize_t i = 0; i < count; i++) {
		if (start[i] && start[i] != known->at[i])
			return false;
	}
	return true;
}

static void put_output(struct buffer *out, const char *output)
{
	char *file = recording_first_file(output);
	uint8_t start[START_SIZE];
	ssize_t count = read_start(file, start, sizeof(start));
	struct stat status;

	put64(out, stat(file, &status) ? 0 : (uint64_t)status.st_size);
	put_part(out, start, count < 0 ? 0 : (size_t)count);
	put64(out, recording_state(output));
	free(file);
}

static void put_dependencies(struct buffer *out, const struct dependencies *dependencies)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < dependencies->list.count; i++) {
		const struct dependency *dependency = dependencies->list.items[i];

		if (dependency->question == ASK_NOTHING)
			continue;
		put32(&list, dependency->question);
		put64(&list, dependency->answer);
		put_part(&list, dependency->subject, dependency->size);
	}
	put_part(out, list.bytes, list.size);
	buffer_free(&list);
}

int stamp_write(struct stamp *stamp, const struct dependencies *dependencies,
		struct cursor findings, struct cursor code)
{
	struct buffer out = { 0 };
	int result;

	put_bytes(&out, MAGIC, strlen(MAGIC));
	put_output(&out, stamp->output);
	put64(&out, stamp->recipe);
	put_dependencies(&out, dependencies);
	put_part(&out, findings.at, findings.left);
	put_part(&out, code.at, code.left);
	put64(&out, stamp->fingerprint);
	put_sized_text(&out, stamp->source);
	put64(&out, table_hash(0, out.bytes, out.size));
	result = side_file_write(stamp->lock, stamp->path, &out);
	buffer_free(&out);
	return result;
}
