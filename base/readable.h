/* Numbers and labels as the summaries show them to people. */
#ifndef BASE_READABLE_H
#define BASE_READABLE_H

#include <stdint.h>
#include <stdio.h>

enum {
	PERCENT_TEXT_SIZE = 16
};

/* Starts a line. The label may be empty. */
void print_label(FILE *out, const char *label);

/* As in "1,234,567" and "1.2 MB". */
void print_number(FILE *out, uint64_t number);
void print_size(FILE *out, uint64_t bytes);

/* From 0 to 100. */
double percent_of(uint64_t part, uint64_t whole);

/* Such as "61.3%". A part never reads as nothing or as all. Returns `text`. */
const char *percent_text(uint64_t part, uint64_t whole, char text[PERCENT_TEXT_SIZE]);

/* What `print` writes in the C locale, as a string to be freed. */
char *print_to_text(void (*print)(const void *subject, FILE *out), const void *subject);

#endif
