/* An index of all files below the folders of --code-dir. Each half is made when first needed. */
#ifndef INJECT_CODE_CODE_DIRS_H
#define INJECT_CODE_CODE_DIRS_H

#include "base/table.h"
#include "format/build_id.h"
#include "inject/code/once.h"
#include "inject/settings.h"

struct indexed_file {
	const struct indexed_file *same_name, *same_id, *same_build; /* the next such, or NULL */
	size_t namesakes;					     /* from this one on */
	char path[];
};

struct code_dirs {
	const struct code_settings *settings;
	struct once names, ids;
	VEC(struct indexed_file *) files;
	struct table by_name, by_id;
	pthread_mutex_t lock; /* guards the next, and each file's `same_build` until it is set */
	struct table
		builds; /* for the first file of a name, a table of its namesakes by build ID */
};

void code_dirs_init(struct code_dirs *dirs, const struct code_settings *settings);
void code_dirs_free(struct code_dirs *dirs);

/* The first file with the base name of `path`, or NULL. A module may be spelled in any way. */
const struct indexed_file *code_dirs_named(struct code_dirs *dirs, const char *path,
					   bool is_module);

/* Of the files of one name, the first that may have that build ID. This opens each of them once. */
const struct indexed_file *code_dirs_build(struct code_dirs *dirs, const struct indexed_file *first,
					   const struct build_id *id);

/* The first file that may have that build ID, or NULL. This opens every file once. */
const struct indexed_file *code_dirs_identified(struct code_dirs *dirs, const struct build_id *id);

/* Unlike the last, the lookup by name leaves it to its caller whether the list can matter. */
void code_dirs_depend_on_name(struct code_dirs *dirs, const char *path, bool is_module);

/* Numbers that change with those lists: see base/dependencies.h. */
uint64_t code_dirs_name_state(struct code_dirs *dirs, const char *path, bool is_module);
uint64_t code_dirs_id_state(struct code_dirs *dirs, const struct build_id *id);

#endif
