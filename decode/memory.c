#include "decode/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Noreturn void give_up(void)
{
	fputs("traceinject: out of memory while decoding\n", stderr);
	exit(1);
}

void *decode_zeros(size_t count, size_t item_size)
{
	void *items = calloc(count, item_size);

	if (!items)
		give_up();
	return items;
}

void *decode_table(size_t size)
{
	const size_t huge_page = 2 << 20;
	void *table = size < huge_page ? malloc(size) : aligned_alloc(huge_page, size);

	if (!table)
		give_up();
	if (size >= huge_page)
		madvise(table, size, MADV_HUGEPAGE); /* only a matter of speed */
	return memset(table, 0, size);
}

void *decode_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	/* A copy costs fresh pages, and room that is never touched costs none. */
	*capacity = wanted + (wanted * item_size < 1 << 20 ? 2 * wanted : wanted / 2) + 16;
	items = reallocarray(items, *capacity, item_size);
	if (!items)
		give_up();
	return items;
}
