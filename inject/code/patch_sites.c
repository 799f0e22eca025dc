#include "inject/code/patch_sites.h"

#include "base/search.h"
#include "decode/isa/instruction.h"

#define NOP 0xd503201fU

enum {
	ALTERNATIVE_SIZE = 12,
	JUMP_LABEL_SIZE = 16
};

static uint64_t take_address(struct patch_table *table)
{
	uint64_t address = table->address + (uint64_t)(int64_t)(int32_t)take32(&table->entries);

	table->address += 4;
	return address;
}

static const uint8_t *take_rest(struct patch_table *table, size_t size)
{
	table->address += size;
	return take_bytes(&table->entries, size);
}

static bool takes_atom(uint32_t opcode)
{
	return a64_classify(opcode, true).kind != KIND_PLAIN;
}

/* Without a replacement, a function writes the code. Those put new branches only over NOPs. */
static bool may_change_flow(const uint8_t *original, const uint8_t *replacement)
{
	uint32_t before = a64_opcode_at(original), after;

	if (!replacement)
		return before == NOP || takes_atom(before);
	after = a64_opcode_at(replacement);
	if (before == after && !a64_classify(before, true).displacement)
		return false;
	return takes_atom(before) || takes_atom(after);
}

/* An entry is the place, the replacement, a CPU capability and the sizes of the first two. */
static void add_alternative(struct image *image, struct patch_table *table)
{
	uint64_t place = take_address(table), source = take_address(table);
	const uint8_t *rest = take_rest(table, 4);
	unsigned size = rest[2];
	const uint8_t *original = image_bytes_at(image, place, size);
	const uint8_t *replacement = rest[3] == size ? image_bytes_at(image, source, size) : NULL;

	for (unsigned at = 0; original && at + 4 <= size; at += 4) {
		if (may_change_flow(original + at, replacement ? replacement + at : NULL))
			*vec_add(&image->patch_sites) = place + at;
	}
}

/* An entry is the place, the branch's target and the key. */
static void add_jump_label(struct image *image, struct patch_table *table)
{
	uint64_t place = take_address(table);
	const uint8_t *code = image_bytes_at(image, place, 4);

	take_rest(table, JUMP_LABEL_SIZE - 4);
	if (code && (a64_opcode_at(code) == NOP ||
		     a64_classify(a64_opcode_at(code), false).kind == KIND_JUMP))
		*vec_add(&image->patch_sites) = place;
}

static int ascending(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void patch_sites_find(struct image *image, struct patch_table alternatives,
		      struct patch_table jump_labels)
{
	while (alternatives.entries.left >= ALTERNATIVE_SIZE)
		add_alternative(image, &alternatives);
	while (jump_labels.entries.left >= JUMP_LABEL_SIZE)
		add_jump_label(image, &jump_labels);
	if (image->patch_sites.count)
		qsort(image->patch_sites.items, image->patch_sites.count, sizeof(uint64_t),
		      ascending);
}

static struct patch_table table_in_section(const struct image *image, const char *name)
{
	GElf_Shdr header;
	size_t index;
	const uint8_t *bytes = image_section(image, name, &header, &index);

	if (!bytes)
		return (struct patch_table){ 0 };
	return (struct patch_table){ cursor_over(bytes, header.sh_size, image->big_endian),
				     header.sh_addr };
}

/* The kernel's linker script puts the jump labels among other data, between two symbols. */
static struct patch_table jump_labels_of(struct image *image)
{
	const uint8_t *bytes = NULL;
	uint64_t start, stop;

	if (image_find_symbol(image, "__start_" JUMP_LABELS_SECTION, &start) &&
	    image_find_symbol(image, "__stop_" JUMP_LABELS_SECTION, &stop))
		bytes = image_bytes_at(image, start, stop - start);
	if (!bytes)
		return table_in_section(image, JUMP_LABELS_SECTION);
	return (struct patch_table){ cursor_over(bytes, stop - start, image->big_endian), start };
}

void patch_sites_find_in_vmlinux(struct image *image)
{
	if (image->machine == EM_AARCH64 && !image->has_patch_sites)
		patch_sites_find(image, table_in_section(image, ALTERNATIVES_SECTION),
				 jump_labels_of(image));
	image->has_patch_sites = true;
}

size_t patch_sites_search(const struct image *image, uint64_t address)
{
	const uint64_t *sites = image->patch_sites.items;
	size_t i;

	PARTITION(i, image->patch_sites.count, sites[i] <= address && address - sites[i] >= 4);
	return i;
}
