#include "inject/code/module.h"

#include "decode/isa/instruction.h"
#include "format/limits.h"
#include "inject/code/patch_sites.h"

#define PLT ".plt"
#define FTRACE_PLT ".text.ftrace_trampoline"

enum {
	VENEER_SIZE = 12,
	PLT_ALIGNMENT = 64
};

/* A table of patch sites, which is relocated as if it lay at the module's start. */
struct copied_table {
	size_t section;
	struct buffer bytes;
};

struct linker {
	const struct image *object;
	const struct symbols *kernel; /* or NULL */
	struct symbols own;	      /* those of the kernel's that lie in the module */
	uint64_t start, end;
	uint64_t *addresses; /* by section; 0 if it is not placed */
	size_t section_count;
	struct buffer text;
	Elf_Data *symbols;
	size_t names, section_names; /* the sections of the symbols' and the sections' strings */
	struct table shared_veneers;
	size_t unshared_veneers;
	VEC(uint64_t) veneer_words; /* the offsets in `text` of what stands for veneers */
	uint64_t veneer;	    /* that of the one which all far branches lead to */
	struct copied_table alternatives, jump_labels;
};

/* The kernel makes these executable and fills them, whatever the file says. */
static bool holds_veneers(const char *name)
{
	return strcmp(name, PLT) == 0 || strcmp(name, FTRACE_PLT) == 0;
}

static bool get_code_section(const struct linker *linker, size_t index, GElf_Shdr *header,
			     const char **name)
{
	Elf *elf = linker->object->elf;

	if (!gelf_getshdr(elf_getscn(elf, index), header))
		return false;
	*name = elf_strptr(elf, linker->section_names, header->sh_name);
	if (!*name || strncmp(*name, ".init", 5) == 0)
		return false;
	return holds_veneers(*name) ||
	       (header->sh_flags & SHF_EXECINSTR && header->sh_flags & SHF_ALLOC);
}

static void place_by_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct linker *linker = context;
	uint64_t address;

	if (symbol->st_shndx >= linker->section_count || linker->addresses[symbol->st_shndx] ||
	    GELF_ST_TYPE(symbol->st_info) != STT_FUNC)
		return;
	address = symbols_find(&linker->own, name);
	if (address)
		linker->addresses[symbol->st_shndx] = address - symbol->st_value;
}

/* Calls `visit` with each relocation and the index of the section that it changes. */
static void each_relocation(struct linker *linker,
			    void (*visit)(struct linker *linker, size_t section,
					  const GElf_Rela *entry))
{
	GElf_Shdr header;
	GElf_Rela entry;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(linker->object->elf, section)) &&
				      gelf_getshdr(section, &header);) {
		bool applies = header.sh_type == SHT_RELA && header.sh_info < linker->section_count;
		Elf_Data *list = applies ? image_section_data(linker->object, section) : NULL;

		for (int i = 0; list && gelf_getrela(list, i, &entry); i++)
			visit(linker, header.sh_info, &entry);
	}
}

/* A section gets a veneer for each symbol outside it that it calls, and one for each it jumps to.
 */
static void count_veneer(struct linker *linker, size_t section, const GElf_Rela *entry)
{
	uint64_t type = GELF_R_TYPE(entry->r_info);
	uint64_t key = (uint64_t)section << 33 | GELF_R_SYM(entry->r_info) << 1 |
		       (type == R_AARCH64_CALL26);
	const char *name;
	GElf_Shdr header;
	GElf_Sym symbol;

	if ((type != R_AARCH64_CALL26 && type != R_AARCH64_JUMP26) ||
	    !get_code_section(linker, section, &header, &name) ||
	    !gelf_getsym(linker->symbols, (int)GELF_R_SYM(entry->r_info), &symbol) ||
	    symbol.st_shndx == section)
		return;
	if (entry->r_addend)
		linker->unshared_veneers++;
	else
		table_put(&linker->shared_veneers, key, linker);
}

/* As Linux sizes them where it has no workaround for Cortex-A53 erratum 843419 to make room for. */
static void size_veneers(const struct linker *linker, const char *name, const char *release,
			 GElf_Shdr *header)
{
	bool is_plt = strcmp(name, PLT) == 0;
	size_t ftrace_veneers = release[0] && strverscmp(release, "6.2") < 0 ? 2 : 1;
	size_t plt_veneers = linker->shared_veneers.count + linker->unshared_veneers + 1;

	header->sh_size = VENEER_SIZE * (is_plt ? plt_veneers : ftrace_veneers);
	header->sh_addralign = is_plt ? PLT_ALIGNMENT : 4;
}

