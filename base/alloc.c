#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/scope.h"

_Noreturn void give_up(const char *cause)
{
	const struct scope *scope = scope_current();
	char message[PATH_MAX + 128];

	snprintf(message, sizeof(message), "%s%s%s", scope->subject ? scope->subject : "",
		 scope->subject ? ": " : "", cause);
	if (scope->on_fatal)
		scope->on_fatal(scope->fatal_context, message);
	abort();
}

static void *checked(void *memory)
{
	if (!memory)
		give_up("out of memory");
	return memory;
}

void *xzalloc(size_t size)
{
	return checked(calloc(1, size ? size : 1));
}

void *xcalloc(size_t count, size_t item_size)
{
	return checked(calloc(count ? count : 1, item_size));
}

void *xaligned_alloc(size_t alignment, size_t size)
{
	return checked(aligned_alloc(alignment, size));
}

void *xcalloc_table(size_t count, size_t item_size)
{
	const size_t huge_page = 2 << 20;
	size_t size;
	void *memory;

	if (__builtin_mul_overflow(count, item_size, &size) || size < huge_page)
		return xcalloc(count, item_size);
	memory = xaligned_alloc(huge_page, (size + huge_page - 1) / huge_page * huge_page);
	madvise(memory, size, MADV_HUGEPAGE);
	return memset(memory, 0, size);
}

void *xrealloc(void *memory, size_t size)
{
	return checked(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return checked(text);
}

void *vec_enlarge(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = wanted > 2 * *capacity ? wanted : 2 * *capacity;
	if (!*capacity)
		*capacity = 1;
	return checked(reallocarray(items, *capacity, item_size));
}
