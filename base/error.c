#include "base/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"

enum {
	TEXT_MAX = 1024
};

void error_record(enum failure failure, uint64_t offset, const char *format, ...)
{
	struct scope *scope = scope_current();
	char text[2 * TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	pthread_mutex_lock(&scope->lock);
	if (!scope->cause) {
		scope->cause = xstrdup(text);
		scope->failure = failure;
		scope->offset = offset;
	}
	pthread_mutex_unlock(&scope->lock);
}

void error_set_at(const char *file, uint64_t offset, const char *format, ...)
{
	char text[TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	error_record(FAILURE_INPUT, offset, "%s+0x%" PRIx64 ": %s", file, offset, text);
}

int check_cancelled(void)
{
	return scope_is_cancelled(scope_current()) ? fail_cancelled() : 0;
}

const char *error_cause(void)
{
	struct scope *scope = scope_current();
	const char *cause;

	pthread_mutex_lock(&scope->lock);
	cause = scope->cause;
	pthread_mutex_unlock(&scope->lock);
	return cause;
}

static void add_note(struct scope *scope, const char *text)
{
	size_t place = scope->note_count;

	for (size_t i = 0; i < scope->note_count; i++) {
		if (strcmp(scope->notes[i], text) == 0)
			return;
	}
	while (scope->sorts_notes && place > scope->first_sorted &&
	       strcmp(scope->notes[place - 1], text) > 0)
		place--;
	if (place == MAX_NOTES)
		return;
	if (scope->note_count == MAX_NOTES)
		free(scope->notes[--scope->note_count]);
	for (size_t i = scope->note_count++; i > place; i--)
		scope->notes[i] = scope->notes[i - 1];
	scope->notes[place] = xstrdup(text);
}

void note(const char *format, ...)
{
	struct scope *scope = scope_current();
	char text[TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	pthread_mutex_lock(&scope->lock);
	add_note(scope, text);
	pthread_mutex_unlock(&scope->lock);
}

void notes_sort(bool on)
{
	struct scope *scope = scope_current();

	pthread_mutex_lock(&scope->lock);
	scope->sorts_notes = on;
	scope->first_sorted = scope->note_count;
	pthread_mutex_unlock(&scope->lock);
}

const char *note_at(size_t index)
{
	const struct scope *scope = scope_current();

	return index < scope->note_count ? scope->notes[index] : NULL;
}

void errors_forget(void)
{
	struct scope *scope = scope_current();

	while (scope->note_count)
		free(scope->notes[--scope->note_count]);
	free(scope->cause);
	scope->cause = NULL;
	scope->failure = FAILURE_NONE;
}
