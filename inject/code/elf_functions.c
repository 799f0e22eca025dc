#include "inject/code/elf_functions.h"

#include "format/decompressor.h"
#include "inject/code/dwfl_session.h"
#include "inject/code/go_program.h"
#include "inject/code/stubs.h"
#include "inject/code/unwind_table.h"

/* A name that starts with $ marks code or data, and one with .L a place in a function. */
static void add_symbol(struct functions *functions, const char *name, const GElf_Sym *symbol,
		       uint64_t start)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
	struct function *function;

	if (!name[0] || name[0] == '$' || strncmp(name, ".L", 2) == 0 ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return;
	start &= ~UINT64_C(1); /* which marks Thumb code */
	function = functions_add_symbol(functions, name, start,
					symbol->st_size ? start + symbol->st_size : 0);
	function->rank |= (type == STT_NOTYPE ? RANK_WITHOUT_TYPE : 0) |
			  (binding == STB_WEAK ? RANK_WEAK : 0) |
			  (binding == STB_LOCAL ? RANK_LOCAL : 0);
	function->is_resolver = type == STT_GNU_IFUNC;
}

static void read_what_libdw_needs(const struct image *image)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type != SHT_PROGBITS && header.sh_type != SHT_NOBITS &&
		    header.sh_type != SHT_RELA && header.sh_type != SHT_REL)
			image_section_data(image, section);
	}
}

/* Those of .symtab, or else the dynamic ones, which libdw finds even without section headers. */
static void add_symbols_by_libdw(struct functions *functions, struct image *image)
{
	struct dwfl_session session = { .image = image };
	Dwfl_Module *module = dwfl_session_begin(&session);

	read_what_libdw_needs(image);
	for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		if (name)
			add_symbol(functions, name, &symbol, symbol.st_value);
	}
	dwfl_end(session.dwfl);
}

static void add_linked_symbol(void *functions, const char *name, const GElf_Sym *symbol)
{
	add_symbol(functions, name, symbol, symbol->st_value);
}

/* MiniDebugInfo is a packed ELF file with the symbols that .dynsym lacks. */
static void add_mini_symbols(struct functions *functions, const char *path, const uint8_t *packed,
			     size_t size)
{
	struct buffer plain = { 0 };
	struct image *mini;

	if (!decompress(packed, size, &plain)) {
		note("the MiniDebugInfo of %s is damaged or too large; its names are not used",
		     path);
		return;
	}
	mini = image_from_buffer(plain);
	if (mini->elf)
		image_each_symbol(mini, add_linked_symbol, functions);
	image_free(mini);
}

/* libdw must not see MiniDebugInfo, which it would unpack without a limit. */
static void add_elf_symbols(struct functions *functions, const char *path, struct image *image)
{
	GElf_Shdr header;
	size_t index;
	const uint8_t *packed = image_section(image, ".gnu_debugdata", &header, &index);

	if (!packed) {
		add_symbols_by_libdw(functions, image);
	} else if (image_symbol_table(image, &index)) {
		image_each_symbol(image, add_linked_symbol, functions);
	} else {
		image_each_dynamic_symbol(image, add_linked_symbol, functions);
		add_mini_symbols(functions, path, packed, header.sh_size);
	}
}

/* `strip -x` leaves a symbol table, but without the static functions. */
static bool has_static_functions(const struct functions *functions)
{
	for (size_t i = 0; i < functions->list.count; i++) {
		if (functions->list.items[i].rank == RANK_LOCAL)
			return true;
	}
	return false;
}

static void add_unwound(void *functions, const struct unwind_entry *entry)
{
	uint64_t start = entry->start & ~UINT64_C(1);

	/* A linker leaves the address 0 for code that it has dropped. */
	if (start && start + entry->size > start)
		functions_add(functions, "", start, start + entry->size);
}

struct functions *elf_functions_read(struct image *image, struct image *debug, const char *path)
{
	struct functions *functions = functions_new();
	struct image *named = debug ? debug : image;
	struct table resolvers;
	size_t names;

	add_elf_symbols(functions, path, named);
	resolvers = stubs_add(functions, image);
	if (!image_symbol_table(named, &names))
		go_program_add_functions(functions, image);
	if (!has_static_functions(functions))
		unwind_table_each(image, add_unwound, functions);
	functions_complete(functions);
	stubs_name_indirect(functions, image, &resolvers);
	return functions;
}

struct module_reader {
	struct functions *functions;
	const struct image *linked;
	size_t section_count;
};

static void add_module_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	const struct module_reader *reader = context;
	uint64_t section = symbol->st_shndx < reader->section_count
				   ? reader->linked->section_addresses[symbol->st_shndx]
				   : 0;

	if (section)
		add_symbol(reader->functions, name, symbol, section + symbol->st_value);
}

void elf_functions_add_module(struct functions *functions, const struct image *linked)
{
	struct module_reader reader = { functions, linked, 0 };
	size_t names;

	if (image_section_names(linked->object, &names) &&
	    elf_getshdrnum(linked->object->elf, &reader.section_count) == 0)
		image_each_symbol(linked->object, add_module_symbol, &reader);
}
