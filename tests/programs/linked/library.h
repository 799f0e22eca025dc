#ifndef TESTS_PROGRAMS_LINKED_LIBRARY_H
#define TESTS_PROGRAMS_LINKED_LIBRARY_H

/* Calls `visit` with each number below `count`, and adds up the results. */
unsigned for_each(unsigned count, unsigned (*visit)(unsigned number));

#endif
