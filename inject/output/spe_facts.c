#include "inject/output/spe_facts.h"

#include <string.h>

#include "base/alloc.h"
#include "base/digits.h"

const char *spe_source_name(uint64_t source)
{
	/* The first whose bits are all set. */
	static const struct {
		uint64_t bits;
		const char *name;
	} levels[] = {
		{ MEM_L1 | MEM_HIT, "L1" },
		{ MEM_L2 | MEM_PEER, "peer core" },
		{ MEM_L2 | MEM_HIT, "L2" },
		{ MEM_L3 | MEM_PEER, "cluster" },
		{ MEM_L3 | MEM_HIT, "L3" },
		{ MEM_LOCAL_RAM, "RAM" },
		{ MEM_REMOTE_RAM, "remote RAM" },
		{ MEM_OTHER_CLUSTER, "other cluster" },
		{ MEM_REMOTE, "remote" },
		{ MEM_FILL_BUFFER, "fill buffer" },
		{ MEM_IO, "I/O" },
		{ MEM_L1 | MEM_MISS, "L1 miss" },
		{ MEM_L2 | MEM_MISS, "L2 miss" },
		{ MEM_L3 | MEM_MISS, "L3 miss" },
	};

	for (size_t i = 0; source && i < ARRAY_SIZE(levels); i++) {
		if ((source & levels[i].bits) == levels[i].bits)
			return levels[i].name;
	}
	return NULL;
}

/* The operation packet's payload has the word if its bits under the mask have that value. */
struct word {
	uint8_t mask, value;
	const char *text;
};

static const struct word branch_words[] = {
	{ SPE_BRANCH_CONDITIONAL, SPE_BRANCH_CONDITIONAL, " conditional" },
	{ SPE_BRANCH_INDIRECT, SPE_BRANCH_INDIRECT, " indirect" },
	{ SPE_BRANCH_ROLE, SPE_BRANCH_CALL, " call" },
	{ SPE_BRANCH_ROLE, SPE_BRANCH_RETURN, " return" },
	{ 0x04, 0x04, " gcs" },
	{ 0 },
};

static const struct word access_words[] = {
	{ 0xfe, 0x04, " simd" },
	{ 0xfe, 0x10, " unspecified" },
	{ 0xfe, 0x14, " tag" },
	{ 0xfe, 0x20, " memcpy" },
	{ 0xff, 0x25, " memset" },
	{ 0xfe, 0x30, " sysreg" },
	{ 0xfa, 0x40, " gcs" },
	{ 0xe6, 0x06, " atomic" },
	{ 0xea, 0x0a, " exclusive" },
	{ 0xf2, 0x12, " acquire-release" },
	{ 0x0a, 0x08, " sve" },
	{ 0x0e, 0x0c, " predicated" },
	{ 0x8a, 0x88, " gather-scatter" },
	{ 0 },
};

static const struct word other_words[] = {
	{ 0xf9, 0x01, " conditional" },
	{ 0x89, 0x08, " sve" },
	{ 0x89, 0x88, " sme" },
	{ 0x8d, 0x0c, " predicated" },
	{ 0xfa, 0x02, " float" },
	{ 0x0b, 0x0a, " float" },
	{ 0 },
};

char *spe_put_operation(char *at, const struct spe_record *record)
{
	bool accesses = record->operation == SPE_LOAD || record->operation == SPE_STORE;
	const struct word *word = accesses			    ? access_words
				  : record->operation == SPE_BRANCH ? branch_words
								    : other_words;
	uint8_t detail = record->detail;

	at = stpcpy(at, spe_operation_name(record->operation));
	for (; detail && word->text; word++) {
		if ((detail & word->mask) == word->value)
			at = stpcpy(at, word->text);
	}
	if (accesses ? (detail & 0x0a) == 0x08
		     : record->operation == SPE_SIMD && (detail & 0x89) == 0x08)
		at = stpcpy(put_decimal(stpcpy(at, " "), 32U << (detail >> 4 & 7)), "-bit");
	return at;
}
