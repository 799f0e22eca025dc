/* The tables are those of the Itanium C++ ABI. */
#include "inject/code/landing_pads.h"

#include <dwarf.h>

#include "inject/code/unwind_table.h"

struct reader {
	struct image *image;
	struct section tables;
	uint64_t sites_left; /* many entries may name one table */
};

static void read_table(struct reader *reader, uint64_t address, uint64_t function)
{
	struct image *image = reader->image;
	const struct section *tables = &reader->tables;
	struct cursor table = cursor_over(tables->bytes, tables->header.sh_size, image->big_endian);
	uint64_t pad_base = function, size;
	uint8_t encoding;

	take_bytes(&table, address - tables->header.sh_addr);
	if ((encoding = take8(&table)) != DW_EH_PE_omit)
		pad_base = take_pointer(image, tables, &table, encoding);
	if (take8(&table) != DW_EH_PE_omit)
		take_leb128(&table, false); /* the distance to the types that are caught */
	encoding = take8(&table);
	size = take_leb128(&table, false);
	table.left = min64(table.left, size);
	for (; table.left && !table.overrun && reader->sites_left; reader->sites_left--) {
		uint64_t start = function + take_encoded(image, &table, encoding);
		uint64_t length = take_encoded(image, &table, encoding);
		uint64_t pad = take_encoded(image, &table, encoding);

		take_leb128(&table, false); /* the action */
		if (pad && !table.overrun)
			*vec_add(&image->landing_pads) =
				(struct landing_pad){ pad_base + pad, start, start + length };
	}
}

static void read_entry(void *reader, const struct unwind_entry *entry)
{
	if (entry->exception_table)
		read_table(reader, entry->exception_table, entry->start);
}

static int by_address(const void *left, const void *right)
{
	const struct landing_pad *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void read_pads(struct image *image)
{
	struct reader reader = { .image = image };

	if (!image->elf || !section_find(image, ".gcc_except_table", &reader.tables))
		return;
	reader.sites_left = reader.tables.header.sh_size;
	unwind_table_each(image, read_entry, &reader);
	if (image->landing_pads.count)
		qsort(image->landing_pads.items, image->landing_pads.count,
		      sizeof(struct landing_pad), by_address);
	for (size_t i = image->landing_pads.count; i--;)
		table_put(&image->first_landing_pads, image->landing_pads.items[i].address,
			  &image->landing_pads.items[i]);
}

const struct landing_pad *landing_pads_at(struct image *image, uint64_t address, size_t *count)
{
	const struct landing_pad *pads;

	if (!image->has_landing_pads) {
		pthread_mutex_lock(&image->lock);
		if (!image->has_landing_pads)
			read_pads(image);
		image->has_landing_pads = true;
		pthread_mutex_unlock(&image->lock);
	}
	pads = table_get(&image->first_landing_pads, address);
	for (*count = 0; pads && pads + *count <= vec_last(&image->landing_pads) &&
			 pads[*count].address == address;)
		++*count;
	return pads;
}
