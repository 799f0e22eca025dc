#include "inject/code/dwarf_file.h"

#include <dwarf.h>

#include "inject/code/debug_file.h"
#include "inject/code/dwfl_session.h"

enum {
	FIRST_ENTRY_SIZE = 1024, /* of a unit, with its header */
	MAX_EXPANSION = 64,	 /* DWARF packs to a third or a tenth */
};

struct section {
	uint64_t offset, size; /* both 0 unless it is read in parts */
};

struct dwarf_file {
	struct image *image;  /* a copy of its own once it is open, as libelf changes the bytes */
	struct image *module; /* as it was linked, or NULL */
	struct dwarf_file *shared; /* where dwz has moved what several files have in common */
	char *name;

	Dwarf *dwarf;
	struct dwfl_session relocator; /* of a module; it owns `dwarf` */
	struct section units, lines;
	struct table read_units;
};

/* Takes over the image, which may be NULL. */
static struct dwarf_file *new_file(struct image *image, const char *name)
{
	struct dwarf_file *file;

	if (!image)
		return NULL;
	file = xzalloc(sizeof(*file));
	file->image = image;
	file->name = xstrdup(image->path ? image->path : name);
	return file;
}

struct dwarf_file *dwarf_file_find(struct search *search, const struct code_file *code)
{
	struct image *elf = image_elf(code->image);
	struct dwarf_file *file;

	if (!elf->elf || (elf->relocatable && elf == code->image))
		return NULL;
	file = new_file(debug_file_find_dwarf(search, code), code->path);
	if (!file)
		return NULL;
	file->module = elf->relocatable ? image_hold(code->image) : NULL;
	file->shared = new_file(debug_file_find_shared(search, file->image), code->path);
	return file;
}

struct dwarf_file *dwarf_file_of(struct image *image)
{
	return new_file(image_hold(image), "");
}

void dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	if (file->relocator.dwfl)
		dwfl_end(file->relocator.dwfl);
	else
		dwarf_end(file->dwarf);
	dwarf_file_free(file->shared);
	table_free(&file->read_units, NULL);
	image_free(file->image);
	image_free(file->module);
	free(file->name);
	free(file);
}

/* A paged file is opened again, so that no more of it is read than is needed. */
static struct image *copy_of(const struct image *image)
{
	struct image *copy = image->file ? image_open(image->path, IMAGE_PLAIN)
					 : image_from_copy(image->bytes, image->size);

	if (copy && copy->elf && build_id_equal(&copy->build_id, &image->build_id))
		return copy;
	image_free(copy);
	return NULL;
}

/* The older kind of compressed section starts with "ZLIB" and its size. */
static uint64_t unpacked_size(const struct image *image, Elf_Scn *section, const GElf_Shdr *header,
			      const char *name)
{
	Elf_Data *data = image_section_data(image, section);
	GElf_Chdr packed;

	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &packed) ? packed.ch_size : 0;
	return starts_with(name, ".zdebug") && data && data->d_buf && data->d_size >= 12
		       ? load64((const uint8_t *)data->d_buf + 4, true)
		       : 0;
}

/* These say where variables and registers are, and can be a third of the file. */
static bool is_unused(const char *name)
{
	return strstr(name, "debug_loc") || strstr(name, "debug_frame") ||
	       strstr(name, "debug_mac") || strstr(name, "debug_pub") ||
	       strstr(name, "debug_types");
}

static void hide(Elf_Scn *section, GElf_Shdr *header)
{
	header->sh_type = SHT_NOBITS;
	gelf_update_shdr(section, header);
}

