#ifndef TESTS_PROGRAMS_SEPARATE_H
#define TESTS_PROGRAMS_SEPARATE_H

/* Keeps a function under its own name: not inlined, cloned, merged or left out. */
#if __has_attribute(noipa)
#define SEPARATE __attribute__((noipa))
#else
#define SEPARATE __attribute__((noinline))
#endif

#endif
