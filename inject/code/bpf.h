/* BPF programs: KSYMBOL records name and place them, and a header feature holds their code. */
#ifndef INJECT_CODE_BPF_H
#define INJECT_CODE_BPF_H

#include "format/record.h"
#include "inject/code/image.h"

/* Gives 1 and the mapping if the record announces BPF code, 0 for any other, or -1. */
MUST_CHECK int bpf_parse_ksymbol(const struct record *record, struct mmap_record *mmap);

/* All zeros is an empty one. */
struct bpf_programs {
	struct table functions;
};

/* Keeps a copy of the code. A damaged feature gives what comes before the damage. */
void bpf_programs_read(struct bpf_programs *programs, struct cursor feature);
void bpf_programs_free(struct bpf_programs *programs);

/* The code of the function with that KSYMBOL name at that address, or NULL. */
struct image *bpf_programs_find(const struct bpf_programs *programs, const char *name,
				uint64_t address);

#endif
