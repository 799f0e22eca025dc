#include "inject/code/bpf.h"

#include <stdio.h>

#define NAME_PREFIX "bpf_prog_"

enum {
	KSYMBOL_BPF = 1,
	KSYMBOL_UNREGISTER = 1 << 0,
	TAG_SIZE = 8,
	TAGGED_NAME_LENGTH = sizeof(NAME_PREFIX) - 1 + 2 * TAG_SIZE,
};

/* Offsets in the kernel's struct bpf_prog_info. In a file, its pointers are offsets into the data.
 */
enum {
	INFO_TAG = 8,
	INFO_CODE_SIZE = 16,
	INFO_CODE = 24,
	INFO_FUNCTION_COUNT = 104,
	INFO_ADDRESSES = 112,
	INFO_SIZES = 120,
	INFO_TAGS = 184,
};

/* Which of the arrays were saved. */
enum {
	HAS_CODE = 1 << 0,
	HAS_ADDRESSES = 1 << 3,
	HAS_SIZES = 1 << 4,
	HAS_TAGS = 1 << 8,
};

struct function {
	size_t size;
	uint8_t code[];
};

struct program {
	struct cursor info, data;
	uint64_t arrays;
};

int bpf_parse_ksymbol(const struct record *record, struct mmap_record *mmap)
{
	struct cursor body = record_body(record);
	uint16_t type, flags;

	*mmap = (struct mmap_record){ .pid = NO_TASK, .mode = MODE_KERNEL, .executable = true };
	mmap->start = take64(&body);
	mmap->size = min64(take32(&body), UINT64_MAX - mmap->start);
	type = take16(&body);
	flags = take16(&body);
	mmap->path = take_text(&body);
	if (record_check(record, &body))
		return -1;
	return type == KSYMBOL_BPF && !(flags & KSYMBOL_UNREGISTER);
}

/* An address is reused once its program is unloaded; the tag is a hash of the program. */
static uint64_t function_key(const char *name, uint64_t address)
{
	return table_hash(address, name, strnlen(name, TAGGED_NAME_LENGTH));
}

static void add_function(struct bpf_programs *programs, const uint8_t *tag, uint64_t address,
			 const uint8_t *code, size_t size)
{
	char name[TAGGED_NAME_LENGTH + 1] = NAME_PREFIX;
	struct function *function;

	for (size_t i = 0; i < TAG_SIZE; i++)
		snprintf(name + strlen(NAME_PREFIX) + 2 * i, 3, "%02x", tag[i]);
	if (table_get(&programs->functions, function_key(name, address)))
		return;
	function = table_get_or_add(&programs->functions, function_key(name, address),
				    sizeof(*function) + size);
	function->size = size;
	memcpy(function->code, code, size);
}

static struct cursor from(struct cursor cursor, uint64_t offset)
{
	take_bytes(&cursor, offset);
	return cursor;
}

/* The data from the array on. It is overrun if the array was not saved. */
static struct cursor array_of(const struct program *program, size_t field, uint64_t flag)
{
	struct cursor pointer = from(program->info, field);
	uint64_t offset = take64(&pointer);

	return from(program->data,
		    program->arrays & flag && !pointer.overrun ? offset : UINT64_MAX);
}

static uint32_t number_of(const struct program *program, size_t field)
{
	struct cursor number = from(program->info, field);

	return take32(&number);
}

/* The functions of a program lie one after the other in its code. */
static void add_program(struct bpf_programs *programs, const struct program *program)
{
	struct cursor code = array_of(program, INFO_CODE, HAS_CODE);
	struct cursor addresses = array_of(program, INFO_ADDRESSES, HAS_ADDRESSES);
	struct cursor sizes = array_of(program, INFO_SIZES, HAS_SIZES);
	struct cursor tags = program->arrays & HAS_TAGS ? array_of(program, INFO_TAGS, HAS_TAGS)
							: from(program->info, INFO_TAG);

	code.left = min64(code.left, number_of(program, INFO_CODE_SIZE));
	for (uint32_t left = number_of(program, INFO_FUNCTION_COUNT); left; left--) {
		uint64_t address = take64(&addresses);
		uint32_t size = take32(&sizes);
		const uint8_t *tag = take_bytes(&tags, TAG_SIZE), *bytes = take_bytes(&code, size);

		if (!address || !size || !tag || !bytes)
			return;
		add_function(programs, tag, address, bytes, size);
	}
}

void bpf_programs_read(struct bpf_programs *programs, struct cursor feature)
{
	for (uint32_t left = take32(&feature); left; left--) {
		uint32_t info_size = take32(&feature), data_size = take32(&feature);
		struct program program = { .arrays = take64(&feature) };

		program.info =
			cursor_over(take_bytes(&feature, info_size), info_size, feature.big_endian);
		program.data =
			cursor_over(take_bytes(&feature, data_size), data_size, feature.big_endian);
		if (feature.overrun)
			return;
		add_program(programs, &program);
	}
}

void bpf_programs_free(struct bpf_programs *programs)
{
	table_free(&programs->functions, free);
}

struct image *bpf_programs_find(const struct bpf_programs *programs, const char *name,
				uint64_t address)
{
	const struct function *function =
		table_get(&programs->functions, function_key(name, address));

	return function ? image_from_copy(function->code, function->size) : NULL;
}