/* Reads or hides each section of DWARF. False if they would unpack to too much. */
static bool read_sections(struct dwarf_file *file, size_t names)
{
	const struct image *image = file->image;
	uint64_t unpacked = 0, limit = MAX_EXPANSION * (uint64_t)image->size;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(image->elf, names, header.sh_name);
		struct section part = { header.sh_offset, header.sh_size };
		bool can_wait = !file->module && !(header.sh_flags & SHF_COMPRESSED) &&
				part.offset <= image->size &&
				part.size <= image->size - part.offset;

		if (!name || header.sh_type != SHT_PROGBITS || !strstr(name, "debug"))
			continue;
		/* Unless it is given the shared file, libdw opens whatever the link names. */
		if (is_unused(name) ? !file->module : starts_with(name, ".gnu_"))
			hide(section, &header);
		else if (can_wait && strcmp(name, ".debug_info") == 0 && !file->units.size)
			file->units = part;
		else if (can_wait && strcmp(name, ".debug_line") == 0 && !file->lines.size)
			file->lines = part;
		else
			unpacked += min64(unpacked_size(image, section, &header, name), limit + 1);
	}
	return unpacked <= limit;
}

/* Only the pages that hold it: the next unit that is wanted may be far away. */
static const uint8_t *read_part(const struct dwarf_file *file, struct section section,
				uint64_t offset, uint64_t size)
{
	const struct image *image = file->image;
	const uint8_t *bytes = image->bytes + section.offset + offset;

	size = min64(size, section.size - offset);
	if (image->file && paged_file_read(image->file, bytes, size))
		note("%s could not be read, or has changed, so some lines are missing", file->name);
	return bytes;
}

/* Reads the start of the unit or line program at that offset, and returns its whole size. */
static uint64_t read_start(const struct dwarf_file *file, struct section section, uint64_t offset)
{
	struct cursor start = cursor_over(read_part(file, section, offset, FIRST_ENTRY_SIZE),
					  section.size - offset, file->image->big_endian);
	uint64_t length = take32(&start);

	if (length == UINT32_MAX)
		length = take64(&start);
	return section.size - offset - start.left + min64(length, start.left) + start.overrun;
}

static void read_whole(const struct dwarf_file *file, struct section section, uint64_t offset)
{
	if (offset < section.size)
		read_part(file, section, offset, read_start(file, section, offset));
}

/* A module is an object file, so its DWARF has yet to be relocated. */
static Dwarf *open_module(struct dwarf_file *file)
{
	Dwarf_Addr bias;

	image_read(file->image, 0, file->image->size);
	file->relocator = (struct dwfl_session){ .image = file->image, .linked = file->module };
	return dwfl_module_getdwarf(dwfl_session_begin(&file->relocator), &bias);
}

static Dwarf *refuse(const struct dwarf_file *file, const char *cause)
{
	note("the debug information in %s is not used: %s", file->name, cause);
	return NULL;
}

Dwarf *dwarf_file_open(struct dwarf_file *file)
{
	struct image *copy = copy_of(file->image);
	size_t names;

	if (!copy)
		return refuse(file, "it cannot be read, or has changed");
	image_free(file->image);
	file->image = copy;
	if (!image_section_names(copy, &names) || !read_sections(file, names))
		return refuse(file,
			      "it is damaged, or unpacks to more than 64 times the file's size");
	for (uint64_t offset = 0; offset < file->units.size;)
		offset += read_start(file, file->units, offset);
	file->dwarf =
		file->module ? open_module(file) : dwarf_begin_elf(copy->elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return refuse(file, file->module ? dwfl_errmsg(-1) : dwarf_errmsg(-1));
	if (file->shared && dwarf_file_open(file->shared))
		dwarf_setalt(file->dwarf, file->shared->dwarf);
	return file->dwarf;
}

void dwarf_file_need_unit(struct dwarf_file *file, Dwarf_Die *entry)
{
	Dwarf *owner = dwarf_cu_getdwarf(entry->cu);

	if (file->shared && owner == file->shared->dwarf)
		file = file->shared;
	if (owner != file->dwarf || table_get(&file->read_units, (uintptr_t)entry->cu))
		return;
	table_put(&file->read_units, (uintptr_t)entry->cu, file);
	read_whole(file, file->units, dwarf_dieoffset(entry) - dwarf_cuoffset(entry));
}

void dwarf_file_need_lines(struct dwarf_file *file, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) == 0)
		read_whole(file, file->lines, offset);
}