static uint64_t room_of(const struct linker *linker)
{
	return min64(linker->end - linker->start, LIMIT_MODULE_BYTES);
}

static void note_veneers(struct linker *linker, uint64_t address, uint64_t size)
{
	for (uint64_t at = address - linker->start; address && size >= 4 && at < room_of(linker);
	     size -= 4, at += 4)
		*vec_add(&linker->veneer_words) = at;
}

/* The kernel puts code sections in file order. In a module from lld, the veneers come first. */
static void place_in_order(struct linker *linker, struct module_load *load)
{
	uint64_t next = linker->start;
	bool is_estimate = false;
	const char *name;
	GElf_Shdr header;

	for (size_t i = 1; i < linker->section_count; i++) {
		uint64_t *address = &linker->addresses[i];

		if (!get_code_section(linker, i, &header, &name))
			continue;
		if (holds_veneers(name))
			size_veneers(linker, name, load->release, &header);
		if (*address)
			is_estimate = false;
		else if (next && (!is_estimate || load->may_estimate))
			*address = round_up(next, max64(header.sh_addralign, 1));
		next = *address ? *address + header.sh_size : 0;
		if (holds_veneers(name)) {
			note_veneers(linker, *address, header.sh_size);
			is_estimate = true;
			*address = 0;
		}
		load->has_estimated |= is_estimate && *address && header.sh_size;
	}
}

static void copy_section(struct linker *linker, size_t index)
{
	uint64_t room = room_of(linker);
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
		memcpy(linker->text.bytes + offset, image_read(object, header.sh_offset, size),
		       size);
}

static uint64_t symbol_address(const struct linker *linker, size_t index)
{
	const char *name;
	GElf_Sym symbol;

	if (!gelf_getsym(linker->symbols, (int)index, &symbol))
		return 0;
	if (symbol.st_shndx == SHN_UNDEF) {
		name = elf_strptr(linker->object->elf, linker->names, symbol.st_name);
		return name && linker->kernel ? symbols_find(linker->kernel, name) : 0;
	}
	if (symbol.st_shndx >= linker->section_count || !linker->addresses[symbol.st_shndx])
		return 0;
	return linker->addresses[symbol.st_shndx] + symbol.st_value;
}

/* Which veneer a branch goes through is the kernel's choice, so one word stands for them all. */
static void add_veneer(struct linker *linker)
{
	/* perf's copy of a kcore may end before the last module's real ones. */
	uint64_t end = linker->veneer_words.count ? *vec_last(&linker->veneer_words) + 4 : 0;

	linker->veneer = round_up(max64(linker->text.size, end), 4);
	if (linker->veneer + 8 > room_of(linker))
		linker->veneer = round_up(linker->text.size, 4);
	if (linker->veneer + 8 > room_of(linker))
		return;
	put_zeros(&linker->text, linker->veneer + 4 - linker->text.size);
	*vec_add(&linker->veneer_words) = linker->veneer;
}

static bool is_branch_relocation(unsigned type)
{
	return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26 || type == R_AARCH64_CONDBR19 ||
	       type == R_AARCH64_TSTBR14;
}

/* Only branch targets matter to us. An unknown one is put just past the code, and so in a gap. */
static void relocate(struct linker *linker, uint64_t place, unsigned type, uint64_t target)
{
	uint64_t offset = place - linker->start;
	uint32_t opcode, branch;

	if (!is_branch_relocation(type) || linker->text.size < 4 || offset > linker->text.size - 4)
		return;
	opcode = a64_opcode_at(linker->text.bytes + offset);
	branch = a64_retarget(opcode,
			      target ? target - place : round_up(linker->text.size, 4) - offset);
	if (branch == A64_UDF)
		branch = a64_retarget(opcode, linker->veneer - offset);
	store32(linker->text.bytes + offset, branch, false);
}

