#include "inject/output/pprof/stream.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "base/readable.h"

enum {
	CHUNK_SIZE = 64 << 10,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
	MEMORY_LEVEL = 8,
};

struct string {
	int64_t index;
	char text[];
};

void pprof_stream_begin(struct pprof_stream *stream, FILE *out)
{
	*stream = (struct pprof_stream){ .out = out };
	if (deflateInit2(&stream->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		give_up("out of memory");
	pprof_stream_string(stream, "");
}

static void write_out(struct pprof_stream *stream, int flush)
{
	z_stream *deflater = &stream->deflater;
	uint8_t packed[CHUNK_SIZE / 4];

	deflater->next_in = stream->plain.bytes;
	deflater->avail_in = (uInt)stream->plain.size;
	do {
		deflater->next_out = packed;
		deflater->avail_out = sizeof(packed);
		deflate(deflater, flush);
		fwrite(packed, 1, sizeof(packed) - deflater->avail_out, stream->out);
	} while (!deflater->avail_out);
	stream->plain.size = 0;
}

void pprof_stream_end(struct pprof_stream *stream)
{
	write_out(stream, Z_FINISH);
	deflateEnd(&stream->deflater);
	buffer_free(&stream->plain);
	table_free(&stream->strings, free);
}

void pprof_stream_put(struct pprof_stream *stream, const Pprof__Profile *part)
{
	uint8_t *room = buffer_room(&stream->plain, pprof__profile__get_packed_size(part));

	stream->plain.size += pprof__profile__pack(part, room);
	if (stream->plain.size >= CHUNK_SIZE)
		write_out(stream, Z_NO_FLUSH);
}

static bool has_text(const void *string, const void *text)
{
	return strcmp(((const struct string *)string)->text, text) == 0;
}

/* A string of protobuf must be UTF-8, and pprof prints it to a terminal as it is. */
static void print_string(const void *text, FILE *out)
{
	print_escaped(out, text);
}

int64_t pprof_stream_string(struct pprof_stream *stream, const char *text)
{
	size_t length = strlen(text);
	uint64_t hash = table_hash(0, text, length);
	struct string *string = table_find(&stream->strings, hash, has_text, text);
	Pprof__Profile part = PPROF__PROFILE__INIT;
	char *escaped;

	if (string)
		return string->index;
	string = xzalloc(sizeof(*string) + length + 1);
	string->index = (int64_t)stream->strings.count;
	memcpy(string->text, text, length);
	table_add(&stream->strings, hash, string);

	escaped = print_to_text(print_string, text);
	part.n_strings = 1;
	part.strings = &escaped;
	pprof_stream_put(stream, &part);
	free(escaped);
	return string->index;
}
