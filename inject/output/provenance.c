#include "inject/output/provenance.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/readable.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/directory.h"
#include "format/header.h"
#include "format/reader.h"
#include "format/recognise.h"
#include "inject/stats.h"

#define PROGRAM_WORD "traceinject-"

static void print_losses(const void *subject, FILE *out)
{
	const struct stats *stats = subject;
	struct losses losses = losses_of(stats);
	char share[PERCENT_TEXT_SIZE];
	const char *separator = ": ";

	if (!losses.bytes && !stats_losses(stats) && !stats->input_was_cut) {
		fputs("lost nothing", out);
		return;
	}
	fprintf(out, "lost %s of the trace", percent_text(losses.bytes, losses.whole, share));
	for (unsigned reason = GAP_TRACE_ON + 1; reason < GAP_REASON_COUNT; reason++) {
		if (!stats->gaps[reason])
			continue;
		fprintf(out, "%s%s=%" PRIu64, separator, gap_reason_name(reason),
			stats->gaps[reason]);
		separator = " ";
	}
	if (stats->input_was_cut)
		fputs(", and the end of the recording", out);
}

static void put_word(struct buffer *words, const char *word)
{
	put_sized_text(words, word);
	store32(words->bytes, load32(words->bytes, words->big_endian) + 1, words->big_endian);
}

void provenance_put(struct header *output, const struct header *input,
		    const struct settings *settings, const struct stats *stats)
{
	struct buffer *words = header_reset_feature(output, FEATURE_COMMAND_LINE);
	struct cursor original = buffer_cursor(&input->features[FEATURE_COMMAND_LINE]);
	uint32_t count = feature_is_sound(input, FEATURE_COMMAND_LINE) ? take32(&original) : 0;

	put32(words, 0);
	for (uint32_t i = 0; i < count; i++)
		put_word(words, take_sized_text(&original));
	if (count)
		put_word(words, ";");
	put_word(words, PROGRAM_WORD TRACEINJECT_VERSION);
	for (size_t i = 0; i < settings->sample_option_count; i++)
		put_word(words, settings->options.items[i]);
	if (stats) {
		char *losses = print_to_text(print_losses, stats), *word = xprintf("[%s]", losses);

		put_word(words, word);
		free(losses);
		free(word);
	}
}

bool provenance_is_there(const struct header *header)
{
	struct cursor words = buffer_cursor(&header->features[FEATURE_COMMAND_LINE]);
	bool starts_command = true;

	for (uint32_t count = take32(&words); count && !words.overrun; count--) {
		const char *word = take_sized_text(&words);

		if (starts_command && starts_with(word, PROGRAM_WORD) &&
		    isdigit((unsigned char)word[strlen(PROGRAM_WORD)]))
			return true;
		starts_command = strcmp(word, ";") == 0;
	}
	return false;
}

static bool has_provenance(const char *path)
{
	struct reader *reader = reader_open(path);
	struct record record;
	bool result;

	if (!reader)
		return false;
	/* In pipe mode the features follow the events. */
	while (reader_next(reader, &record) > 0 &&
	       (record.type == RECORD_ATTR || record.type == RECORD_EVENT_UPDATE))
		continue;
	result = provenance_is_there(reader_header(reader));
	reader_close(reader);
	return result;
}

bool is_converted_recording(const char *path, bool may_unpack)
{
	char *file = recording_first_file(path);
	struct first_look look = look_at_file(file);
	bool result = look.may_be_recording && !look.has_aux_trace &&
		      (may_unpack || !look.is_packed) && is_regular(file);
	struct scope quiet; /* what is wrong with it is for its conversion to say */

	if (result) {
		scope_init_inside(&quiet, scope_current());
		scope_enter(&quiet);
		result = has_provenance(path);
		scope_enter(quiet.outer);
		scope_free(&quiet);
	}
	free(file);
	return result;
}

bool is_plain_converted_recording(const char *path, uint64_t size)
{
	(void)size;
	return is_converted_recording(path, false);
}