static void copy_table(const struct linker *linker, const char *name, struct copied_table *table)
{
	GElf_Shdr header;
	const uint8_t *bytes = image_section(linker->object, name, &header, &table->section);

	table->bytes.big_endian = linker->object->big_endian;
	if (bytes && header.sh_size)
		put_bytes(&table->bytes, bytes, header.sh_size);
}

static void relocate_table(const struct linker *linker, struct copied_table *table, size_t section,
			   const GElf_Rela *entry, uint64_t target)
{
	if (section == table->section && GELF_R_TYPE(entry->r_info) == R_AARCH64_PREL32 &&
	    table->bytes.size >= 4 && entry->r_offset <= table->bytes.size - 4)
		store32(table->bytes.bytes + entry->r_offset,
			(uint32_t)(target - linker->start - entry->r_offset),
			table->bytes.big_endian);
}

static void apply_relocation(struct linker *linker, size_t section, const GElf_Rela *entry)
{
	uint64_t symbol, target;

	if (!linker->addresses[section] && section != linker->alternatives.section &&
	    section != linker->jump_labels.section)
		return;
	symbol = symbol_address(linker, GELF_R_SYM(entry->r_info));
	target = symbol ? symbol + (uint64_t)entry->r_addend : 0;
	if (linker->addresses[section])
		relocate(linker, linker->addresses[section] + entry->r_offset,
			 (unsigned)GELF_R_TYPE(entry->r_info), target);
	relocate_table(linker, &linker->alternatives, section, entry, target);
	relocate_table(linker, &linker->jump_labels, section, entry, target);
}

static void link_sections(struct linker *linker, struct module_load *load)
{
	image_each_symbol(linker->object, place_by_symbol, linker);
	each_relocation(linker, count_veneer);
	place_in_order(linker, load);
	for (size_t i = 0; i < linker->section_count; i++)
		copy_section(linker, i);
	add_veneer(linker);
	copy_table(linker, ALTERNATIVES_SECTION, &linker->alternatives);
	copy_table(linker, JUMP_LABELS_SECTION, &linker->jump_labels);
	each_relocation(linker, apply_relocation);
}

static void add_veneer_patches(const struct linker *linker, struct image *linked)
{
	for (size_t i = 0; i < linker->veneer_words.count; i++) {
		uint64_t at = linker->veneer_words.items[i];

		if (at + 4 <= linked->size && a64_opcode_at(linked->bytes + at) == A64_UDF)
			*vec_add(&linked->patches.list) = (struct patch){ .at = linked->bytes + at,
									  .opcode = A64_BR_X16,
									  .form = PATCH_VENEER };
	}
}

struct image *module_link(struct image *object, struct module_load *load)
{
	struct linker linker = { .object = object,
				 .kernel = load->is_in_kcore ? NULL : load->kernel,
				 .own = symbols_within(load->kernel, load->start, load->end),
				 .start = load->start,
				 .end = load->end };
	struct image *linked = xzalloc(sizeof(*linked));

	if (elf_getshdrnum(object->elf, &linker.section_count) ||
	    !image_section_names(object, &linker.section_names))
		linker.section_count = 0;
	linker.addresses = xzalloc(linker.section_count * sizeof(*linker.addresses));
	linker.symbols = image_symbol_table(object, &linker.names);
	buffer_room(&linker.text, 1); /* so that even an empty image has an address */
	link_sections(&linker, load);

	*linked = (struct image){ .users = 1,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .bytes = linker.text.bytes,
				  .size = linker.text.size,
				  .object = object,
				  .section_addresses = linker.addresses,
				  .build_id = object->build_id };
	*vec_add(&linked->segments) = (struct segment){ load->start, linked->size, 0, true, NULL };
	linked->layout.patch_nops =
		linker.kernel ? symbols_find(linker.kernel, PATCH_NOPS_SYMBOL) : 0;
	add_veneer_patches(&linker, linked);
	patch_sites_find(
		linked,
		(struct patch_table){ buffer_cursor(&linker.alternatives.bytes), load->start },
		(struct patch_table){ buffer_cursor(&linker.jump_labels.bytes), load->start });
	symbols_free(&linker.own);
	vec_free(&linker.veneer_words);
	table_free(&linker.shared_veneers, NULL);
	buffer_free(&linker.alternatives.bytes);
	buffer_free(&linker.jump_labels.bytes);
	return linked;
}
