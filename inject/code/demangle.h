#ifndef INJECT_CODE_DEMANGLE_H
#define INJECT_CODE_DEMANGLE_H

/* A C++ or Rust name as its source has it, or else a copy. To be freed. */
char *demangle(const char *name);

#endif
