/* A debuginfod server on the loopback address, which ends with the test. */
#ifndef TESTS_RIG_CODE_SERVER_H
#define TESTS_RIG_CODE_SERVER_H

/*
 * Serves a file as the executable with this build ID, and answers all else with 404. It appends
 * each path that is asked for to the file "requests". Commands that follow will ask it.
 */
void code_server_use(const char *build_id, const char *file);
/* The same, as its debug file. */
void code_server_use_debug_file(const char *build_id, const char *file);

/* For the `lacks` of a test. */
const char *lacks_debuginfod(void);

#endif
