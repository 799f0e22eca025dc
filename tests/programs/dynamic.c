/*
 * A position-independent program that calls the C library through the PLT, and is called back.
 * The argument is the number of rounds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	WORDS = 16,
	WORD_SIZE = 16
};

static int compare_words(const void *left, const void *right)
{
	return strcmp(left, right);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 2;

	for (long round = 0; round < rounds; round++) {
		char(*words)[WORD_SIZE] = calloc(WORDS, WORD_SIZE);

		if (!words)
			return 1;
		for (unsigned i = 0; i < WORDS; i++)
			snprintf(words[i], WORD_SIZE, "%x", (unsigned)(round + i) * 2654435761U);
		qsort(words, WORDS, WORD_SIZE, compare_words);
		puts(words[0]);
		free(words);
	}
	return 0;
}
