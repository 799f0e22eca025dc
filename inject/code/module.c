#include "inject/code/module.h"

#include "decode/isa/instruction.h"
#include "format/limits.h"

struct linker {
	const struct image *object;
	const struct symbols *kernel;
	uint64_t start, end;
	uint64_t *addresses; /* by section; 0 if it is not placed */
	size_t section_count;
	struct buffer text;
};

static bool get_code_section(const struct linker *linker, size_t index, GElf_Shdr *header,
			     const char **name)
{
	Elf *elf = linker->object->elf;
	size_t names;

	if (!gelf_getshdr(elf_getscn(elf, index), header) || elf_getshdrstrndx(elf, &names))
		return false;
	*name = elf_strptr(elf, names, header->sh_name);
	return *name && header->sh_flags & SHF_EXECINSTR && header->sh_flags & SHF_ALLOC &&
	       strncmp(*name, ".init", 5) != 0;
}

static void place_by_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct linker *linker = context;
	uint64_t address;

	if (symbol->st_shndx >= linker->section_count || linker->addresses[symbol->st_shndx] ||
	    GELF_ST_TYPE(symbol->st_info) != STT_FUNC)
		return;
	address = symbols_find(linker->kernel, name, linker->start, linker->end);
	if (address)
		linker->addresses[symbol->st_shndx] = address - symbol->st_value;
}

/* The kernel puts code sections in file order. It sizes .plt itself, which hides what follows. */
static void place_in_order(struct linker *linker)
{
	uint64_t next = linker->start;
	const char *name;
	GElf_Shdr header;

	for (size_t i = 1; i < linker->section_count; i++) {
		if (!get_code_section(linker, i, &header, &name))
			continue;
		if (!linker->addresses[i] && next)
			linker->addresses[i] = round_up(next, max64(header.sh_addralign, 1));
		next = linker->addresses[i] && strcmp(name, ".plt") != 0
			       ? linker->addresses[i] + header.sh_size
			       : 0;
	}
}

static void copy_section(struct linker *linker, size_t index)
{
	uint64_t room = min64(linker->end - linker->start, LIMIT_MODULE_BYTES);
	uint64_t offset = linker->addresses[index] - linker->start, size;
	const struct image *object = linker->object;
	const char *name;
	GElf_Shdr header;

	if (!linker->addresses[index] || offset >= room ||
	    !get_code_section(linker, index, &header, &name) || header.sh_type != SHT_PROGBITS ||
	    header.sh_offset > object->size) {
		linker->addresses[index] = 0;
		return;
	}
	size = min64(min64(header.sh_size, object->size - header.sh_offset), room - offset);
	if (offset + size > linker->text.size)
		put_zeros(&linker->text, offset + size - linker->text.size);
	if (size)
		memcpy(linker->text.bytes + offset, object->bytes + header.sh_offset, size);
}

static uint64_t symbol_address(const struct linker *linker, Elf_Data *table, size_t names,
			       size_t index)
{
	const char *name;
	GElf_Sym symbol;

	if (!gelf_getsym(table, (int)index, &symbol))
		return 0;
	if (symbol.st_shndx == SHN_UNDEF) {
		name = elf_strptr(linker->object->elf, names, symbol.st_name);
		return name ? symbols_find(linker->kernel, name, 0, UINT64_MAX) : 0;
	}
	if (symbol.st_shndx >= linker->section_count || !linker->addresses[symbol.st_shndx])
		return 0;
	return linker->addresses[symbol.st_shndx] + symbol.st_value;
}

/*
 * Only branch targets matter to us. One that is unknown, or so far away that it went through a
 * veneer, is sent just past the code that we have, and so leads into a gap.
 */
static void relocate(struct linker *linker, uint64_t place, unsigned type, uint64_t target)
{
	unsigned width = type == R_AARCH64_CONDBR19 ? 19 : type == R_AARCH64_TSTBR14 ? 14 : 26;
	unsigned shift = width == 26 ? 0 : 5;
	uint64_t offset = place - linker->start, distance = target - place,
		 reach = BIT64(width + 1);
	uint32_t mask = (uint32_t)(BIT64(width) - 1) << shift, opcode = 0;

	if ((width == 26 && type != R_AARCH64_CALL26 && type != R_AARCH64_JUMP26) ||
	    linker->text.size < 4 || offset > linker->text.size - 4)
		return;
	if (!target || distance + reach >= 2 * reach)
		distance = round_up(linker->text.size, 4) - offset;
	if (distance + reach < 2 * reach)
		opcode = (a64_opcode_at(linker->text.bytes + offset) & ~mask) |
			 ((uint32_t)(distance >> 2) << shift & mask);
	store32(linker->text.bytes + offset, opcode, false);
}

static void apply_relocations(struct linker *linker)
{
	size_t names;
	Elf_Data *table = image_symbol_table(linker->object, &names), *list;
	GElf_Shdr header;
	GElf_Rela entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(linker->object->elf, section)) &&
				      gelf_getshdr(section, &header);) {
		if (header.sh_type != SHT_RELA || header.sh_info >= linker->section_count ||
		    !linker->addresses[header.sh_info])
			continue;
		list = elf_getdata(section, NULL);
		for (int i = 0; list && gelf_getrela(list, i, &entry); i++) {
			uint64_t symbol =
				symbol_address(linker, table, names, GELF_R_SYM(entry.r_info));

			relocate(linker, linker->addresses[header.sh_info] + entry.r_offset,
				 (unsigned)GELF_R_TYPE(entry.r_info),
				 symbol ? symbol + (uint64_t)entry.r_addend : 0);
		}
	}
}

struct image *module_link(const struct image *object, uint64_t start, uint64_t end,
			  const struct symbols *kernel)
{
	struct linker linker = { .object = object, .kernel = kernel, .start = start, .end = end };
	struct image *linked = xzalloc(sizeof(*linked));

	if (elf_getshdrnum(object->elf, &linker.section_count))
		linker.section_count = 0;
	linker.addresses = xzalloc(linker.section_count * sizeof(*linker.addresses));
	image_each_symbol(object, place_by_symbol, &linker);
	place_in_order(&linker);
	for (size_t i = 0; i < linker.section_count; i++)
		copy_section(&linker, i);
	apply_relocations(&linker);
	free(linker.addresses);

	*linked = (struct image){ .bytes = linker.text.bytes,
				  .size = linker.text.size,
				  .build_id = object->build_id };
	*vec_add(&linked->segments) = (struct segment){ start, linked->size, 0 };
	return linked;
}
