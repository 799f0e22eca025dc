/* What the command does about the signals that end it. */
#ifndef INJECT_CLI_SIGNALS_H
#define INJECT_CLI_SIGNALS_H

#include "inject/traceinject.h"

/*
 * Ctrl-C reaches a whole pipeline. It is how `perf record` is ended, and the recording that then
 * arrives exists nowhere else. So the first one only ends the program that writes the pipe.
 * Call this before any thread is started. It does nothing unless the input is a pipe.
 */
void interrupt_defer(const char *input, bool quiet);

/* For input that turns out to be a copy of a file. An earlier Ctrl-C takes effect now. */
void interrupt_stop_deferring(void);

bool interrupt_was_deferred(void);

/* Has the conversion's unfinished files removed when a signal ends the program. */
void cleanup_start(struct ti_conversion *conversion);

/* False if a handler on another thread is using the conversion, which must then not be freed. */
bool cleanup_stop(void);

#endif
