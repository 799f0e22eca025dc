#include "inject/code/image.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "format/decompressor.h"
#include "format/limits.h"
#include "inject/code/function_list.h"

enum {
	SMALL_FILE_SIZE = 4 * FILE_PAGE_SIZE /* is read at once */
};

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->size && size <= image->size - offset;
}

/* For a file that is only being opened, and so may fail. It reads what the image holds of that. */
static int read_part(const struct image *image, uint64_t offset, uint64_t size)
{
	if (!image->file || offset >= image->size)
		return 0;
	return paged_file_read(image->file, image->bytes + offset,
			       min64(size, image->size - offset));
}

static int read_notes(struct image *image, uint64_t offset, uint64_t size)
{
	struct cursor notes;

	if (image->build_id.size || !holds(image, offset, size))
		return 0;
	if (read_part(image, offset, size))
		return -1;
	notes = cursor_over(image->bytes + offset, size, image->big_endian);
	while (notes.left) {
		uint32_t name_size = take32(&notes), id_size = take32(&notes),
			 type = take32(&notes);
		const uint8_t *name = take_bytes(&notes, round_up(name_size, 4));
		const uint8_t *id = take_bytes(&notes, id_size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0)
			image->build_id = build_id_from(id, id_size);
		take_bytes(&notes, round_up(id_size, 4) - id_size);
	}
	return 0;
}

static int read_sections(struct image *image)
{
	bool has_code = false, has_placeholder = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type == SHT_NOTE &&
		    read_notes(image, header.sh_offset, header.sh_size))
			return -1;
		if (header.sh_flags & SHF_EXECINSTR && header.sh_size)
			*(header.sh_type == SHT_NOBITS ? &has_placeholder : &has_code) = true;
	}
	image->lacks_code = has_placeholder && !has_code;
	return 0;
}

static int read_segments(struct image *image)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_NOTE && read_notes(image, header.p_offset, header.p_filesz))
			return -1;
		if (header.p_type == PT_LOAD && header.p_offset < image->size)
			*vec_add(&image->segments) =
				(struct segment){ header.p_vaddr,
						  min64(header.p_filesz,
							image->size - header.p_offset),
						  header.p_offset, header.p_flags & PF_X, NULL };
	}
	return 0;
}

/* Leaves `elf` NULL if libelf refuses the file. */
static bool begin_elf(struct image *image, GElf_Ehdr *header)
{
	elf_end(image->elf);
	image->elf = elf_memory((char *)image->bytes, image->size);
	if (image->elf && gelf_getehdr(image->elf, header))
		return true;
	elf_end(image->elf);
	image->elf = NULL;
	return false;
}

/* A number that is too large for the ELF header is in the first section header. */
static int read_header_tables(const struct image *image, const GElf_Ehdr *header)
{
	uint64_t sections = header->e_shnum ? header->e_shnum * sizeof(GElf_Shdr) : UINT64_MAX;
	uint64_t segments =
		header->e_phnum == PN_XNUM ? UINT64_MAX : header->e_phnum * sizeof(GElf_Phdr);

	if ((header->e_shoff || header->e_shnum) && read_part(image, header->e_shoff, sections))
		return -1;
	return read_part(image, header->e_phoff, segments);
}

/* libelf and libdw unpack tables of symbols and strings unasked, to whatever size they claim. */
static bool has_huge_tables(const struct image *image)
{
	uint64_t total = 0;
	GElf_Shdr header;
	GElf_Chdr packed;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_flags & SHF_COMPRESSED && header.sh_type != SHT_PROGBITS &&
		    image_section_data(image, section) && gelf_getchdr(section, &packed))
			total += min64(packed.ch_size, LIMIT_MODULE_BYTES);
	}
	return total >= LIMIT_MODULE_BYTES;
}

/* Fails only if the file cannot be read. */
static int examine(struct image *image)
{
	GElf_Ehdr header;

	if (read_part(image, 0, sizeof(header)))
		return -1;
	if (image->size < EI_NIDENT || memcmp(image->bytes, ELFMAG, SELFMAG) != 0 ||
	    elf_version(EV_CURRENT) == EV_NONE || !begin_elf(image, &header))
		return 0;
	if (read_header_tables(image, &header))
		return -1;
	/* libelf looks at the section headers as it begins, and they were not there yet. */
	if (image->file && !begin_elf(image, &header))
		return 0;
	if (has_huge_tables(image)) {
		elf_end(image->elf);
		image->elf = NULL;
		return 0;
	}
	image->machine = header.e_machine;
	image->entry = header.e_entry;
	image->relocatable = header.e_type == ET_REL;
	image->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	return read_sections(image) || read_segments(image) ? -1 : 0;
}

static struct image *new_image(uint8_t *bytes, size_t size, struct paged_file *file)
{
	struct image *image = xzalloc(sizeof(*image));

	*image = (struct image){ .users = 1,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .bytes = bytes,
				 .size = size,
				 .file = file };
	return image;
}

struct image *image_from_buffer(struct buffer buffer)
{
	struct image *image = new_image(buffer.bytes, buffer.size, NULL);

	examine(image);
	return image;
}

struct image *image_from_copy(const uint8_t *bytes, size_t size)
{
	return image_from_buffer(
		(struct buffer){ .bytes = memcpy(xzalloc(size), bytes, size), .size = size });
}

/* Frees the image, which may be NULL, and keeps errno. */
static struct image *discard(struct image *image)
{
	int cause = errno;

	image_free(image);
	errno = cause;
	return NULL;
}

static struct image *read_whole(int fd, size_t size)
{
	struct image *image = new_image(malloc(size), size, NULL);

	return !image->bytes || pread_all(fd, image->bytes, size, 0) ? discard(image) : image;
}

