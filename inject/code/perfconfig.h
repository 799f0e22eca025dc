/* The one setting of perf's configuration that bears on finding code. */
#ifndef INJECT_CODE_PERFCONFIG_H
#define INJECT_CODE_PERFCONFIG_H

/*
 * buildid.dir from the file `only`, or else from `home`/.perfconfig or /etc/perfconfig. Either may
 * be NULL. Free it; or NULL.
 */
char *perfconfig_buildid_dir(const char *only, const char *home);

#endif
