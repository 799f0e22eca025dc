/* Printing text that may come from the input. */
#ifndef BASE_ESCAPE_H
#define BASE_ESCAPE_H

#include <stdio.h>

/* Control characters and bytes that are not UTF-8 become \xNN. */
void print_escaped(FILE *out, const char *text);

/* As a JSON string, or null. A byte that is not UTF-8 stands for the character of that number. */
void print_json_string(FILE *out, const char *text);

/* As a field of a CSV file, which a spreadsheet does not take for a formula. */
void print_csv_field(FILE *out, const char *text);

/* As one word for a shell. */
void print_shell_word(FILE *out, const char *text);

#endif
