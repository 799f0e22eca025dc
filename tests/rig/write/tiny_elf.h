/* Writes ELF files with one run of code, which serve as programs, libraries or vmlinux. */
#ifndef TESTS_RIG_WRITE_TINY_ELF_H
#define TESTS_RIG_WRITE_TINY_ELF_H

#include "tests/rig/util.h"

struct tiny_symbol {
	const char *name;
	uint64_t offset; /* from the start of the code, in bytes */
	uint64_t size;	 /* 0 means up to the next symbol in the list, or the end */
};

struct tiny_elf {
	uint64_t address; /* of the first instruction */
	const uint32_t *code;
	size_t code_count;
	const struct tiny_symbol *symbols; /* with none, `main` covers all the code */
	size_t symbol_count;
	const char *build_id; /* hexadecimal, or NULL */
	uint16_t machine;     /* 0 means EM_AARCH64 */
	uint16_t type;	      /* 0 means ET_EXEC */
	bool lacks_entry;     /* else that is its address */
};

/* (struct tiny_elf){ .address = 0x400000, CODE(ASM_NOP, ASM_RET), SYMBOLS({ "f", 0, 8 }) } */
#define CODE(...)                                  \
	.code = (const uint32_t[]){ __VA_ARGS__ }, \
	.code_count = COUNT_OF(((const uint32_t[]){ __VA_ARGS__ }))
#define SYMBOLS(...)                                            \
	.symbols = (const struct tiny_symbol[]){ __VA_ARGS__ }, \
	.symbol_count = COUNT_OF(((const struct tiny_symbol[]){ __VA_ARGS__ }))

/* Returns the file offset of the code. Makes the folders on the way. */
uint64_t tiny_elf_write(const char *path, const struct tiny_elf *elf);

#endif
