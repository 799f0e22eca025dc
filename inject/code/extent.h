/* Which bytes of which file are the code at an address. Any thread may ask. */
#ifndef INJECT_CODE_EXTENT_H
#define INJECT_CODE_EXTENT_H

#include "inject/code/code_store.h"

struct code_request {
	struct code_file *file;	     /* that is mapped at the address, or NULL */
	uint64_t start, file_offset; /* of that mapping */
	enum cpu_mode mode;
	uint64_t address;
	uint64_t horizon; /* records from this one on are ignored */
	bool expects_live_patching;
};

struct extent {
	uint64_t start, end;
	const uint8_t *code;	       /* at `start`; NULL in a hole */
	struct paged_file *source;     /* from which the code may still have to be read, or NULL */
	const struct patches *patches; /* see struct code_region */
	uint64_t shift; /* from the address that the kernel has the code at, if this is an alias */
};

/*
 * Narrows `extent`, which holds the address, to one piece of code or one hole, and returns the file
 * that it is blamed on. It may have to wait for that file to be loaded, but for no other.
 */
struct code_file *extent_find(struct code_store *store, const struct code_request *request,
			      struct extent *extent) NEVER_NULL;

/* For a code_region, of an extent that was read from that file. */
uint32_t extent_owner(const struct code_store *store, const struct code_file *file,
		      const struct extent *extent);

/*
 * For the file that a request has led to: what to take from an address to get the one that objdump
 * shows. That is the offset in a file that is missing or not ELF, and in a module's .text.
 */
uint64_t code_file_bias(const struct code_file *file, const struct code_request *request,
			const struct extent *extent);

#endif
