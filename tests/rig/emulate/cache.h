/*
 * A program's loads and stores, played through a small model of a memory system: 16 KiB of level 1,
 * 128 KiB of last-level cache, and a TLB of 16 pages. Each evicts what was used longest ago, and
 * nothing is prefetched. The addresses are true; the misses are those of the model.
 */
#ifndef TESTS_RIG_EMULATE_CACHE_H
#define TESTS_RIG_EMULATE_CACHE_H

#include "tests/rig/util.h"

struct access {
	uint64_t pc, address;
	bool misses_l1, misses_llc, misses_tlb;
};

/* By their instruction's address. They are never freed. */
struct accesses {
	struct access *list;
	size_t count;
};

/* Runs a program that has one thread under qemu-aarch64. `arguments` are for a shell. */
struct accesses accesses_record(const char *program, const char *arguments);

/* One of those that the instruction made, chosen by that number; NULL if it made none. */
const struct access *accesses_pick(struct accesses accesses, uint64_t pc, uint64_t number);

#endif
