#include "base/error.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	TEXT_MAX = 1024,
	NOTES_MAX = 32
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char cause[2 * TEXT_MAX];
static char notes[NOTES_MAX][TEXT_MAX];
static size_t note_count;

void error_set(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pthread_mutex_lock(&lock);
	if (!cause[0])
		vsnprintf(cause, sizeof(cause), format, args);
	pthread_mutex_unlock(&lock);
	va_end(args);
}

void error_set_at(const char *file, uint64_t offset, const char *format, ...)
{
	char text[TEXT_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	error_set("%s+0x%" PRIx64 ": %s", file, offset, text);
}

const char *error_cause(void)
{
	return cause[0] ? cause : NULL;
}

void note(const char *format, ...)
{
	char text[TEXT_MAX];
	size_t known = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	pthread_mutex_lock(&lock);
	while (known < note_count && strcmp(notes[known], text) != 0)
		known++;
	if (known == note_count && note_count < NOTES_MAX)
		memcpy(notes[note_count++], text, strlen(text) + 1);
	pthread_mutex_unlock(&lock);
}

const char *note_at(size_t index)
{
	return index < note_count ? notes[index] : NULL;
}

void errors_forget(void)
{
	cause[0] = '\0';
	note_count = 0;
}
