/* The tables are those of the Itanium C++ ABI, with the pointer encodings of the LSB. */
#include "inject/code/landing_pads.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct section {
	const uint8_t *bytes;
	GElf_Shdr header;
};

/* Of the frame descriptions that refer to one common entry. */
struct encodings {
	uint8_t code, table;
};

struct reader {
	struct image *image;
	struct section frames, tables;
	struct table encodings; /* by the entry's offset */
	uint64_t sites_left;	/* many descriptions may name one table */
};

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	const uint8_t *byte;

	for (unsigned shift = 0; shift < 64 && (byte = take_bytes(cursor, 1)); shift += 7) {
		value |= (uint64_t)(*byte & 0x7f) << shift;
		if (*byte < 0x80)
			return value | (is_signed && *byte & 0x40 ? UINT64_MAX << shift << 7 : 0);
	}
	cursor->overrun = true;
	return 0;
}

static uint8_t take8(struct cursor *cursor)
{
	const uint8_t *byte = take_bytes(cursor, 1);

	return byte ? *byte : 0;
}

static uint64_t take_number(const struct image *image, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return image->machine == EM_ARM ? take32(cursor) : take64(cursor);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return take_leb128(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata4:
		return take32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)take32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return take64(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

static uint64_t take_pointer(const struct image *image, const struct section *section,
			     struct cursor *cursor, uint8_t encoding)
{
	uint64_t place = section->header.sh_addr + (uint64_t)(cursor->at - section->bytes);
	uint64_t value = take_number(image, cursor, encoding);

	return value + (value && (encoding & 0x70) == DW_EH_PE_pcrel ? place : 0);
}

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
		uint64_t start = function + take_number(image, &table, encoding);
		uint64_t length = take_number(image, &table, encoding);
		uint64_t pad = take_number(image, &table, encoding);

		take_leb128(&table, false); /* the action */
		if (pad && !table.overrun)
			*vec_add(&image->landing_pads) =
				(struct landing_pad){ pad_base + pad, start, start + length };
	}
}

static void read_common_entry(struct reader *reader, const Dwarf_CIE *entry, uint64_t offset)
{
	struct cursor data = cursor_over(entry->augmentation_data, entry->augmentation_data_size,
					 reader->image->big_endian);
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };

	for (const char *letter = entry->augmentation; entry->augmentation[0] == 'z' && *letter;
	     letter++) {
		if (*letter == 'P')
			take_number(reader->image, &data, take8(&data));
		else if (*letter == 'L' || *letter == 'R')
			*(*letter == 'L' ? &encodings.table : &encodings.code) = take8(&data);
	}
	if (encodings.table != DW_EH_PE_omit && !data.overrun)
		*(struct encodings *)table_get_or_add(&reader->encodings, offset,
						      sizeof(encodings)) = encodings;
}

static void read_description(struct reader *reader, const Dwarf_FDE *entry)
{
	const struct encodings *encodings = table_get(&reader->encodings, entry->CIE_pointer);
	const struct image *image = reader->image;
	struct cursor data =
		cursor_over(entry->start, (size_t)(entry->end - entry->start), image->big_endian);
	uint64_t function, table;

	if (!encodings || entry->end < entry->start)
		return;
	function = take_pointer(image, &reader->frames, &data, encodings->code);
	take_number(image, &data, encodings->code); /* the size of the function */
	take_leb128(&data, false);		    /* and of what follows */
	table = take_pointer(image, &reader->frames, &data, encodings->table);
	if (table && !data.overrun)
		read_table(reader, table, function);
}

static void read_frames(struct reader *reader)
{
	Elf_Data data = { .d_buf = (void *)reader->frames.bytes,
			  .d_size = reader->frames.header.sh_size };
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next;
	     dwarf_next_cfi(reader->image->bytes, &data, true, offset, &next, &entry) == 0 &&
	     next > offset;
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry))
			read_common_entry(reader, &entry.cie, offset);
		else
			read_description(reader, &entry.fde);
	}
}

static int by_address(const void *left, const void *right)
{
	const struct landing_pad *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static bool find_section(const struct image *image, const char *name, struct section *section)
{
	size_t index;

	section->bytes = image_section(image, name, &section->header, &index);
	return section->bytes;
}

static void read_pads(struct image *image)
{
	struct reader reader = { .image = image };

	if (!image->elf || !find_section(image, ".gcc_except_table", &reader.tables) ||
	    !find_section(image, ".eh_frame", &reader.frames))
		return;
	reader.sites_left = reader.tables.header.sh_size;
	read_frames(&reader);
	table_free(&reader.encodings, free);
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
