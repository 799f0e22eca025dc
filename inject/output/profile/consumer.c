/* The consumer behind --format=autofdo, llvm and bolt. It sorts the counts by binary. */
#include "inject/output/named_binary.h"
#include "inject/output/output.h"
#include "inject/output/profile/intake.h"
#include "inject/output/profile/profile.h"

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .range_counts = true };
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	output->state = &ingest->sideband->store;
	return 0;
}

static bool is_binary(const void *value, const void *wanted)
{
	const struct binary *binary = value;
	const struct code_file *file = wanted;

	if (file->id.size || binary->id.size)
		return build_id_equal(&binary->id, &file->id);
	return strcmp(binary->path, file_listed_name(file)) == 0;
}

static struct binary *add_binary(struct profiles *profiles, const struct code_file *file)
{
	struct binary *binary = xzalloc(sizeof(*binary));

	binary->path = xstrdup(file_listed_name(file));
	binary->id = build_id_unpadded(&file->id);
	return *vec_add(&profiles->binaries) = binary;
}

static struct binary *find_binary(struct profiles *profiles, const struct code_file *file)
{
	const char *path = file_listed_name(file);
	uint64_t hash = file->id.size ? table_hash(0, file->id.bytes, BUILD_ID_MAX)
				      : table_hash(0, path, strlen(path));
	struct binary *binary = table_find(&profiles->by_identity, hash, is_binary, file);

	if (!binary)
		table_add(&profiles->by_identity, hash, binary = add_binary(profiles, file));
	/* One build may go by several paths, of which no order of recordings must pick another. */
	if (strcmp(path, binary->path) < 0) {
		free(binary->path);
		binary->path = xstrdup(path);
	}
	return binary;
}

static enum omission omission_of(const struct code_file *file)
{
	if (file_is_refuted(file))
		return OMITTED_REFUTED;
	return file->image ? NOT_OMITTED : OMITTED_UNFOUND;
}

static struct binary *take_binary(struct profiles *profiles, const struct code_file *file)
{
	struct binary *binary = find_binary(profiles, file);

	binary->is_named |= profiles->named && named_binary_is(profiles->named, file);
	binary->omission = (enum omission)max64(binary->omission, omission_of(file));
	binary->is_kernel = file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
	if (file->image)
		binary_set_file(binary, binary->is_named ? profiles->named : file->image);
	return binary;
}

static void end_intake(void *intake)
{
	intake_finish(intake);
	free(intake);
}

static void add_counts(struct profiles *profiles, const struct range_counts *counts,
		       enum ti_format format)
{
	struct table by_file = { 0 };

	for (size_t i = 0; i < counts->capacity; i++) {
		const struct range_count *slot = &counts->slots[i];
		const struct code_file *file;
		struct intake *intake;
		struct binary *binary;

		if (!slot->count)
			continue;
		file = file_original(slot->range.file);
		intake = table_get_or_add(&by_file, (uintptr_t)file, sizeof(*intake));
		if (!intake->file)
			*intake = (struct intake){ .binary = take_binary(profiles, file),
						   .file = file,
						   .format = format };
		binary = intake->binary;
		binary->instructions += slot->count * slot->range.instructions;
		binary->records += slot->range.flags & RANGE_SAMPLED ? slot->count : 0;
		if (!omission_of(file) && (binary->is_named || !profiles->named))
			intake_add(intake, slot);
	}
	table_free(&by_file, end_intake);
}

static int finish(struct output *output, const struct header *input)
{
	const struct code_store *store = output->state;
	struct profiles *profiles = output->aggregate->state;

	(void)input;
	pthread_mutex_lock(&output->aggregate->lock);
	add_counts(profiles, &output->range_counts, output->plan->settings->format->id);
	range_counts_free(&output->range_counts); /* as sorting takes memory too */
	for (size_t i = 0; i < store->files.count; i++) {
		const struct code_file *file = store->files.items[i];

		if ((file->gaps || file->mismatches) && file->kind <= FILE_GUEST_KERNEL)
			take_binary(profiles, file_original(file));
	}
	for (size_t i = 0; i < profiles->binaries.count; i++) {
		if (binary_has_doubled(profiles->binaries.items[i]))
			binary_sort(profiles->binaries.items[i], output->plan->settings->threads);
	}
	pthread_mutex_unlock(&output->aggregate->lock);
	return 0;
}

const struct consumer profile_consumer = {
	.needs = needs,
	.open_aggregate = profiles_open,
	.open = open_output,
	.finish = finish,
	.write = profiles_write,
	.print_text = profiles_print_text,
	.print_json = profiles_print_json,
	.publish = profiles_publish,
	.close_aggregate = profiles_close,
};
