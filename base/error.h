/*
 * Errors and warnings. A function that fails returns -1 (or NULL) after calling fail(); its
 * callers pass the failure up without a message of their own. Safe to call from any thread.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

void error_set(const char *format, ...) PRINTF_LIKE(1, 2);
void error_set_at(const char *file, uint64_t offset, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records why the run ends and gives -1. The first cause stands; later ones follow from it. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_at(...) (error_set_at(__VA_ARGS__), -1)

/* The cause, or NULL. It may hold names from the input: escape it for display. */
const char *error_cause(void);

/* Records something that the user should know. A repeated text is kept once. */
void note(const char *format, ...) PRINTF_LIKE(1, 2);

/* The notes in order, then NULL. */
const char *note_at(size_t index);

void errors_forget(void);

#endif
