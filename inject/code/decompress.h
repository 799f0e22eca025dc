/* Unpacking compressed kernel modules and MiniDebugInfo. */
#ifndef INJECT_CODE_DECOMPRESS_H
#define INJECT_CODE_DECOMPRESS_H

#include "base/bytes.h"

/* False, leaving `plain` empty, unless the bytes are a sound gzip, xz or zstd file. */
bool decompress(const uint8_t *bytes, size_t size, struct buffer *plain);

#endif
