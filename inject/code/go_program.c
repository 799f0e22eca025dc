/* The layouts are those of runtime/symtab.go, from Go 1.18 on. */
#include "inject/code/go_program.h"

#include "inject/code/unwind_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define NOTE_SECTION ".note.go.buildid"

enum {
	WORDS_OFFSET = 8, /* in the table's header, after the magic and the size of a word */
	/* Those words. */
	WORD_FUNCTION_COUNT = 0,
	WORD_TEXT = 2,
	WORD_NAMES = 3,
	WORD_FUNCTIONS = 7,
	WORD_COUNT,
	MODULE_WORD_TEXT = 22, /* in the runtime's moduledata */
	ENTRY_SIZE = 8,

	/* Go's ID is four hashes with slashes between them. The last is that of the file's content.
	 */
	HASH_SIZE = BUILD_ID_MAX,
	NOTE_HEADER_SIZE = 16,
	NOTE_SIZE = NOTE_HEADER_SIZE + 4 * (HASH_SIZE + 1),
	CONTENT_HASH_OFFSET = NOTE_HEADER_SIZE + 3 * (HASH_SIZE + 1),
};

struct go_table {
	const struct image *image;
	const uint8_t *bytes;
	uint64_t address, size;
	uint64_t word_size;
};

static bool is_header(const struct image *image, const uint8_t *bytes)
{
	uint32_t magic = load32(bytes, image->big_endian);

	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !bytes[4] && !bytes[5] &&
	       bytes[6] == 4 && bytes[7] == (image->machine == EM_ARM ? 4 : 8);
}

static bool find_in(struct go_table *table, const char *name)
{
	struct section section;

	if (!section_find(table->image, name, &section))
		return false;
	for (uint64_t at = 0;
	     at + WORDS_OFFSET + UINT64_C(8) * WORD_COUNT <= section.header.sh_size; at += 4) {
		if (is_header(table->image, section.bytes + at)) {
			*table = (struct go_table){ table->image, section.bytes + at,
						    section.header.sh_addr + at,
						    section.header.sh_size - at,
						    section.bytes[at + 7] };
			return true;
		}
	}
	return false;
}

/* With cgo, the linker of a position-independent program merges the table with other data. */
static bool find_table(struct go_table *table)
{
	struct section mark;

	return find_in(table, ".gopclntab") || find_in(table, ".data.rel.ro.gopclntab") ||
	       (section_find(table->image, ".go.buildinfo", &mark) &&
		find_in(table, ".data.rel.ro"));
}

static uint64_t word_at(const struct go_table *table, const uint8_t *bytes)
{
	return table->word_size == 4 ? load32(bytes, table->image->big_endian)
				     : load64(bytes, table->image->big_endian);
}

static uint64_t header_word(const struct go_table *table, unsigned index)
{
	return word_at(table, table->bytes + WORDS_OFFSET + index * table->word_size);
}

static uint64_t relocated_value(const struct image *image, const char *section, uint64_t address)
{
	GElf_Shdr header;
	GElf_Rela entry;
	Elf_Data *data = image_named_data(image, section, &header);

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
		if (entry.r_offset == address)
			return (uint64_t)entry.r_addend;
	}
	return 0;
}

/* A linker may leave it all to the relocation. */
static uint64_t pointer_at(const struct go_table *table, uint64_t address)
{
	const uint8_t *bytes = image_bytes_at(table->image, address, table->word_size);
	uint64_t value = bytes ? word_at(table, bytes) : 0;

	return value ? value : relocated_value(table->image, ".rela.dyn", address);
}

/* The address that the entries count from. Since Go 1.26 the header no longer has it. */
static uint64_t text_start(const struct go_table *table)
{
	struct section module;

	return pointer_at(table,
			  section_find(table->image, ".go.module", &module)
				  ? module.header.sh_addr + MODULE_WORD_TEXT * table->word_size
				  : table->address + WORDS_OFFSET + WORD_TEXT * table->word_size);
}

static struct cursor cursor_at(const struct go_table *table, uint64_t base, uint64_t offset)
{
	struct cursor cursor = cursor_over(table->bytes, table->size, table->image->big_endian);

