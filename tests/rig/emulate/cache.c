#include "tests/rig/emulate/cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/command.h"

enum {
	MAX_LINES = 2048
};

struct cache {
	unsigned line_bits, sets, ways;
	uint64_t lines[MAX_LINES]; /* of each set, the most recent first; 1 + their number */
};

static bool misses(struct cache *cache, uint64_t address)
{
	uint64_t line = 1 + (address >> cache->line_bits);
	uint64_t *set = &cache->lines[line % cache->sets * cache->ways];
	unsigned way = 0;
	bool is_miss;

	while (way + 1 < cache->ways && set[way] != line)
		way++;
	is_miss = set[way] != line;
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = line;
	return is_miss;
}

static int by_pc(const void *left, const void *right)
{
	const struct access *a = left, *b = right;

	if (a->pc != b->pc)
		return a->pc < b->pc ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

struct accesses accesses_record(const char *program, const char *arguments)
{
	static struct cache l1, llc, tlb;
	struct accesses accesses = { 0 };
	struct rig_span log;

	l1 = (struct cache){ .line_bits = 6, .sets = 64, .ways = 4 };
	llc = (struct cache){ .line_bits = 6, .sets = 256, .ways = 8 };
	tlb = (struct cache){ .line_bits = 12, .sets = 1, .ways = 16 };
	must(run_shell(
		"env -i \"$(command -v qemu-aarch64)\" -cpu cortex-a76 -seed 1 -plugin '%s,to=accesses' '%s' %s",
		tool_path("plugins/log_accesses.so"), program, arguments));
	log = rig_map_file("accesses");
	unlink("accesses");
	while (log.size) {
		struct access *access = RIG_APPEND(accesses.list, accesses.count);

		access->pc = rig_u64_at(span_take(&log, sizeof(uint64_t)).data);
		access->address = rig_u64_at(span_take(&log, sizeof(uint64_t)).data);
		access->misses_tlb = misses(&tlb, access->address);
		access->misses_l1 = misses(&l1, access->address);
		access->misses_llc = access->misses_l1 && misses(&llc, access->address);
	}
	if (!accesses.list)
		rig_fail("%s made no access to memory", program);
	qsort(rig_keep(accesses.list), accesses.count, sizeof(*accesses.list), by_pc);
	return accesses;
}

static size_t count_below(struct accesses accesses, uint64_t pc)
{
	size_t low = 0, high = accesses.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (accesses.list[middle].pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct access *accesses_pick(struct accesses accesses, uint64_t pc, uint64_t number)
{
	size_t first = count_below(accesses, pc), end = count_below(accesses, pc + 1);

	return first < end ? &accesses.list[first + number % (end - first)] : NULL;
}
