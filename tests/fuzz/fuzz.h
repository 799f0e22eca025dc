/* What the libFuzzer targets share. scripts/fuzz builds, seeds and runs them. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>

#include "base/alloc.h"
#include "base/bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
const char *__lsan_default_suppressions(void);

/* A property that no input may break. libFuzzer keeps the input that does. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* A copy in a block of exactly that size, so that AddressSanitizer sees a read beyond it. */
void *fuzz_copy(const void *bytes, size_t size) NEVER_NULL;

/* Likewise in a block of exactly their size. */
uint64_t *fuzz_take_words(struct cursor *input, size_t count) NEVER_NULL;

/* Reads every byte, for the sanitizers to check. */
void fuzz_touch(const void *bytes, size_t size);

bool fuzz_same_bytes(struct cursor a, struct cursor b);

/* A stream that discards what it is given. */
FILE *fuzz_nowhere(void);

/* A regular file or a pipe that holds these bytes, in memory. */
struct fuzz_file {
	int fd;
	char path[32];
};

struct fuzz_file fuzz_file(const void *bytes, size_t size);

/* Its descriptor is -1 if no pipe can hold so much. */
struct fuzz_file fuzz_pipe(const void *bytes, size_t size);

#endif
