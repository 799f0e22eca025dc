/* A library that Android maps from inside an APK. simpleperf names it "base.apk!/lib/...". */
#ifndef INJECT_CODE_ZIP_ENTRY_H
#define INJECT_CODE_ZIP_ENTRY_H

#include "inject/code/image.h"

#define ZIP_SEPARATOR "!/"

/* "/data/base.apk!/lib/x.so" as "/data/base.apk", to be freed, and "!/lib/x.so". Or NULL. */
char *zip_split_path(const char *path, const char **entry);

/* As stat() of the archive. False, with errno as it was, if the path names no entry. */
bool zip_archive_status(const char *path, struct stat *status);

/* `path` holds the separator. On failure, NULL and errno. */
struct image *zip_entry_open(const char *path);

#endif
