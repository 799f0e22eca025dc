/* A file of code in memory. */
#ifndef INJECT_CODE_IMAGE_H
#define INJECT_CODE_IMAGE_H

#include <gelf.h>

#include "base/alloc.h"
#include "base/paged_file.h"
#include "base/table.h"
#include "decode/patch.h"
#include "format/build_id.h"
#include "inject/code/kernel_layout.h"

struct segment {
	uint64_t address, size, offset;
	bool is_executable;
	const char *name; /* of a jitdump's function, or NULL */
};

/* An exception from a call that lies from `start` up to `end` leads to `address`. */
struct landing_pad {
	uint64_t address, start, end;
};

/* A static key makes the instruction at `place` a NOP, or a jump to `target`. */
struct jump_label {
	uint64_t place, target;
};

/* Several conversions may share one. After it is opened, only its lock's holder may use `elf`. */
struct image {
	atomic_uint users;
	bool is_cached; /* it outlives the conversion */
	pthread_mutex_t lock;

	uint8_t *bytes; /* read them through image_read() */
	size_t size;
	struct paged_file *file; /* that owns the bytes; NULL if all are in memory */
	char *path;		 /* that it was read from, or NULL */

	/* Of a linked module: its object file, and the address of each section, or 0. */
	struct image *object;
	uint64_t *section_addresses;

	Elf *elf; /* NULL for any other kind of file; then the rest is zero */
	unsigned machine;
	uint64_t entry;
	bool relocatable, big_endian;
	bool lacks_code; /* a separate debug file */
	struct build_id build_id;
	VEC(struct segment) segments; /* all within `bytes` */
	struct patches patches;	      /* see patch_sites.h */
	VEC(struct jump_label) jump_labels;
	struct kernel_layout layout; /* of a vmlinux */
	bool has_layout;
	VEC(struct landing_pad) landing_pads; /* see landing_pads.h */
	struct table first_landing_pads;      /* by address */
	atomic_bool has_landing_pads;
	struct table functions; /* the lists that have been read; guarded by the lock */
};

enum image_form {
	IMAGE_PLAIN,
	IMAGE_MAY_BE_PACKED, /* with gzip, xz or zstd */
	IMAGE_MAY_GROW,	     /* so it is read at once */
};

/* On failure, NULL and errno. */
struct image *image_open(const char *path, enum image_form form);

/* Takes ownership of the bytes. */
struct image *image_from_buffer(struct buffer buffer) NEVER_NULL;
struct image *image_from_copy(const uint8_t *bytes, size_t size) NEVER_NULL;

static inline struct image *image_hold(struct image *image)
{
	image->users++;
	return image;
}

/* The last user frees it. `image` may be NULL. */
void image_free(struct image *image);

/* The file that it came from, if it is a linked module; else itself. */
static inline struct image *image_elf(struct image *image)
{
	return image->object ? image->object : image;
}

/* The `size` bytes at that offset, which the image holds. */
static inline const uint8_t *image_read(const struct image *image, uint64_t offset, uint64_t size)
{
	paged_file_need(image->file, image->bytes + offset, size);
	return image->bytes + offset;
}

/* As elf_getdata(), which must not be called directly: it does not read from the file. */
Elf_Data *image_section_data(const struct image *image, Elf_Scn *section);

/* The `size` bytes at that address in a segment, or NULL. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size);

/* The same, without reading them. */
const uint8_t *image_locate(const struct image *image, uint64_t address, uint64_t size);

/* The contents of the first section of that name, and its index; or NULL. */
const uint8_t *image_section(const struct image *image, const char *name, GElf_Shdr *header,
			     size_t *index);

/* The same as libelf has it, for gelf_getrela() and the like. */
Elf_Data *image_named_data(const struct image *image, const char *name, GElf_Shdr *header);

/* The value of the first symbol of that name. */
bool image_find_symbol(const struct image *image, const char *name, uint64_t *value);

typedef void symbol_visitor(void *context, const char *name, const GElf_Sym *symbol);

/* Call `visit` with each defined symbol of .symtab, or of .dynsym. */
void image_each_symbol(const struct image *image, symbol_visitor *visit, void *context);
void image_each_dynamic_symbol(const struct image *image, symbol_visitor *visit, void *context);

/* Gives the section of the sections' names, ready for elf_strptr(). */
bool image_section_names(const struct image *image, size_t *names);

/* The symbol table, or NULL; `names` gets the section of its strings. */
Elf_Data *image_symbol_table(const struct image *image, size_t *names);

/* How much of a build one copy of it holds. */
enum completeness {
	IS_CUT, /* its headers describe more than there is, as after an interrupted copy */
	IS_STRIPPED,
	HAS_SYMBOLS,
	HAS_DEBUG_INFO
};

/* It takes the image's lock. */
enum completeness image_completeness(struct image *image);

#endif
