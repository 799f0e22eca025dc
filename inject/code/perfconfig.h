/* The one setting of perf's configuration that bears on finding code. */
#ifndef INJECT_CODE_PERFCONFIG_H
#define INJECT_CODE_PERFCONFIG_H

/* buildid.dir from $PERF_CONFIG, or else ~/.perfconfig or /etc/perfconfig. Free it; or NULL. */
char *perfconfig_buildid_dir(void);

#endif
