/*
 * Linkers lay stubs out in several ways. But each loads its target from a slot, with `adrp x16` and
 * `ldr x17`, and a relocation says what that slot is for.
 */
#include "inject/code/plt.h"

#include "base/table.h"
#include "decode/isa/instruction.h"

#define BTI_C 0xd503245fU

static const char *symbol_name(const struct image *image, const GElf_Shdr *relocations,
			       uint64_t index)
{
	Elf_Scn *section = elf_getscn(image->elf, relocations->sh_link);
	Elf_Data *table = section ? image_section_data(image, section) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!table || index > INT32_MAX || !gelf_getshdr(section, &header) ||
	    !gelf_getsym(table, (int)index, &symbol))
		return NULL;
	image_section_data(image, elf_getscn(image->elf, header.sh_link));
	return elf_strptr(image->elf, header.sh_link, symbol.st_name);
}

/* An indirect function's slot names only its resolver, which has the function's name. */
static struct table names_by_address(const struct functions *functions)
{
	struct table best = { 0 };

	for (size_t i = 0; i < functions->list.count; i++) {
		struct function *function = &functions->list.items[i];
		const struct function *other = table_get(&best, function->start);

		if (!other || function->rank < other->rank)
			table_put(&best, function->start, function);
	}
	return best;
}

static void list_slots(struct table *slots, const struct table *functions,
		       const struct image *image, const char *section)
{
	GElf_Shdr header;
	GElf_Rela entry;
	size_t index;
	Elf_Data *data = image_section(image, section, &header, &index)
				 ? image_section_data(image, elf_getscn(image->elf, index))
				 : NULL;

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
		const struct function *resolver = table_get(functions, (uint64_t)entry.r_addend);
		const char *name = GELF_R_SYM(entry.r_info)
					   ? symbol_name(image, &header, GELF_R_SYM(entry.r_info))
				   : resolver ? resolver->name
					      : NULL;

		if (name && name[0])
			table_put(slots, entry.r_offset, (char *)name);
	}
}

/* The address that the two instructions at `address` load from, or 0 if they are others. */
static uint64_t slot_of(const uint8_t *code, uint64_t address)
{
	uint32_t page = a64_opcode_at(code), load = a64_opcode_at(code + 4);
	uint32_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);

	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return (address & ~UINT64_C(0xfff)) + ((uint64_t)(pages ^ 1U << 20) << 12) - BIT64(32) +
	       UINT64_C(8) * (load >> 10 & 0xfff);
}

static void add_stub(struct functions *functions, const char *name, uint64_t start, uint64_t end,
		     uint32_t rank)
{
	struct function *stub = functions_add(functions, name, start, end);

	stub->is_stub = true;
	stub->rank = rank;
}

/* Each reaches up to the next. The first, which calls the dynamic linker, has no name. */
static void add_stubs(struct functions *functions, const struct table *slots,
		      const struct image *image, const char *section)
{
	GElf_Shdr header;
	size_t index;
	const uint8_t *code = image_section(image, section, &header, &index);

	if (!code || !header.sh_size)
		return;
	add_stub(functions, "", header.sh_addr, header.sh_addr + header.sh_size, 1);
	for (uint64_t at = 0; at + 8 <= header.sh_size; at += 4) {
		uint64_t slot = slot_of(code + at, header.sh_addr + at);
		const char *name = slot ? table_get(slots, slot) : NULL;
		uint64_t start = at - (at && a64_opcode_at(code + at - 4) == BTI_C ? 4 : 0);

		if (slot)
			add_stub(functions, name ? name : "", header.sh_addr + start,
				 header.sh_addr + header.sh_size, 0);
	}
}

void plt_add_stubs(struct functions *functions, const struct image *image)
{
	struct table by_address = names_by_address(functions), slots = { 0 };

	list_slots(&slots, &by_address, image, ".rela.plt");
	list_slots(&slots, &by_address, image, ".rela.iplt");
	table_free(&by_address, NULL);
	add_stubs(functions, &slots, image, ".plt");
	add_stubs(functions, &slots, image, ".iplt");
	table_free(&slots, NULL);
}
