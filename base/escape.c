#include "base/escape.h"

#include <stdint.h>
#include <string.h>

/* The length of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t lowest[] = { 0, 0x20, 0xa0, 0x800, 0x10000 };
	size_t length = *text < 0x80   ? 1
			: *text < 0xc0 ? 0
			: *text < 0xe0 ? 2
			: *text < 0xf0 ? 3
				       : 4;
	uint32_t code = length == 1 ? *text : *text & 0xffU >> (length + 1);

	if (!length || *text > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < lowest[length] || code == 0x7f || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* `quoted` lists the characters that get `quote` before them. */
static void print_with(FILE *out, const char *text, const char *quoted, char quote,
		       const char *byte_prefix)
{
	while (*text) {
		size_t length = 0, more;

		while (text[length] && (!length || !strchr(quoted, text[length])) &&
		       (more = printable_length((const unsigned char *)text + length)))
			length += more;
		if (strchr(quoted, *text))
			fputc(quote, out);
		if (length)
			fwrite(text, 1, length, out);
		else
			fprintf(out, "%s%02x", byte_prefix, (unsigned char)*text);
		text += length ? length : 1;
	}
}

void print_escaped(FILE *out, const char *text)
{
	print_with(out, text, "", 0, "\\x");
}

void print_json_string(FILE *out, const char *text)
{
	if (!text) {
		fputs("null", out);
		return;
	}
	fputc('"', out);
	print_with(out, text, "\"\\", '\\', "\\u00");
	fputc('"', out);
}

void print_csv_field(FILE *out, const char *text)
{
	const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
	char first = text[strspn(text, " ")];

	fprintf(out, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	print_with(out, text, "\"", '"', "\\x");
	fputs(quote, out);
}

void print_shell_word(FILE *out, const char *text)
{
	print_with(out, text, " !\"#$&'()*;<>?[\\]^`{|}~", '\\', "\\x");
}
