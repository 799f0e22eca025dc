/* jq 1.6 takes 25 ms to start, which is longer than most tests, so json-c follows plain paths. */
#include "tests/rig/check/summary.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/command.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static struct json_object *read_summary(void)
{
	struct blob file = rig_read_file("summary.json");
	struct json_tokener *parser = json_tokener_new();
	struct json_object *summary;

	json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	summary = json_tokener_parse_ex(parser, (const char *)file.data, (int)file.size);
	if (!summary)
		rig_fail("summary.json is not valid: %s",
			 json_tokener_error_desc(json_tokener_get_error(parser)));
	json_tokener_free(parser);
	return rig_keep(summary);
}

/* Gives "/a/0/b" for ".a[0].b", and NULL for a filter that is more than a path. */
static const char *pointer_of(const char *filter)
{
	struct blob pointer = { 0 };

	while (*filter == '.' || *filter == '[') {
		bool is_index = *filter == '[';
		int length = (int)strspn(filter + 1, is_index ? "0123456789" : KEY_LETTERS);

		if (!length || (is_index && filter[1 + length] != ']'))
			break;
		blob_printf(&pointer, "/%.*s", length, filter + 1);
		filter += 1 + length + is_index;
	}

	const char *text = blob_to_text(&pointer);

	return *filter ? NULL : text;
}

/* NULL unless the filter is the path of a value other than null. */
static const char *plain_value(const char *filter)
{
	const char *pointer = pointer_of(filter);
	struct json_object *value;

	if (!pointer || json_pointer_get(read_summary(), pointer, &value) || !value)
		return NULL;
	if (json_object_is_type(value, json_type_string))
		return json_object_get_string(value);
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
}

const char *summary_says(const char *filter)
{
	const char *plain = plain_value(filter);

	return plain ? plain : must(run_shell("jq -cj '%s' summary.json", filter)).out;
}

const char *summary_after(const char *options, const char *filter)
{
	must(run_traceinject("-i perf.data -o out.data --summary summary.json %s", options));
	return summary_says(filter);
}

const char *summary_value(const char *filter)
{
	const char *plain = plain_value(filter);

	return plain ? plain
		     : summary_says(rig_format("[%s] | map(tostring) | join(\", \")", filter));
}

uint64_t summary_number(const char *filter)
{
	const char *text = summary_value(filter);
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (end == text || *end)
		rig_fail("%s is \"%s\" in the summary", filter, text);
	return number;
}

const char *summary_losses(void)
{
	struct json_object *gaps = json_object_object_get(read_summary(), "gaps");
	struct blob text = { 0 };
	struct json_object_iter gap;

	if (!json_object_is_type(gaps, json_type_object))
		rig_fail("the summary has no gaps");
	json_object_object_foreachC(gaps, gap)
	{
		if (strcmp(gap.key, "trace_on") != 0 && json_object_get_int64(gap.val))
			blob_printf(&text, "%s%s=%s", text.size ? ", " : "", gap.key,
				    json_object_get_string(gap.val));
	}
	return blob_to_text(&text);
}
