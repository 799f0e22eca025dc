#include "tests/rig/write/tiny_elf.h"

#include <elf.h>
#include <string.h>

enum {
	PAGE = 0x1000
};
enum {
	TEXT = 1,
	NOTE,
	SYMBOL_TABLE,
	STRINGS,
	SECTION_COUNT
};

struct layout {
	struct blob file;
	struct blob strings; /* of sections and symbols alike */
	Elf64_Shdr sections[SECTION_COUNT];
};

static uint32_t add_string(struct layout *layout, const char *string)
{
	uint32_t offset = layout->strings.size;

	blob_string(&layout->strings, string, 1);
	return offset;
}

static Elf64_Shdr *begin_section(struct layout *layout, int index, const char *name, uint32_t type)
{
	layout->sections[index] = (Elf64_Shdr){
		.sh_name = add_string(layout, name),
		.sh_type = type,
		.sh_offset = layout->file.size,
		.sh_addralign = type == SHT_STRTAB ? 1 : 4,
	};
	return &layout->sections[index];
}

static void end_section(struct layout *layout, Elf64_Shdr *section)
{
	section->sh_size = layout->file.size - section->sh_offset;
	blob_align(&layout->file, 8);
}

static void put_code(struct layout *layout, const struct tiny_elf *elf)
{
	Elf64_Shdr *section = begin_section(layout, TEXT, ".text", SHT_PROGBITS);

	section->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	section->sh_addr = elf->address;
	blob_put(&layout->file, elf->code, elf->code_count * sizeof(*elf->code));
	end_section(layout, section);
}

static void put_note(struct layout *layout, const char *build_id)
{
	Elf64_Shdr *section =
		begin_section(layout, NOTE, build_id ? ".note.gnu.build-id" : ".note", SHT_NOTE);

	if (build_id) {
		blob_u32(&layout->file, sizeof(ELF_NOTE_GNU));
		blob_u32(&layout->file, strlen(build_id) / 2);
		blob_u32(&layout->file, NT_GNU_BUILD_ID);
		blob_string(&layout->file, ELF_NOTE_GNU, 4);
		blob_hex(&layout->file, build_id);
		blob_align(&layout->file, 4);
	}
	end_section(layout, section);
}

static void put_symbols(struct layout *layout, const struct tiny_elf *elf)
{
	static const struct tiny_symbol only_main = { .name = "main" };
	const struct tiny_symbol *symbols = elf->symbol_count ? elf->symbols : &only_main;
	size_t count = elf->symbol_count ? elf->symbol_count : 1;
	Elf64_Shdr *section = begin_section(layout, SYMBOL_TABLE, ".symtab", SHT_SYMTAB);

	section->sh_link = STRINGS;
	section->sh_info = 1;
	section->sh_entsize = sizeof(Elf64_Sym);
	blob_zeros(&layout->file, sizeof(Elf64_Sym));
	for (size_t i = 0; i < count; i++) {
		uint64_t end =
			i + 1 < count ? symbols[i + 1].offset : layout->sections[TEXT].sh_size;
		Elf64_Sym symbol = {
			.st_name = add_string(layout, symbols[i].name),
			.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			.st_shndx = TEXT,
			.st_value = elf->address + symbols[i].offset,
			.st_size = symbols[i].size ? symbols[i].size : end - symbols[i].offset,
		};

		blob_put(&layout->file, &symbol, sizeof(symbol));
	}
	end_section(layout, section);
}

static void put_strings(struct layout *layout)
{
	Elf64_Shdr *section = begin_section(layout, STRINGS, ".strtab", SHT_STRTAB);

	blob_put(&layout->file, layout->strings.data, layout->strings.size);
	end_section(layout, section);
}

static Elf64_Phdr segment_of(const Elf64_Shdr *section, uint32_t type)
{
	return (Elf64_Phdr){
		.p_type = type,
		.p_flags = type == PT_LOAD ? PF_R | PF_X : PF_R,
		.p_offset = section->sh_offset,
		.p_vaddr = section->sh_addr,
		.p_paddr = section->sh_addr,
		.p_filesz = section->sh_size,
		.p_memsz = section->sh_size,
		.p_align = type == PT_LOAD ? PAGE : 4,
	};
}

static void put_headers(struct layout *layout, const struct tiny_elf *elf)
{
	Elf64_Phdr segments[] = {
		segment_of(&layout->sections[TEXT], PT_LOAD),
		segment_of(&layout->sections[NOTE], PT_NOTE),
	};
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = elf->type ? elf->type : ET_EXEC,
		.e_machine = elf->machine ? elf->machine : EM_AARCH64,
		.e_version = EV_CURRENT,
		.e_entry = elf->lacks_entry ? 0 : elf->address,
		.e_phoff = sizeof(header),
		.e_shoff = layout->file.size,
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = elf->build_id ? 2 : 1,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = STRINGS,
	};

	blob_put(&layout->file, layout->sections, sizeof(layout->sections));
	memcpy(layout->file.data, &header, sizeof(header));
	memcpy(layout->file.data + sizeof(header), segments, sizeof(segments));
}

uint64_t tiny_elf_write(const char *path, const struct tiny_elf *elf)
{
	uint64_t code_offset = PAGE + elf->address % PAGE;
	struct layout layout = { 0 };

	add_string(&layout, "");
	blob_zeros(&layout.file, code_offset);
	put_code(&layout, elf);
	put_note(&layout, elf->build_id);
	put_symbols(&layout, elf);
	put_strings(&layout);
	put_headers(&layout, elf);
	rig_write_file(path, layout.file.data, layout.file.size);
	blob_free(&layout.file);
	blob_free(&layout.strings);
	return code_offset;
}
