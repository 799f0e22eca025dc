/*
 * Does a little varied work in the C library between system calls, to stand in for a kernel.
 * The argument is the number of calls.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	SLOTS = 64,
	SORTED = 8
};

static char *slots[SLOTS];
static volatile long result;

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void sort_some(unsigned seed)
{
	int numbers[SORTED];

	for (unsigned i = 0; i < SORTED; i++)
		numbers[i] = (int)(seed >> 3 * i & 255);
	qsort(numbers, 2 + seed % (SORTED - 1), sizeof(*numbers), compare);
	result = numbers[0];
}

static void serve(unsigned seed)
{
	char text[64], **slot = &slots[seed % SLOTS];

	if (seed >> 8 & 1) {
		sort_some(seed);
	} else if (*slot) {
		result = strtol(*slot, NULL, 0);
		free(*slot);
		*slot = NULL;
	} else {
		snprintf(text, sizeof(text), seed >> 9 & 1 ? "%u" : "%#x", seed >> seed % 23);
		*slot = strdup(text);
	}
}

int main(int argc, char **argv)
{
	unsigned long long state = 1;

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 200; left > 0; left--) {
		state = state * 6364136223846793005U + 1442695040888963407U;
		serve((unsigned)(state >> 32));
		result = getppid();
	}
	return 0;
}
