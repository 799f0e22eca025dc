#include "tests/rig/elf_facts.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>

static struct rig_span part_of(struct rig_span file, uint64_t offset, uint64_t size)
{
	span_take(&file, offset);
	return span_take(&file, size);
}

static const char *in_hexadecimal(const uint8_t *bytes, size_t size)
{
	struct blob text = { 0 };

	for (size_t i = 0; i < size; i++)
		blob_printf(&text, "%02x", bytes[i]);
	return blob_to_text(&text);
}

static void find_build_id(struct elf_facts *facts, struct rig_span notes)
{
	while (notes.size) {
		Elf64_Nhdr note;

		memcpy(&note, span_take(&notes, sizeof(note)).data, sizeof(note));
		span_take(&notes, (note.n_namesz + 3) & ~3U);

		const uint8_t *content = span_take(&notes, (note.n_descsz + 3) & ~3U).data;

		if (note.n_type == NT_GNU_BUILD_ID)
			facts->build_id = in_hexadecimal(content, note.n_descsz);
	}
}

static void learn_from(struct elf_facts *facts, struct rig_span file, const Elf64_Phdr *segment)
{
	struct rig_span content = part_of(file, segment->p_offset, segment->p_filesz);

	if (segment->p_type == PT_NOTE) {
		find_build_id(facts, content);
	} else if (segment->p_type == PT_INTERP) {
		facts->interpreter =
			rig_format("%.*s", (int)content.size, (const char *)content.data);
	} else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && !facts->code_size) {
		facts->code_address = segment->p_vaddr;
		facts->code_offset = segment->p_offset;
		facts->code_size = segment->p_filesz;
	}
}

struct elf_facts elf_facts_of(const char *path)
{
	struct rig_span file = rig_map_file(path);
	const Elf64_Ehdr *header = (const void *)part_of(file, 0, sizeof(*header)).data;
	struct elf_facts facts = { .entry = header->e_entry, .build_id = "" };

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64)
		rig_fail("%s is not a 64-bit ELF file", path);

	const Elf64_Phdr *segments =
		(const void *)part_of(file, header->e_phoff, header->e_phnum * sizeof(*segments))
			.data;

	for (unsigned i = 0; i < header->e_phnum; i++)
		learn_from(&facts, file, &segments[i]);
	munmap((void *)file.data, file.size);
	return facts;
}
