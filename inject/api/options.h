/* Spells settings as options, for the record of how an output was made. */
#ifndef INJECT_API_OPTION_WORDS_H
#define INJECT_API_OPTION_WORDS_H

#include "inject/settings.h"

/* Fills in `options`. It leaves out those that only name files or change the speed. */
void option_words_list(struct settings *settings, const struct ti_settings *given);

#endif
