/* Writes indented JSON. `key` is NULL in a list, and for the outermost value. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Zeros and `out` make a new one. */
struct json {
	FILE *out;
	int depth;
	bool is_empty; /* the innermost object or list */
};

void json_begin(struct json *json, const char *key, char bracket);
void json_end(struct json *json, char bracket);

void json_number(struct json *json, const char *key, uint64_t value);
void json_real(struct json *json, const char *key, double value);
void json_boolean(struct json *json, const char *key, bool value);

/* `text` may be NULL, or hold any bytes. */
void json_string(struct json *json, const char *key, const char *text);

#endif
