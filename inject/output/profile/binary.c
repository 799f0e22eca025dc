#include "inject/output/profile/binary.h"

#include <inttypes.h>

#include "base/thread.h"

enum {
	MANY_LINES = 10000
};

void binary_free(struct binary *binary)
{
	vec_free(&binary->ranges.list);
	vec_free(&binary->addresses.list);
	vec_free(&binary->branches.list);
	free(binary->path);
	free(binary);
}

void binary_set_layout(struct binary *binary, struct image *image)
{
	struct image *elf = image_elf(image);
	GElf_Shdr text;
	size_t index;

	binary->base = elf->elf && elf->segments.count ? elf->segments.items[0].address : 0;
	binary->end = OUTSIDE;
	pthread_mutex_lock(&elf->lock);
	/* Each of a module's sections starts at 0, and the tools read only this one. */
	if (elf->relocatable && image_section(elf, ".text", &text, &index))
		binary->end = max64(text.sh_size, 1);
	pthread_mutex_unlock(&elf->lock);
}

static uint64_t inside(const struct binary *binary, uint64_t address)
{
	return address >= binary->base && address < binary->end ? address : OUTSIDE;
}

void binary_add(struct binary *binary, const struct range_count *counted)
{
	const struct range *range = &counted->range;
	uint64_t first = inside(binary, range->first), last = inside(binary, range->last);
	uint64_t target = inside(binary, range->target), count = counted->count;

	if (range->flags & RANGE_RAN && first != OUTSIDE && last != OUTSIDE)
		*vec_add(&binary->ranges.list) =
			(struct line){ first, last, count,
				       range->flags & RANGE_AFTER_RETURN ? count : 0 };
	if (range->flags & RANGE_SAMPLED && last != OUTSIDE)
		*vec_add(&binary->addresses.list) = (struct line){ last, last, count, 0 };
	if (range->flags & RANGE_BRANCHES && (last != OUTSIDE || target != OUTSIDE))
		*vec_add(&binary->branches.list) =
			(struct line){ last, target, count,
				       range->flags & RANGE_MISPREDICTED ? count : 0 };
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	/* OUTSIDE is printed as 0, and adding 1 puts it first. */
	uint64_t x = (a->from != b->from ? a->from : a->to) + 1;
	uint64_t y = (a->from != b->from ? b->from : b->to) + 1;

	return (x > y) - (x < y);
}

static void *sort_lines(void *argument)
{
	struct lines *lines = argument;
	struct line *items = lines->list.items;
	size_t kept = 0;

	if (lines->sorted == lines->list.count)
		return NULL;
	qsort(items, lines->list.count, sizeof(*items), compare_lines);
	for (size_t i = 0; i < lines->list.count; i++) {
		if (kept && compare_lines(&items[kept - 1], &items[i]) == 0) {
			items[kept - 1].count += items[i].count;
			items[kept - 1].subtotal += items[i].subtotal;
		} else {
			items[kept++] = items[i];
		}
	}
	lines->sorted = lines->list.count = kept;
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
			thread_start(&thread, sort_lines, &binary->branches);

	sort_lines(&binary->ranges);
	sort_lines(&binary->addresses);
	if (has_help)
		pthread_join(thread, NULL);
	else
		sort_lines(&binary->branches);
}

static uint64_t printed(uint64_t address, uint64_t base)
{
	return address == OUTSIDE ? 0 : address - base;
}

/* Without a `separator`, a line has one address. */
static void print_section(const struct lines *lines, const char *separator, uint64_t base,
			  FILE *out)
{
	fprintf(out, "%zu\n", lines->list.count);
	for (size_t i = 0; i < lines->list.count; i++) {
		const struct line *line = &lines->list.items[i];

		if (separator)
			fprintf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n",
				printed(line->from, base), separator, printed(line->to, base),
				line->count);
		else
			fprintf(out, "%" PRIx64 ":%" PRIu64 "\n", line->to - base, line->count);
	}
}

static void print_bolt_range(char letter, const struct line *line, uint64_t count, FILE *out)
{
	if (count)
		fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", letter, line->from,
			line->to, count);
}

static void print_bolt(const struct binary *binary, FILE *out)
{
	for (size_t i = 0; i < binary->branches.list.count; i++) {
		const struct line *line = &binary->branches.list.items[i];

		fprintf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
			printed(line->from, 0), printed(line->to, 0), line->count, line->subtotal);
	}
	for (size_t i = 0; i < binary->ranges.list.count; i++) {
		const struct line *line = &binary->ranges.list.items[i];

		print_bolt_range('F', line, line->count - line->subtotal, out);
		print_bolt_range('f', line, line->subtotal, out);
	}
}

void binary_print(const struct binary *binary, enum ti_format format, FILE *out)
{
	if (format == TI_FORMAT_AUTOFDO) {
		print_section(&binary->ranges, "-", binary->base, out);
		print_section(&binary->addresses, NULL, binary->base, out);
		print_section(&binary->branches, "->", binary->base, out);
	} else if (format == TI_FORMAT_LLVM) {
		/* It has no section for SPE's addresses, so each is a range of one instruction. */
		print_section(binary->ranges.list.count ? &binary->ranges : &binary->addresses, "-",
			      0, out);
		print_section(&binary->branches, "->", 0, out);
	} else {
		print_bolt(binary, out);
	}
}
