#include "inject/output/profile/binary.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/thread.h"

enum {
	MANY_LINES = 10000
};

void binary_free(struct binary *binary)
{
	vec_free(&binary->ranges.list);
	vec_free(&binary->addresses.list);
	vec_free(&binary->branches.list);
	vec_free(&binary->code);
	free(binary->found_path);
	free(binary->path);
	free(binary);
}

/* Each of a module's sections starts at 0, and the tools read only .text. */
static void take_module_code(struct binary *binary, struct image *object)
{
	GElf_Shdr text;
	size_t index;

	pthread_mutex_lock(&object->lock);
	if (image_section(object, ".text", &text, &index))
		*vec_add(&binary->code) =
			(struct segment){ .size = text.sh_size, .offset = text.sh_offset };
	pthread_mutex_unlock(&object->lock);
}

static void take_segments(struct binary *binary, const struct image *image)
{
	binary->base = image->segments.count ? image->segments.items[0].address : 0;
	for (size_t i = 0; i < image->segments.count; i++) {
		if (image->segments.items[i].is_executable)
			*vec_add(&binary->code) = image->segments.items[i];
	}
}

void binary_set_file(struct binary *binary, struct image *image)
{
	struct image *file = image_elf(image);

	if (binary->found_path && (!file->path || strcmp(file->path, binary->found_path) >= 0))
		return;
	free(binary->found_path);
	binary->found_path = file->path ? xstrdup(file->path) : NULL;
	binary->code.count = 0;
	if (!file->elf) /* JIT code keeps the addresses at which it ran */
		*vec_add(&binary->code) = (struct segment){ .size = OUTSIDE };
	else if (file->relocatable)
		take_module_code(binary, file);
	else
		take_segments(binary, file);
}

const struct segment *segment_at(const struct segment *segments, size_t count, uint64_t address)
{
	size_t next;

	PARTITION(next, count, segments[next].address <= address);
	return next && address - segments[next - 1].address < segments[next - 1].size
		       ? &segments[next - 1]
		       : NULL;
}

bool binary_has_code_at(const struct binary *binary, uint64_t address)
{
	return segment_at(binary->code.items, binary->code.count, address);
}

bool binary_depends_on_autofdo(const struct binary *binary)
{
	for (size_t i = 0; i < binary->code.count; i++) {
		if (binary->code.items[i].address - binary->base != binary->code.items[i].offset)
			return true;
	}
	return false;
}

static int by_target(const void *left, const void *right)
{
	uint64_t a = ((const struct line *)left)->to + 1, b = ((const struct line *)right)->to + 1;

	return (a > b) - (a < b);
}

/* OUTSIDE is printed as 0, and adding 1 puts it first. Few lines start at the same address. */
static void sort_by_addresses(struct lines *lines)
{
	size_t count = lines->list.count;
	struct line *items;

	for (size_t i = 0; i < count; i++)
		lines->list.items[i].from++;
	items = vec_sort(&lines->list, from);
	for (size_t first = 0, end = 0; first < count; first = end) {
		for (uint64_t from = items[first].from; end < count && items[end].from == from;
		     end++)
			items[end].from--;
		if (end - first > 1)
			qsort(items + first, end - first, sizeof(*items), by_target);
	}
}

void lines_sort(struct lines *lines)
{
	struct line *items;
	size_t kept = 0;

	if (lines->sorted == lines->list.count)
		return;
	sort_by_addresses(lines);
	items = lines->list.items;
	for (size_t i = 0; i < lines->list.count; i++) {
		if (kept && items[kept - 1].from == items[i].from &&
		    items[kept - 1].to == items[i].to) {
			items[kept - 1].count += items[i].count;
			items[kept - 1].subtotal += items[i].subtotal;
		} else {
			items[kept++] = items[i];
		}
	}
	lines->sorted = lines->list.count = kept;
}

static void *sort_in_thread(void *lines)
{
	lines_sort(lines);
	return NULL;
}

bool binary_has_doubled(const struct binary *binary)
{
	return binary->ranges.list.count + binary->addresses.list.count +
		       binary->branches.list.count >
	       2 * (binary->ranges.sorted + binary->addresses.sorted + binary->branches.sorted);
}

void binary_sort(struct binary *binary, unsigned threads)
{
	pthread_t thread;
	bool has_help = threads > 1 &&
			binary->branches.list.count - binary->branches.sorted > MANY_LINES &&
			thread_start(&thread, sort_in_thread, &binary->branches);

	lines_sort(&binary->ranges);
	lines_sort(&binary->addresses);
	if (has_help)
		pthread_join(thread, NULL);
	else
		lines_sort(&binary->branches);
}

struct printer {
	const struct binary *binary;
	const struct settings *settings;
	FILE *out;
};

/* autofdo 0.19 adds the address of the first segment to what it reads; later ones take offsets. */
static uint64_t printed(const struct printer *printer, uint64_t address)
{
	const struct binary *binary = printer->binary;
	const struct segment *segment;

	if (printer->settings->format->id != TI_FORMAT_AUTOFDO)
		return address == OUTSIDE ? 0 : address;
	if (printer->settings->given->old_autofdo)
		return address - binary->base;
	segment = segment_at(binary->code.items, binary->code.count, address);
	return segment ? address - segment->address + segment->offset : 0;
}

/* Without a `separator`, a line has one address. */
static void print_line(const struct printer *printer, const struct line *line,
		       const char *separator)
{
	char text[4 * MAX_DIGITS], *at = text;

	if (separator)
		at = stpcpy(put_hex(at, printed(printer, line->from)), separator);
	at = put_hex(at, printed(printer, line->to));
	*at++ = ':';
	at = put_decimal(at, line->count);
	*at++ = '\n';
	fwrite_unlocked(text, 1, (size_t)(at - text), printer->out);
}

static void print_list(const struct printer *printer, const struct lines *lines,
		       const char *separator)
{
	fprintf(printer->out, "%zu\n", lines->list.count);
	for (size_t i = 0; i < lines->list.count; i++)
		print_line(printer, &lines->list.items[i], separator);
}

static void print_bolt(const struct printer *printer)
{
	const struct binary *binary = printer->binary;

	for (size_t i = 0; i < binary->branches.list.count; i++) {
		const struct line *line = &binary->branches.list.items[i];

		fprintf(printer->out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
			printed(printer, line->from), printed(printer, line->to), line->count,
			line->subtotal);
	}
	for (size_t i = 0; i < binary->ranges.list.count; i++) {
		const struct line *line = &binary->ranges.list.items[i];

		fprintf(printer->out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", line->from,
			line->to, line->count);
	}
}

void binary_print(const struct binary *binary, const struct settings *settings, FILE *out)
{
	static const struct lines none;
	const struct printer printer = { binary, settings, out };

	if (settings->format->id == TI_FORMAT_AUTOFDO) {
		/* Given any range, it judges by the ranges which functions to keep. */
		print_list(&printer, binary->has_runs ? &binary->ranges : &none, "-");
		print_list(&printer, &binary->addresses, NULL);
		print_list(&printer, &binary->branches, "->");
	} else if (settings->format->id == TI_FORMAT_LLVM) {
		print_list(&printer, &binary->ranges, "-");
		print_list(&printer, &binary->branches, "->");
	} else {
		print_bolt(&printer);
	}
}
