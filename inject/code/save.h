/* --save-code: copies the code that ran into a folder that is laid out as perf's build-ID cache. */
#ifndef INJECT_CODE_SAVE_H
#define INJECT_CODE_SAVE_H

#include "inject/code/code_store.h"

/* Once the store has no other users. */
MUST_CHECK int save_code(struct code_store *store, const char *cache, const char *recording);

/* The ID that a file is saved under, and that perf needs to find it. Its size may be 0. */
struct build_id file_saved_id(const struct code_file *file);

/* Why a file that ran is not saved, or NULL if it is. */
const char *file_why_unsaved(const struct code_file *file);

#endif
