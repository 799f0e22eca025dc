/* The part of the library that gives a file its build ID and its code. */
#ifndef INJECT_CODE_LOADER_H
#define INJECT_CODE_LOADER_H

#include "inject/code/code_store.h"

/* Remembers an entry of the recording's build-ID table. */
void loader_list(struct code_store *store, const struct build_id_entry *entry);

/* Does its work once for each file. */
void loader_load(struct code_store *store, struct code_file *file);

#endif
