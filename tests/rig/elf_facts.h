/* What a loader knows about a 64-bit ELF file, whose code is in its first executable segment. */
#ifndef TESTS_RIG_ELF_FACTS_H
#define TESTS_RIG_ELF_FACTS_H

#include "tests/rig/util.h"

struct elf_facts {
	uint64_t entry;
	uint64_t code_address;
	uint64_t code_offset;
	uint64_t code_size;
	const char *interpreter; /* NULL if there is none */
	const char *build_id;	 /* hexadecimal; empty if there is none */
};

struct elf_facts elf_facts_of(const char *path);

#endif
