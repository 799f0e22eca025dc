/* --save-code: copies the code that ran into a folder that is laid out as perf's build-ID cache. */
#ifndef INJECT_CODE_SAVE_H
#define INJECT_CODE_SAVE_H

#include "inject/code/code_store.h"

/* Once the store has no other users. */
MUST_CHECK int save_code(struct code_store *store, const char *cache);

/* Why a file that ran is not saved, or NULL if it is. */
const char *file_why_unsaved(const struct code_file *file);

#endif
