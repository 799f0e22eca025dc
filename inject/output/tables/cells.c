#include "inject/output/tables/cells.h"

#include "base/escape.h"
#include "base/readable.h"

static void print_field(const void *text, FILE *out)
{
	print_csv_field(out, text);
}

static const struct cell *add_cell(struct cells *cells, const void *subject, const char *text)
{
	char *field = print_to_text(print_field, text);
	size_t size = strlen(field);
	struct cell *cell =
		table_get_or_add(&cells->by_subject, (uintptr_t)subject, sizeof(*cell) + size);

	cell->size = size;
	memcpy(cell->text, field, size);
	free(field);
	return cell;
}

const struct cell *cell_of_text(struct cells *cells, const char *text)
{
	const struct cell *cell = table_get(&cells->by_subject, (uintptr_t)text);

	return cell ? cell : add_cell(cells, text, text ? text : "");
}

const struct cell *cell_of_function(struct cells *cells, const struct build *build,
				    const struct function *function)
{
	const struct cell *cell = table_get(&cells->by_subject, (uintptr_t)function);
	char *name;

	if (cell)
		return cell;
	name = function_name(function, build->path);
	cell = add_cell(cells, function, name);
	free(name);
	return cell;
}

void cells_free(struct cells *cells)
{
	table_free(&cells->by_subject, free);
}
