#include "base/json.h"

#include <inttypes.h>

#include "base/escape.h"

static void start_value(struct json *json, const char *key)
{
	if (json->depth)
		fprintf(json->out, "%s\n%*s", json->is_empty ? "" : ",", 2 * json->depth, "");
	if (key)
		fprintf(json->out, "\"%s\": ", key);
	json->is_empty = false;
}

void json_begin(struct json *json, const char *key, char bracket)
{
	start_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->is_empty = true;
}

void json_end(struct json *json, char bracket)
{
	json->depth--;
	if (!json->is_empty)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	fputc(bracket, json->out);
	json->is_empty = false;
}

void json_number(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_string(struct json *json, const char *key, const char *text)
{
	start_value(json, key);
	print_json_string(json->out, text);
}

void json_boolean(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_real(struct json *json, const char *key, double value)
{
	start_value(json, key);
	fprintf(json->out, "%.6g", value);
}
