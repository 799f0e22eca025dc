#include "inject/code/completeness.h"

static bool ends_before(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset > image->size || size > image->size - offset;
}

/* A debug file may keep the program's segments, which then describe nothing in it. */
static bool has_cut_tables(const struct image *image)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!gelf_getehdr(image->elf, &header) ||
	    ends_before(image, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
		return true;
	for (int i = 0; !image->lacks_code && gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_filesz &&
		    ends_before(image, segment.p_offset, segment.p_filesz))
			return true;
	}
	return false;
}

static enum completeness examine_sections(const struct image *image)
{
	bool has_symbols = false, has_debug_info = false;
	size_t names = 0;
	GElf_Shdr header;

	image_section_names(image, &names);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(image->elf, names, header.sh_name);

		if (header.sh_type == SHT_NOBITS)
			continue;
		if (ends_before(image, header.sh_offset, header.sh_size))
			return IS_CUT;
		has_symbols |= header.sh_type == SHT_SYMTAB;
		has_debug_info |= name && strcmp(name, ".debug_info") == 0;
	}
	return has_debug_info ? HAS_DEBUG_INFO : has_symbols ? HAS_SYMBOLS : IS_STRIPPED;
}

enum completeness completeness_of(struct image *image)
{
	enum completeness result = IS_STRIPPED;

	pthread_mutex_lock(&image->lock);
	if (image->elf)
		result = has_cut_tables(image) ? IS_CUT : examine_sections(image);
	pthread_mutex_unlock(&image->lock);
	return result;
}
