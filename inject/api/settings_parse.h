/* Turns the caller's settings into the engine's: checked, parsed, and with the defaults. */
#ifndef INJECT_API_SETTINGS_PARSE_H
#define INJECT_API_SETTINGS_PARSE_H

#include "inject/settings.h"

/* Takes the caller's struct, which may be that of an older or a newer header. */
MUST_CHECK int settings_copy(struct ti_settings *copy, const struct ti_settings *given,
			     size_t size);

/* Free `settings` whether or not this succeeds. It points to the strings of `given`. */
MUST_CHECK int settings_parse(struct settings *settings, const struct ti_settings *given);
void settings_free(struct settings *settings);

#endif
