#include "decode/memory.h"

#include <stdio.h>
#include <stdlib.h>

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

void *decode_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted + wanted / 2 + 16;
	items = reallocarray(items, *capacity, item_size);
	if (!items)
		give_up();
	return items;
}
