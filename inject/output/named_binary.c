#include "inject/output/named_binary.h"

#include <errno.h>

int named_binary_open(const struct settings *settings, struct image **named)
{
	const char *path = settings->given->binary;

	*named = path ? image_open(path, IMAGE_MAY_BE_PACKED) : NULL;
	if (path && !*named)
		return fail_as(FAILURE_SETTINGS, "--binary %s: %s", path,
			       errno == EINVAL ? shortfall_text(NOT_A_REGULAR_FILE)
					       : strerror(errno));
	if (path && !(*named)->elf)
		return fail_as(FAILURE_SETTINGS, "--binary %s: not an ELF file", path);
	return 0;
}

bool named_binary_is(const struct image *named, const struct code_file *ran)
{
	const struct code_file *file = file_original(ran);

	if (named->build_id.size || file->id.size)
		return build_id_equal(&named->build_id, &file->id);
	return file->is_named_binary;
}

int named_binary_report_empty(const struct aggregate *aggregate)
{
	const struct settings *settings = aggregate->settings;
	char *cause =
		settings->given->binary
			? xprintf("there is nothing to write: %s is not the build that was recorded, or "
				  "it did not run%s",
				  settings->given->binary,
				  filter_is_set(&settings->filter) ? " in what the filters keep"
								   : "")
			: NULL;
	int result = aggregate_report_empty(aggregate, cause);

	free(cause);
	return result;
}
