#include "inject/code/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Of the frame descriptions that refer to one common entry. */
struct encodings {
	uint8_t code, table;
};

struct reader {
	const struct image *image;
	struct section frames;
	struct table encodings; /* by the common entry's offset */
	unwind_visitor *visit;
	void *context;
};

bool section_find(const struct image *image, const char *name, struct section *section)
{
	size_t index;

	section->bytes = image_section(image, name, &section->header, &index);
	return section->bytes;
}

uint64_t take_leb128(struct cursor *cursor, bool is_signed)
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

uint8_t take8(struct cursor *cursor)
{
	const uint8_t *byte = take_bytes(cursor, 1);

	return byte ? *byte : 0;
}

uint64_t take_encoded(const struct image *image, struct cursor *cursor, uint8_t encoding)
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

uint64_t take_pointer(const struct image *image, const struct section *section,
		      struct cursor *cursor, uint8_t encoding)
{
	uint64_t place = section->header.sh_addr + (uint64_t)(cursor->at - section->bytes);
	uint64_t value = take_encoded(image, cursor, encoding);

	return value + (value && (encoding & 0x70) == DW_EH_PE_pcrel ? place : 0);
}

static void read_common_entry(struct reader *reader, const Dwarf_CIE *entry, uint64_t offset)
{
	struct cursor data = cursor_over(entry->augmentation_data, entry->augmentation_data_size,
					 reader->image->big_endian);
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };

	for (const char *letter = entry->augmentation; entry->augmentation[0] == 'z' && *letter;
	     letter++) {
		if (*letter == 'P')
			take_encoded(reader->image, &data, take8(&data));
		else if (*letter == 'L' || *letter == 'R')
			*(*letter == 'L' ? &encodings.table : &encodings.code) = take8(&data);
	}
	if (!data.overrun)
		*(struct encodings *)table_get_or_add(&reader->encodings, offset,
						      sizeof(encodings)) = encodings;
}

static void read_description(struct reader *reader, const Dwarf_FDE *entry)
{
	const struct encodings *encodings = table_get(&reader->encodings, entry->CIE_pointer);
	const struct image *image = reader->image;
	struct cursor data =
		cursor_over(entry->start, (size_t)(entry->end - entry->start), image->big_endian);
	struct unwind_entry found = { 0 };

	if (!encodings || entry->end < entry->start)
		return;
	found.start = take_pointer(image, &reader->frames, &data, encodings->code);
	found.size = take_encoded(image, &data, encodings->code);
	if (encodings->table != DW_EH_PE_omit) {
		take_leb128(&data, false); /* the size of what follows */
		found.exception_table =
			take_pointer(image, &reader->frames, &data, encodings->table);
	}
	if (!data.overrun)
		reader->visit(reader->context, &found);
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

void unwind_table_each(const struct image *image, unwind_visitor *visit, void *context)
{
	struct reader reader = { .image = image, .visit = visit, .context = context };

	if (section_find(image, ".eh_frame", &reader.frames))
		read_frames(&reader);
	table_free(&reader.encodings, free);
}
