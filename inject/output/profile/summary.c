/* What the summaries say about profiles. */
#include "base/escape.h"
#include "base/readable.h"
#include "inject/output/profile/profile.h"

enum {
	MAX_LISTED = 8
};

const char *omission_text(enum omission omission)
{
	return omission == OMITTED_REFUTED
		       ? "the trace contradicts its code, so another build ran"
		       : "its file was not found, and only that tells its addresses";
}

bool binary_is_other_build(const struct aggregate *aggregate, const struct binary *binary)
{
	const struct profiles *profiles = aggregate->state;
	const char *name = base_name(binary->path);

	if (!profiles->named || binary->is_named)
		return false;
	for (size_t i = 0; i < profiles->binaries.count; i++) {
		const struct binary *other = profiles->binaries.items[i];

		if (other->is_named && strcmp(base_name(other->path), name) == 0)
			return true;
	}
	return is_name_of(aggregate->settings->given->binary, binary->path);
}

char *profiles_list(const struct profiles *profiles)
{
	size_t count = profiles->binaries.count;
	char *list = xstrdup(count ? "these ran: " : "the trace shows no code that ran");
	char id[BUILD_ID_TEXT_SIZE];

	for (size_t i = 0; i < min64(count, MAX_LISTED); i++) {
		const struct binary *binary = profiles->binaries.items[i];
		char *longer =
			xprintf("%s%s%s (%s%s)%s", list, i ? ", " : "", binary->path,
				binary->id.size ? "build ID " : "no build ID",
				build_id_text(&binary->id, id),
				i + 1 == MAX_LISTED && count > MAX_LISTED ? ", and more" : "");

		free(list);
		list = longer;
	}
	return list;
}

/* Why a binary that the user is likely to miss is not, or not all, in the output; or NULL. */
static const char *reason_left_out(const struct aggregate *aggregate, const struct binary *binary)
{
	const struct profiles *profiles = aggregate->state;

	if (binary_is_other_build(aggregate, binary))
		return "it is another build";
	if (profiles->named && !binary->is_named)
		return NULL;
	return binary->omission ? omission_text(binary->omission) : NULL;
}

struct share {
	uint64_t part, whole;
	const char *unit;
};

static struct share share_of(const struct profiles *profiles, const struct binary *binary)
{
	uint64_t instructions = 0, records = 0;

	for (size_t i = 0; i < profiles->binaries.count; i++) {
		instructions += profiles->binaries.items[i]->instructions;
		records += profiles->binaries.items[i]->records;
	}
	if (records && !binary->instructions)
		return (struct share){ binary->records, records, "SPE records" };
	return (struct share){ binary->instructions, instructions, "instructions" };
}

static void print_profile(const struct profiles *profiles, const struct binary *binary, FILE *out)
{
	struct share share = share_of(profiles, binary);
	char percent[PERCENT_TEXT_SIZE];

	print_label(out, "Profile");
	print_escaped(out, binary->path);
	if (share.whole)
		fprintf(out, ", with %s of the %s", percent_text(share.part, share.whole, percent),
			share.unit);
	fputc('\n', out);
}

static void print_left_out(const struct aggregate *aggregate, FILE *out)
{
	const struct profiles *profiles = aggregate->state;
	char id[BUILD_ID_TEXT_SIZE];
	size_t count = 0;

	for (size_t i = 0; i < profiles->binaries.count; i++) {
		const struct binary *binary = profiles->binaries.items[i];
		const char *reason = reason_left_out(aggregate, binary);

		if (!reason || (++count > MAX_LISTED && !aggregate->settings->given->verbose))
			continue;
		print_label(out, "Left out");
		print_escaped(out, binary->path);
		fprintf(out, "%s%s: %s\n", binary->id.size ? ", build ID " : "",
			build_id_text(&binary->id, id), reason);
	}
	if (count > MAX_LISTED && !aggregate->settings->given->verbose) {
		print_label(out, "Left out");
		fprintf(out, "%zu more; -v lists them\n", count - MAX_LISTED);
	}
}

void profiles_print_text(const struct aggregate *aggregate, FILE *out)
{
	const struct profiles *profiles = aggregate->state;
	const struct profile_file *first = &profiles->files.items[!profiles->named];
	/* A shard may have none. */
	size_t count = profiles->named ? first->binary != NULL : profiles->files.count - 1;

	for (size_t i = 0; i < min64(count, MAX_LISTED); i++)
		print_profile(profiles, first[i].binary, out);
	if (!profiles->named) {
		print_label(out, "Index");
		print_escaped(out, profiles->files.items[0].path);
		fprintf(out, " lists %zu profile%s\n", count, count == 1 ? "" : "s");
	}
	print_left_out(aggregate, out);
	if (count && !first->output.destination.is_stream)
		profiles_print_next(first, count, aggregate->settings, out);
}

void profiles_print_json(const struct aggregate *aggregate, struct json *json)
{
	const struct profiles *profiles = aggregate->state;
	const struct profile_file *files = profiles->files.items;
	size_t next = !profiles->named;
	char id[BUILD_ID_TEXT_SIZE];

	json_begin(json, "binaries", '[');
	for (size_t i = 0; i < profiles->binaries.count; i++) {
		const struct binary *binary = profiles->binaries.items[i];
		bool is_written = next < profiles->files.count && files[next].binary == binary;

		json_begin(json, NULL, '{');
		json_string(json, "path", binary->path);
		json_string(json, "build_id",
			    binary->id.size ? build_id_text(&binary->id, id) : NULL);
		json_number(json, "instructions", binary->instructions);
		json_number(json, "spe_records", binary->records);
		json_string(json, "profile",
			    is_written && aggregate->is_written ? files[next].path : NULL);
		json_string(json, "left_out", reason_left_out(aggregate, binary));
		json_end(json, '}');
		next += is_written;
	}
	json_end(json, ']');
}
