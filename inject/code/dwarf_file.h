/*
 * A file's DWARF, opened for libdw. Most of it is units and their line programs, and of those only
 * what is asked for is read from the disk. For one thread at a time.
 */
#ifndef INJECT_CODE_DWARF_FILE_H
#define INJECT_CODE_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "inject/code/search.h"

struct dwarf_file;

/* Of a file that has its image, or NULL. It reads little, and outlives the search. */
struct dwarf_file *dwarf_file_find(struct search *search, const struct code_file *code);

/* The DWARF in a linked ELF file itself. */
struct dwarf_file *dwarf_file_of(struct image *image) NEVER_NULL;

/* `file` may be NULL. */
void dwarf_file_free(struct dwarf_file *file);

/*
 * Once. NULL, with a note, if it cannot be read. Each unit's header and first entry are then at
 * hand. A module's code has the addresses at which it ran.
 */
Dwarf *dwarf_file_open(struct dwarf_file *file);

/* These read the rest of the unit that holds an entry, and the line program of a unit. */
void dwarf_file_need_unit(struct dwarf_file *file, Dwarf_Die *entry);
void dwarf_file_need_lines(struct dwarf_file *file, Dwarf_Die *unit);

#endif
