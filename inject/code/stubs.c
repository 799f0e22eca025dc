#include "inject/code/stubs.h"

#include "decode/isa/instruction.h"

#define BTI_C 0xd503245fU

enum {
	MAX_RESOLVER_SIZE = 4096,
	REGISTER_COUNT = 32,
};

struct reader {
	struct functions *functions;
	const struct image *image;
	struct table resolvers;	     /* names, by address */
	struct table slot_names;     /* by the slot's address */
	struct table slot_resolvers; /* likewise, for those that a resolver fills */
	struct table symbols;	     /* names of what lies in .iplt, by address */
};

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

/* Of an indirect function's names, programs use that with the fewest underscores. */
static void name_resolver(struct reader *reader, uint64_t address, const char *name)
{
	const char *other = table_get(&reader->resolvers, address);

	if (!other || strspn(name, "_") < strspn(other, "_"))
		table_put(&reader->resolvers, address, (char *)name);
}

static void list_symbols(struct reader *reader, const GElf_Shdr *iplt)
{
	for (size_t i = 0; i < reader->functions->list.count; i++) {
		const struct function *function = &reader->functions->list.items[i];
		const char *other;

		if (function->is_resolver)
			name_resolver(reader, function->start, function->name);
		if (function->start - iplt->sh_addr >= iplt->sh_size)
			continue;
		other = table_get(&reader->symbols, function->start);
		if (!other || strspn(function->name, "_") < strspn(other, "_"))
			table_put(&reader->symbols, function->start, (char *)function->name);
	}
}

static void list_slots(struct reader *reader, const char *section)
{
	GElf_Shdr header;
	GElf_Rela entry;
	Elf_Data *data = image_named_data(reader->image, section, &header);

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
		unsigned type = GELF_R_TYPE(entry.r_info);
		const char *name =
			type == R_AARCH64_JUMP_SLOT
				? symbol_name(reader->image, &header, GELF_R_SYM(entry.r_info))
				: NULL;

		if (name)
			table_put(&reader->slot_names, entry.r_offset, (char *)name);
		else if (type == R_AARCH64_IRELATIVE && entry.r_addend)
			table_put(&reader->slot_resolvers, entry.r_offset,
				  (void *)(uintptr_t)entry.r_addend);
	}
}

/* What an ADR or ADRP at `address` gives. */
static uint64_t relative_address(uint32_t opcode, uint64_t address)
{
	uint64_t field = (opcode >> 5 & 0x7ffff) << 2 | (opcode >> 29 & 3);
	uint64_t distance = (field ^ 1U << 20) - (1U << 20);

	return opcode >> 31 ? (address & ~UINT64_C(0xfff)) + (distance << 12) : address + distance;
}

static uint64_t immediate(uint32_t opcode)
{
	return opcode >> 10 & 0xfff;
}

/* The address that the two instructions at `address` load from, or 0 if they are others. */
static uint64_t slot_of(const uint8_t *code, uint64_t address)
{
	uint32_t page = a64_opcode_at(code), load = a64_opcode_at(code + 4);

	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return relative_address(page, address) + 8 * immediate(load);
}

/* Where a program takes an indirect function's address, lld moves its symbol to the stub. */
static const char *target_of(struct reader *reader, uint64_t stub, uint64_t slot)
{
	uint64_t resolver = (uintptr_t)table_get(&reader->slot_resolvers, slot);
	const char *own = table_get(&reader->symbols, stub);

	if (!resolver)
		return table_get(&reader->slot_names, slot);
	if (own)
		name_resolver(reader, resolver, own);
	return table_get(&reader->resolvers, resolver);
}

static void add_stub(struct functions *functions, const char *name, uint64_t start, uint64_t end)
{
	functions_add_symbol(functions, name ? name : "", start, end)->role = FUNCTION_STUB;
}

/*
 * Linkers lay them out in several ways. But each loads its target from a slot, with `adrp x16` and
 * `ldr x17`, and a relocation says what that slot is for. Each reaches up to the next. The first,
 * which calls the dynamic linker, has no name.
 */