	take_bytes(&cursor, base);
	take_bytes(&cursor, offset);
	return cursor;
}

/* A description has the function's start, and then the offset of its name. NULL if damaged. */
static const char *name_in(const struct go_table *table, uint32_t description)
{
	struct cursor fields = cursor_at(table, header_word(table, WORD_FUNCTIONS), description);
	struct cursor text;
	const char *name;

	take32(&fields);
	text = cursor_at(table, header_word(table, WORD_NAMES), take32(&fields));
	name = take_text(&text);
	return fields.overrun || text.overrun ? NULL : name;
}

/* An entry has a function's start and its description. One more start ends the list. */
void go_program_add_functions(struct functions *functions, const struct image *image)
{
	struct go_table table = { .image = image };
	uint64_t text = find_table(&table) ? text_start(&table) : 0;
	uint64_t name_bytes = 0; /* a damaged table might give all functions one long name */
	struct cursor entries;
	uint32_t start;

	if (!text)
		return;
	entries = cursor_at(&table, header_word(&table, WORD_FUNCTIONS), 0);
	start = take32(&entries);
	for (uint64_t left = header_word(&table, WORD_FUNCTION_COUNT); left; left--) {
		const char *name = name_in(&table, take32(&entries));
		uint32_t end = take32(&entries);

		if (!name || entries.overrun || end < start ||
		    (name_bytes += strlen(name)) > table.size)
			return;
		if (end > start)
			functions_add_symbol(functions, name, text + start, text + end);
		start = end;
	}
}

/* A build system may put any text there, such as "redacted", which tells no builds apart. */
static bool find_note(struct image *image, struct section *note)
{
	bool is_found;

	pthread_mutex_lock(&image->lock);
	is_found = image->elf && !image->build_id.size && section_find(image, NOTE_SECTION, note);
	pthread_mutex_unlock(&image->lock);
	return is_found && note->header.sh_size == NOTE_SIZE &&
	       note->bytes[CONTENT_HASH_OFFSET - 1] == '/';
}

struct build_id go_program_id(struct image *image)
{
	struct section note;

	return find_note(image, &note) ? build_id_from(note.bytes + CONTENT_HASH_OFFSET, HASH_SIZE)
				       : (struct build_id){ 0 };
}

/* GNU's note is the shorter, so a second one without a name takes up the rest. */
static void write_note(uint8_t *note, bool big_endian)
{
	enum {
		GNU_NOTE_SIZE = NOTE_HEADER_SIZE + HASH_SIZE
	};

	memmove(note + NOTE_HEADER_SIZE, note + CONTENT_HASH_OFFSET, HASH_SIZE);
	memset(note + GNU_NOTE_SIZE, 0, NOTE_SIZE - GNU_NOTE_SIZE);
	store32(note + 4, HASH_SIZE, big_endian);
	store32(note + 8, NT_GNU_BUILD_ID, big_endian);
	memcpy(note + 12, "GNU", 4);
	store32(note + GNU_NOTE_SIZE + 4, NOTE_SIZE - GNU_NOTE_SIZE - sizeof(Elf32_Nhdr),
		big_endian);
}

/* perf looks for the note in a section of a name that it knows, of which `.note` is one. */
static void rename_section(struct buffer *copy, struct image *image, const struct section *note)
{
	GElf_Shdr header;
	size_t names;

	pthread_mutex_lock(&image->lock);
	if (image_section_names(image, &names) &&
	    gelf_getshdr(elf_getscn(image->elf, names), &header) &&
	    !(header.sh_flags & SHF_COMPRESSED))
		copy->bytes[header.sh_offset + note->header.sh_name + strlen(".note")] = '\0';
	pthread_mutex_unlock(&image->lock);
}

struct image *go_program_with_id(struct image *image)
{
	struct buffer copy = { 0 };
	struct section note;
	struct image *result;

	put_bytes(&copy, image_read(image, 0, image->size), image->size);
	if (find_note(image, &note)) {
		write_note(copy.bytes + note.header.sh_offset, image->big_endian);
		rename_section(&copy, image, &note);
	}
	result = image_from_buffer(copy);
	result->path = image->path ? xstrdup(image->path) : NULL;
	return result;
}
