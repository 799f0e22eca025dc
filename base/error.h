/*
 * Errors and warnings. A function that fails returns -1 (or NULL) after calling fail(); its
 * callers pass the failure up without a message of their own. Safe to call from any thread: they
 * go to its scope (base/scope.h).
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define NO_OFFSET UINT64_MAX

enum failure {
	FAILURE_NONE,
	FAILURE_OTHER,
	FAILURE_SETTINGS,
	FAILURE_INPUT,
	FAILURE_OUTPUT,
	FAILURE_LOSS,
	FAILURE_CANCELLED,
};

void error_record(enum failure failure, uint64_t offset, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_at(const char *file, uint64_t offset, const char *format, ...) PRINTF_LIKE(3, 4);
#define error_set(...) error_record(FAILURE_OTHER, NO_OFFSET, __VA_ARGS__)

/* Records why the run ends and gives -1. The first cause stands; later ones follow from it. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_as(failure, ...) (error_record(failure, NO_OFFSET, __VA_ARGS__), -1)
#define fail_at(...) (error_set_at(__VA_ARGS__), -1) /* for a place in the input */
#define fail_cancelled() fail_as(FAILURE_CANCELLED, "the conversion was cancelled")

/* Fails if the conversion is to stop. Long loops call it. */
MUST_CHECK int check_cancelled(void);

/* The cause, or NULL. It may hold names from the input: escape it for display. */
const char *error_cause(void);

/* Records something that the user should know. A repeated text is kept once. */
void note(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * Turn it on while threads race to make notes. Those are then kept in the order of their text, so
 * that neither the order nor which ones fit depends on who came first.
 */
void notes_sort(bool on);

/* The notes in order, then NULL. Not while others are being made. */
const char *note_at(size_t index);

void errors_forget(void);

#endif
