/* A library that Android maps from inside an APK. simpleperf names it "base.apk!/lib/...". */
#ifndef INJECT_CODE_ZIP_ENTRY_H
#define INJECT_CODE_ZIP_ENTRY_H

#include "inject/code/image.h"

#define ZIP_SEPARATOR "!/"

/* `path` holds the separator. On failure, NULL and errno. */
struct image *zip_entry_open(const char *path);

#endif
