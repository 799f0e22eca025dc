#include "inject/code/functions.h"

#include <fnmatch.h>

#include "base/search.h"
#include "decode/isa/instruction.h"
#include "format/decompressor.h"
#include "inject/code/debug_file.h"
#include "inject/code/demangle.h"
#include "inject/code/dwfl_session.h"
#include "inject/code/kernel.h"

#define BTI_C 0xd503245fU

enum {
	RANK_UNDERSCORE = 4,
	MAX_UNDERSCORES = 3,
	RANK_WITHOUT_SIZE = RANK_UNDERSCORE * (MAX_UNDERSCORES + 1),
};

static bool ends_with_number(const char *text)
{
	return !text[strspn(text, ".0123456789")];
}

/* Where the name's suffix begins, if that marks a part of a function; else NULL. */
static const char *part_suffix(const char *name)
{
	static const char *const suffixes[] = { ".cold", ".warm", ".__part." };

	for (const char *dot = name; name[0] && (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (strncmp(dot, suffixes[i], strlen(suffixes[i])) == 0 &&
			    ends_with_number(dot + strlen(suffixes[i])))
				return dot;
		}
	}
	return NULL;
}

/* Those of GNU ld, lld, mold and Go's linker. */
static bool is_glue(const char *name)
{
	static const char *const patterns[] = {
		"__*_veneer",	       "__erratum_*_veneer_*", "e843419@*",
		"__CortexA53843419_*", "__AArch64*Thunk_*",    "*$thunk*",
		"*[+-]*-tramp[0-9]*",
	};

	/* Most names are told at a glance, which saves much time. */
	if (strncmp(name, "__", 2) != 0 && !strpbrk(name, "@$-"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	}
	return false;
}

/* An `end` of 0 leaves that to the next function. */
static struct function *add_function(struct functions *functions, const char *name, uint64_t start,
				     uint64_t end)
{
	/* What follows an @ is a version. */
	size_t length = strcspn(name, "@");
	const char *part = part_suffix(name);
	struct function *function = vec_add(&functions->list);

	*function = (struct function){
		.start = start,
		.end = end,
		.name = strndup(name, part     ? (size_t)(part - name)
				      : length ? length
					       : SIZE_MAX),
		.rank = (end ? 0 : RANK_WITHOUT_SIZE) +
			RANK_UNDERSCORE * (uint32_t)min64(strspn(name, "_"), MAX_UNDERSCORES),
		.role = part		? FUNCTION_PART
			: is_glue(name) ? FUNCTION_GLUE
					: FUNCTION_PLAIN,
	};
	if (!function->name)
		give_up("out of memory");
	return function;
}

/* A name that starts with $ marks code or data, and one with .L a place in a function. */
static void add_symbol(struct functions *functions, const char *name, const GElf_Sym *symbol,
		       uint64_t start)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	if (!name[0] || name[0] == '$' || strncmp(name, ".L", 2) == 0 ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return;
	start &= ~UINT64_C(1); /* which marks Thumb code */
	add_function(functions, name, start, symbol->st_size ? start + symbol->st_size : 0)->rank +=
		(type == STT_NOTYPE ? 2 : 0) + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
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
	struct function *stub = add_function(functions, name, start, end);

	stub->role = FUNCTION_STUB;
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

/*
 * Names the stubs of an A64 file's procedure linkage table for their targets. Linkers lay them out
 * in several ways. But each loads its target from a slot, with `adrp x16` and `ldr x17`, and a
 * relocation says what that slot is for. `functions` has the file's symbols, in any order. The
 * caller has the image's lock.
 */
static void add_plt_stubs(struct functions *functions, const struct image *image)
{
	struct table by_address = names_by_address(functions), slots = { 0 };

	list_slots(&slots, &by_address, image, ".rela.plt");
	list_slots(&slots, &by_address, image, ".rela.iplt");
	table_free(&by_address, NULL);
	add_stubs(functions, &slots, image, ".plt");
	add_stubs(functions, &slots, image, ".iplt");
	table_free(&slots, NULL);
}

static void read_elf(struct functions *functions, struct code_store *store,
		     const struct code_file *file, bool finds_debug_file)
{
	struct image *image = file->image, *debug;
	size_t names;
	bool is_stripped;

	pthread_mutex_lock(&image->lock);
	is_stripped = !image_symbol_table(image, &names);
	pthread_mutex_unlock(&image->lock);
	debug = is_stripped && finds_debug_file ? debug_file_find(&store->search, file) : NULL;

	pthread_mutex_lock(&image->lock);
	add_elf_symbols(functions, file->path, debug ? debug : image);
	add_plt_stubs(functions, image);
	pthread_mutex_unlock(&image->lock);
	image_free(debug);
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

static void read_module(struct functions *functions, const struct image *linked)
{
	struct module_reader reader = { functions, linked, 0 };
	size_t names;

	if (image_section_names(linked->object, &names) &&
	    elf_getshdrnum(linked->object->elf, &reader.section_count) == 0)
		image_each_symbol(linked->object, add_module_symbol, &reader);
}

static void read_jitdump(struct functions *functions, const struct image *image)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *code = &image->segments.items[i];

		if (code->name && code->name[0])
			add_function(functions, code->name, code->address,
				     code->address + code->size);
	}
}

struct kallsyms_reader {
	struct functions *functions;
	const struct code_file *file;
};

static void add_kernel_symbol(void *context, const char *name, uint64_t address)
{
	const struct kallsyms_reader *reader = context;
	const struct code_file *file = reader->file;

	if (file->kind != FILE_MODULE || (address >= file->start && address < file->end))
		add_function(reader->functions, name, address, 0);
}

static int by_address(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if ((a->role == FUNCTION_STUB) != (b->role == FUNCTION_STUB))
		return a->role == FUNCTION_STUB ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	if (strlen(a->name) != strlen(b->name))
		return strlen(a->name) < strlen(b->name) ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* An alias gives way, and so does a label without a size within a function that has one. */
static bool is_hidden(const struct function *function, const struct function *last)
{
	return function->start == last->start || (!function->end && function->start < last->end);
}

static void fill_up_to(struct functions *functions, uint64_t address)
{
	struct function *last = functions->list.count ? vec_last(&functions->list) : NULL;
	uint64_t end = 0;

	if (last)
		end = last->end = last->end > last->start ? min64(last->end, address) : address;
	if (end < address)
		*vec_add(&functions->list) = (struct function){ .start = end, .end = address };
}

static void cover_all_addresses(struct functions *functions)
{
	struct functions found = *functions;

	if (found.list.count)
		qsort(found.list.items, found.list.count, sizeof(struct function), by_address);
	*functions = (struct functions){ .has_run_addresses = found.has_run_addresses };
	for (size_t i = 0; i < found.list.count; i++) {
		const struct function *function = &found.list.items[i];

		if (functions->list.count && is_hidden(function, vec_last(&functions->list))) {
			free(function->name);
			continue;
		}
		fill_up_to(functions, function->start);
		*vec_add(&functions->list) = *function;
	}
	fill_up_to(functions, UINT64_MAX);
	vec_free(&found.list);
}

struct functions *functions_read_from(struct code_store *store, const struct code_file *file,
				      enum symbol_sources sources)
{
	struct functions *functions = xzalloc(sizeof(*functions));
	const struct image *image = sources == SYMBOLS_NOT_IN_FILE ? NULL : file->image;

	if (image && image->elf && !image->relocatable)
		read_elf(functions, store, file, sources == SYMBOLS_ANYWHERE);
	functions->has_run_addresses = !functions->list.count;
	if (image && image->object)
		read_module(functions, image);
	else if (image && file->kind == FILE_JITDUMP)
		read_jitdump(functions, image);
	else if (file->kind == FILE_BPF)
		add_function(functions, file->path, file->start, 0);
	if (!functions->list.count && file->mode == MODE_KERNEL)
		symbols_each(code_store_kallsyms(store, file), add_kernel_symbol,
			     &(struct kallsyms_reader){ functions, file });
	cover_all_addresses(functions);
	return functions;
}

struct functions *functions_read(struct code_store *store, const struct code_file *file)
{
	return functions_read_from(store, file,
				   file_is_refuted(file) ? SYMBOLS_NOT_IN_FILE : SYMBOLS_ANYWHERE);
}

void functions_free(struct functions *functions)
{
	for (size_t i = 0; i < functions->list.count; i++)
		free(functions->list.items[i].name);
	vec_free(&functions->list);
	free(functions);
}

struct function *functions_find(const struct functions *functions, uint64_t address)
{
	size_t next;

	PARTITION(next, functions->list.count, functions->list.items[next].start <= address);
	return &functions->list.items[next - 1];
}

char *function_name(const struct function *function, const char *path)
{
	char *name = function->name   ? demangle(function->name)
		     : path[0] == '[' ? xstrdup(path)
				      : xprintf("[%s]", base_name(path));
	char *whole = xprintf("%s%s", name,
			      function->role != FUNCTION_STUB ? ""
			      : name[0]			      ? "@plt"
							      : "[plt]");

	free(name);
	return whole;
}
