#include "base/readable.h"

#include <inttypes.h>
#include <locale.h>

#include "base/alloc.h"

void print_label(FILE *out, const char *label)
{
	fprintf(out, "%-8s ", label);
}

void print_number(FILE *out, uint64_t number)
{
	uint64_t scale = 1;

	while (number / scale >= 1000)
		scale *= 1000;
	fprintf(out, "%" PRIu64, number / scale);
	while (scale /= 1000)
		fprintf(out, ",%03" PRIu64, number / scale % 1000);
}

void print_size(FILE *out, uint64_t bytes)
{
	static const char *const units[] = { "kB", "MB", "GB", "TB" };
	double scaled = (double)bytes / 1000;
	size_t unit = 0;

	for (; scaled >= 999.95 && unit + 1 < ARRAY_SIZE(units); unit++)
		scaled /= 1000;
	if (bytes >= 1000)
		fprintf(out, "%.1f %s", scaled, units[unit]);
	else
		fprintf(out, "%" PRIu64 " B", bytes);
}

double percent_of(uint64_t part, uint64_t whole)
{
	if (part >= whole)
		return part ? 100 : 0;
	return 100 * (double)part / (double)whole;
}

const char *percent_text(uint64_t part, uint64_t whole, char text[PERCENT_TEXT_SIZE])
{
	double percent = percent_of(part, whole);

	if (part && percent < 0.1)
		snprintf(text, PERCENT_TEXT_SIZE, "under 0.1%%");
	else if (part < whole && percent > 99.9)
		snprintf(text, PERCENT_TEXT_SIZE, "over 99.9%%");
	else
		snprintf(text, PERCENT_TEXT_SIZE, "%.1f%%", percent);
	return text;
}

/* The caller's locale may write a comma for the decimal point. */
char *print_to_text(void (*print)(const void *subject, FILE *out), const void *subject)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!plain || !out)
		give_up("out of memory");
	callers = uselocale(plain);
	print(subject, out);
	uselocale(callers);
	freelocale(plain);
	if (ferror(out) || fclose(out) || !text)
		give_up("out of memory");
	return text;
}
