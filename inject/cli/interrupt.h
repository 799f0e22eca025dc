/*
 * Ctrl-C reaches a whole pipeline. It is how `perf record` is ended, and the recording that then
 * arrives exists nowhere else. So the first one only ends the program that writes the pipe.
 */
#ifndef INJECT_CLI_INTERRUPT_H
#define INJECT_CLI_INTERRUPT_H

#include <stdbool.h>

/* Call it before any thread is started. It does nothing unless the input is a pipe. */
void interrupt_defer(const char *input, bool quiet);

/* For input that turns out to be a copy of a file. An earlier Ctrl-C takes effect now. */
void interrupt_stop_deferring(void);

bool interrupt_was_deferred(void);

#endif