static struct image *open_bytes(const char *path, enum image_form form)
{
	int fd = open_regular(path), cause = ENODATA;
	struct image *image = NULL;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status)) {
		cause = errno;
	} else if (status.st_size > SMALL_FILE_SIZE && form != IMAGE_MAY_GROW) {
		struct paged_file *file = paged_file_new(fd, path, &status);

		return file ? new_image(file->bytes, file->size, file) : NULL;
	} else if (status.st_size > 0) {
		image = read_whole(fd, (size_t)status.st_size);
		cause = errno;
	}
	close(fd);
	errno = cause;
	return image;
}

/* Gives 1 if the image was packed, 0 if not, or -1. */
static int unpack(const struct image *image, struct buffer *plain)
{
	if (read_part(image, 0, FILE_PAGE_SIZE))
		return -1;
	if (compression_of(image->bytes, image->size) == COMPRESSION_NONE)
		return 0;
	return read_part(image, 0, image->size) ? -1 : decompress(image->bytes, image->size, plain);
}

struct image *image_open(const char *path, enum image_form form)
{
	struct image *image = open_bytes(path, form);
	struct buffer plain = { 0 };
	int was_packed = image && form == IMAGE_MAY_BE_PACKED ? unpack(image, &plain) : 0;

	if (was_packed > 0) {
		image_free(image);
		image = image_from_buffer(plain);
	} else if (!image || was_packed < 0 || examine(image)) {
		return discard(image);
	}
	image->path = xstrdup(path);
	return image;
}

void image_free(struct image *image)
{
	if (!image || --image->users)
		return;
	elf_end(image->elf);
	if (image->file)
		paged_file_free(image->file);
	else
		free(image->bytes);
	free(image->path);
	image_free(image->object);
	free(image->section_addresses);
	vec_free(&image->segments);
	vec_free(&image->patches.list);
	vec_free(&image->jump_labels);
	vec_free(&image->landing_pads);
	table_free(&image->first_landing_pads, NULL);
	table_free(&image->functions, functions_free);
	free(image);
}

static void read_section(const struct image *image, Elf_Scn *section)
{
	GElf_Shdr header;

	if (gelf_getshdr(section, &header) && holds(image, header.sh_offset, header.sh_size))
		image_read(image, header.sh_offset, header.sh_size);
}

Elf_Data *image_section_data(const struct image *image, Elf_Scn *section)
{
	read_section(image, section);
	return elf_getdata(section, NULL);
}

bool image_section_names(const struct image *image, size_t *names)
{
	if (elf_getshdrstrndx(image->elf, names))
		return false;
	read_section(image, elf_getscn(image->elf, *names));
	return true;
}

const uint8_t *image_locate(const struct image *image, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];
		uint64_t offset = address - segment->address;

		if (offset < segment->size && size <= segment->size - offset)
			return image->bytes + segment->offset + offset;
	}
	return NULL;
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size)
{
	const uint8_t *bytes = image_locate(image, address, size);

	return bytes ? image_read(image, (uint64_t)(bytes - image->bytes), size) : NULL;
}

const uint8_t *image_section(const struct image *image, const char *name, GElf_Shdr *header,
			     size_t *index)
{
	size_t names;

	if (!image_section_names(image, &names))
		return NULL;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, header);) {
		const char *found = elf_strptr(image->elf, names, header->sh_name);

		*index = elf_ndxscn(section);
		if (found && strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS &&
		    holds(image, header->sh_offset, header->sh_size))
			return image_read(image, header->sh_offset, header->sh_size);
	}
	return NULL;
}

Elf_Data *image_named_data(const struct image *image, const char *name, GElf_Shdr *header)
{
	size_t index;

	return image_section(image, name, header, &index)
		       ? image_section_data(image, elf_getscn(image->elf, index))
		       : NULL;
}

static Elf_Data *find_table(const struct image *image, unsigned type, size_t *names)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		*names = header.sh_link;
		if (header.sh_type == type) {
			read_section(image, elf_getscn(image->elf, *names));
			return image_section_data(image, section);
		}
	}
	return NULL;
}

Elf_Data *image_symbol_table(const struct image *image, size_t *names)
{
	return find_table(image, SHT_SYMTAB, names);
}

static void each_symbol(const struct image *image, unsigned type, symbol_visitor *visit,
			void *context)
{
	size_t names;
	Elf_Data *table = find_table(image, type, &names);
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(image->elf, names, symbol.st_name);

		if (name && name[0] && symbol.st_shndx != SHN_UNDEF)
			visit(context, name, &symbol);
	}
}

void image_each_symbol(const struct image *image, symbol_visitor *visit, void *context)
{
	each_symbol(image, SHT_SYMTAB, visit, context);
}

void image_each_dynamic_symbol(const struct image *image, symbol_visitor *visit, void *context)
{
	each_symbol(image, SHT_DYNSYM, visit, context);
}

struct wanted_symbol {
	const char *name;
	uint64_t value;
	bool found;
};

static void match_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct wanted_symbol *wanted = context;

	if (!wanted->found && strcmp(name, wanted->name) == 0)
		*wanted = (struct wanted_symbol){ wanted->name, symbol->st_value, true };
}

bool image_find_symbol(const struct image *image, const char *name, uint64_t *value)
{
	struct wanted_symbol wanted = { .name = name };

	image_each_symbol(image, match_symbol, &wanted);
	*value = wanted.value;
	return wanted.found;
}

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

enum completeness image_completeness(struct image *image)
{
	enum completeness result = IS_STRIPPED;

	pthread_mutex_lock(&image->lock);
	if (image->elf)
		result = has_cut_tables(image) ? IS_CUT : examine_sections(image);
	pthread_mutex_unlock(&image->lock);
	return result;
}
