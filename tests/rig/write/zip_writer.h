#ifndef TESTS_RIG_WRITE_ZIP_WRITER_H
#define TESTS_RIG_WRITE_ZIP_WRITER_H

#include "tests/rig/util.h"

/* Writes an archive with one entry, which is stored as an APK stores its libraries. */
void zip_write(const char *path, const char *name, struct rig_span contents);

#endif
