/*
 * Keeps one recording from ending a run over many. Nothing within a process survives a lack of
 * memory, so a child does the work. If it dies, another starts anew without that recording.
 */
#ifndef INJECT_CLI_SUPERVISOR_H
#define INJECT_CLI_SUPERVISOR_H

#include "inject/traceinject.h"

/*
 * Returns in the process that is to do the work: a child, if the settings name many recordings and
 * all inputs can be read again. The parent ends as its last child did. Call it before any thread is
 * started.
 */
void supervisor_start(const struct ti_settings *settings, struct ti_conversion *conversion);

/* For the settings. */
const char *supervisor_on_recording_start(void *context, const char *path);
void supervisor_on_recording_end(void *context, const char *path);

/* Whether the parent deals with that cause of death. */
bool supervisor_takes_fatal(const char *message);

#endif
