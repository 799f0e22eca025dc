/* What to do about missing code. It never names an option that was given. */
#ifndef INJECT_SUMMARY_ADVICE_H
#define INJECT_SUMMARY_ADVICE_H

#include "inject/code/file.h"
#include "inject/settings.h"

/* The options that would supply the file, or NULL. */
const char *advice_option(const struct code_file *file, const struct code_settings *code);

/* What would help besides, or NULL. */
const char *advice_remedy(const struct code_file *file, const struct code_settings *code);

/* The reason, the paths tried and those two, as one sentence to be freed. */
char *advice_text(const struct code_file *file, const struct code_settings *code) NEVER_NULL;

#endif
