#include "inject/code/image.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "inject/code/decompress.h"

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->size && size <= image->size - offset;
}

static void read_notes(struct image *image, uint64_t offset, uint64_t size)
{
	struct cursor notes;

	if (image->build_id.size || !holds(image, offset, size))
		return;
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
}

static void read_sections(struct image *image)
{
	bool has_code = false, has_placeholder = false;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		if (header.sh_type == SHT_NOTE)
			read_notes(image, header.sh_offset, header.sh_size);
		if (header.sh_flags & SHF_EXECINSTR && header.sh_size)
			*(header.sh_type == SHT_NOBITS ? &has_placeholder : &has_code) = true;
	}
	image->lacks_code = has_placeholder && !has_code;
}

static void read_segments(struct image *image)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_NOTE)
			read_notes(image, header.p_offset, header.p_filesz);
		if (header.p_type == PT_LOAD && header.p_offset < image->size)
			*vec_add(&image->segments) =
				(struct segment){ header.p_vaddr,
						  min64(header.p_filesz,
							image->size - header.p_offset),
						  header.p_offset };
	}
}

static struct image *examine(uint8_t *bytes, size_t size, bool mapped)
{
	struct image *image = xzalloc(sizeof(*image));
	GElf_Ehdr header;

	*image = (struct image){ .bytes = bytes, .size = size, .mapped = mapped };
	if (size < EI_NIDENT || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
	    elf_version(EV_CURRENT) == EV_NONE)
		return image;
	image->elf = elf_memory((char *)bytes, size);
	if (!image->elf || !gelf_getehdr(image->elf, &header)) {
		elf_end(image->elf);
		image->elf = NULL;
		return image;
	}
	image->machine = header.e_machine;
	image->relocatable = header.e_type == ET_REL;
	image->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	read_sections(image);
	read_segments(image);
	return image;
}

struct image *image_from_buffer(struct buffer buffer)
{
	return examine(buffer.bytes, buffer.size, false);
}

struct image *image_from_copy(const uint8_t *bytes, size_t size)
{
	return examine(memcpy(xzalloc(size), bytes, size), size, false);
}

static void *map_file(const char *path, size_t *size)
{
	int fd = open_regular(path), cause = ENODATA;
	void *bytes = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) == 0 && status.st_size > 0) {
		*size = (size_t)status.st_size;
		/* libelf may write to the memory that it is given. */
		bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd,
			     0);
		cause = errno;
	}
	close(fd);
	errno = cause;
	return bytes == MAP_FAILED ? NULL : bytes;
}

struct image *image_open(const char *path, bool may_be_packed)
{
	struct buffer plain = { 0 };
	size_t size;
	uint8_t *bytes = map_file(path, &size);

	if (!bytes)
		return NULL;
	if (!may_be_packed || !decompress(bytes, size, &plain))
		return examine(bytes, size, true);
	munmap(bytes, size);
	return image_from_buffer(plain);
}

void image_free(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->mapped)
		munmap(image->bytes, image->size);
	else
		free(image->bytes);
	vec_free(&image->segments);
	vec_free(&image->patch_sites);
	free(image);
}

void image_drop_pages(const struct image *image)
{
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);

	/* Pages that a segment only shares may hold headers, to which libelf may have written. */
	for (size_t i = 0; image->mapped && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];
		uint64_t start = (segment->offset / page + 1) * page;
		uint64_t end = (segment->offset + segment->size) / page * page;

		if (start < end)
			madvise(image->bytes + start, end - start, MADV_DONTNEED);
	}
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];
		uint64_t offset = address - segment->address;

		if (offset < segment->size && size <= segment->size - offset)
			return image->bytes + segment->offset + offset;
	}
	return NULL;
}

const uint8_t *image_section(const struct image *image, const char *name, GElf_Shdr *header,
			     size_t *index)
{
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, header);) {
		const char *found = elf_strptr(image->elf, names, header->sh_name);

		*index = elf_ndxscn(section);
		if (found && strcmp(found, name) == 0 && header->sh_type != SHT_NOBITS &&
		    holds(image, header->sh_offset, header->sh_size))
			return image->bytes + header->sh_offset;
	}
	return NULL;
}

Elf_Data *image_symbol_table(const struct image *image, size_t *names)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		*names = header.sh_link;
		if (header.sh_type == SHT_SYMTAB)
			return elf_getdata(section, NULL);
	}
	return NULL;
}

void image_each_symbol(const struct image *image,
		       void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
		       void *context)
{
	size_t names;
	Elf_Data *table = image_symbol_table(image, &names);
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(image->elf, names, symbol.st_name);

		if (name && name[0] && symbol.st_shndx != SHN_UNDEF)
			visit(context, name, &symbol);
	}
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