static void add_stubs(struct reader *reader, const char *section)
{
	GElf_Shdr header;
	size_t index;
	const uint8_t *code = image_section(reader->image, section, &header, &index);

	if (!code || !header.sh_size)
		return;
	add_stub(reader->functions, NULL, header.sh_addr, header.sh_addr + header.sh_size);
	for (uint64_t at = 0; at + 8 <= header.sh_size; at += 4) {
		uint64_t slot = slot_of(code + at, header.sh_addr + at);
		uint64_t start =
			header.sh_addr + at - (at && a64_opcode_at(code + at - 4) == BTI_C ? 4 : 0);

		if (slot)
			add_stub(reader->functions, target_of(reader, start, slot), start,
				 header.sh_addr + header.sh_size);
	}
}

struct table stubs_add(struct functions *functions, const struct image *image)
{
	struct reader reader = { .functions = functions, .image = image };
	GElf_Shdr iplt;

	/* lld has the relocations for its .iplt among those of the data, which may be many. */
	if (image_named_data(image, ".iplt", &iplt))
		list_slots(&reader, ".rela.dyn");
	else
		iplt = (GElf_Shdr){ 0 };
	list_symbols(&reader, &iplt);
	list_slots(&reader, ".rela.plt");
	list_slots(&reader, ".rela.iplt");
	add_stubs(&reader, ".plt");
	add_stubs(&reader, ".iplt");
	table_free(&reader.slot_names, NULL);
	table_free(&reader.slot_resolvers, NULL);
	table_free(&reader.symbols, NULL);
	return reader.resolvers;
}

/* A function whose own name says nothing of the indirect one's may serve other callers too. */
static void name_variant(struct functions *functions, uint64_t address, const char *name)
{
	struct function *variant = functions_find(functions, address);

	if (variant->name && variant->start == address && variant->role == FUNCTION_PLAIN &&
	    !variant->is_resolver &&
	    (!variant->name[0] || strstr(variant->name, name + strspn(name, "_"))))
		variant->name = name;
}

/* The address that the instruction makes, itself or from a page that an earlier one gave; or 0. */
static uint64_t address_made(const struct image *image, uint32_t opcode, uint64_t address,
			     uint64_t pages[REGISTER_COUNT])
{
	uint64_t page = pages[opcode >> 5 & 31];
	const uint8_t *slot;

	if ((opcode & 0x9f000000) == 0x90000000)
		pages[opcode & 31] = relative_address(opcode, address);
	if ((opcode & 0x9f000000) == 0x10000000)
		return relative_address(opcode, address);
	if (page && (opcode & 0xffc00000) == 0x91000000) /* add */
		return page + immediate(opcode);
	slot = page && (opcode & 0xffc00000) == 0xf9400000 /* ldr, as from the GOT */
		       ? image_bytes_at(image, page + 8 * immediate(opcode), 8)
		       : NULL;
	return slot ? load64(slot, image->big_endian) : 0;
}

/* It chooses among the functions whose addresses it makes, but for those that it passes on. */
static void name_variants(struct functions *functions, const struct image *image,
			  const struct function *resolver)
{
	uint64_t size = min64(resolver->end - resolver->start, MAX_RESOLVER_SIZE);
	const uint8_t *code = image_bytes_at(image, resolver->start, size);
	uint64_t pages[REGISTER_COUNT] = { 0 }, made[MAX_RESOLVER_SIZE / 4];
	size_t count = 0, before_block = 0;

	for (uint64_t at = 0; code && at + 4 <= size; at += 4) {
		uint32_t opcode = a64_opcode_at(code + at);
		enum instruction_kind kind = a64_classify(opcode, false).kind;

		made[count] = address_made(image, opcode, resolver->start + at, pages);
		count += made[count] != 0;
		if (kind_is_call(kind))
			count = before_block;
		else if (kind != KIND_PLAIN)
			before_block = count;
	}
	for (size_t i = 0; i < count; i++)
		name_variant(functions, made[i], resolver->name);
}

void stubs_name_indirect(struct functions *functions, const struct image *image,
			 struct table *resolvers)
{
	table_for_each(slot, resolvers) {
		struct function *resolver = functions_find(functions, slot->key);

		if (resolver->name && resolver->start == slot->key) {
			resolver->name = slot->value;
			resolver->is_resolver = true;
		}
	}
	/* In order, so that code which two of them share always gets the same name. */
	for (size_t i = 0; resolvers->count && i < functions->list.count; i++) {
		if (functions->list.items[i].is_resolver && image->machine == EM_AARCH64)
			name_variants(functions, image, &functions->list.items[i]);
	}
	table_free(resolvers, NULL);
}
