#include "inject/output/profile/intake.h"

#include "base/search.h"
#include "decode/isa/instruction.h"

static uint64_t inside(const struct intake *intake, uint64_t address)
{
	return binary_has_code_at(intake->binary, address) ? address : OUTSIDE;
}

/* Where there is no code, it gives 0, which is undefined. */
static uint32_t opcode_at(const struct intake *intake, uint64_t address)
{
	const struct image *image = intake->file->image;
	uint64_t linked = address + intake->file->text_address;
	const struct segment *segment =
		segment_at(image->segments.items, image->segments.count, linked);

	if (!segment || segment->size - (linked - segment->address) < 4 ||
	    !binary_has_code_at(intake->binary, address))
		return 0;
	return a64_opcode_at(image_read(image, segment->offset + linked - segment->address, 4));
}

static bool follows_call(const struct intake *intake, uint64_t address)
{
	return kind_is_call(a64_classify(opcode_at(intake, address - 4), false).kind);
}

/*
 * BOLT has an edge from a call to the block after it. Its releases disagree on how a return is
 * marked, but all of them count that edge for a range that starts at the call.
 */
static void add_run(struct intake *intake, uint64_t first, uint64_t last, uint64_t count,
		    uint64_t returns)
{
	struct binary *binary = intake->binary;

	if (intake->format == TI_FORMAT_BOLT && returns && follows_call(intake, first)) {
		lines_add(&binary->ranges, (struct line){ first - 4, last, returns, 0 });
		count -= returns;
	}
	if (count)
		lines_add(&binary->ranges, (struct line){ first, last, count, 0 });
	binary->has_runs = true;
}

/*
 * The compilers' tools want branches only to count calls. autofdo cannot be told of an end in
 * another binary: it has no use for one, and asserts that each offset lies in a segment.
 */
static bool takes_branch(enum ti_format format, uint32_t flags, uint64_t from, uint64_t to)
{
	if (flags & RANGE_NOT_TAKEN && format != TI_FORMAT_BOLT)
		return false;
	return format == TI_FORMAT_AUTOFDO ? from != OUTSIDE && to != OUTSIDE
					   : from != OUTSIDE || to != OUTSIDE;
}

static unsigned source_of(uint32_t flags)
{
	if (flags & (RANGE_SAMPLED | RANGE_SAMPLED_BRANCH))
		return FROM_SPE;
	return flags & RANGE_FROM_BRBE ? FROM_BRBE : FROM_ETM;
}

static uint64_t count_if(const struct range_count *counted, uint32_t flag)
{
	return counted->range.flags & flag ? counted->count : 0;
}

void intake_add(struct intake *intake, const struct range_count *counted)
{
	const struct range *range = &counted->range;
	uint64_t first = inside(intake, range->first), last = inside(intake, range->last);
	uint64_t target = inside(intake, range->target), count = counted->count;
	uint32_t flags = range->flags;

	intake->binary->sources |= source_of(flags);
	if (flags & RANGE_RAN && first != OUTSIDE && last != OUTSIDE)
		add_run(intake, first, last, count, count_if(counted, RANGE_AFTER_RETURN));
	if (flags & RANGE_SAMPLED && last != OUTSIDE)
		lines_add(&intake->sampled,
			  (struct line){ last, last, count,
					 count_if(counted, RANGE_SAMPLED_BRANCH) });
	if (!(flags & RANGE_BRANCHES))
		return;
	if (takes_branch(intake->format, flags, last, target))
		lines_add(&intake->binary->branches,
			  (struct line){ last, target, count,
					 count_if(counted, RANGE_MISPREDICTED) });
	if (flags & RANGE_SAMPLED_BRANCH && target % 4 == 0 &&
	    !a64_is_undefined(opcode_at(intake, target)))
		lines_add(&intake->reached, (struct line){ target, target, count,
							   count_if(counted, RANGE_MAY_RETURN) });
}

/* The records overrule the file, as a kernel patches branches in and out. */
static bool is_branch(const struct intake *intake, uint64_t address)
{
	const struct line *sampled = intake->sampled.list.items;
	size_t count = intake->sampled.list.count, at;

	PARTITION(at, count, sampled[at].from < address);
	if (at < count && sampled[at].from == address)
		return sampled[at].subtotal;
	return kind_is_branch(a64_classify(opcode_at(intake, address), false).kind);
}

static uint64_t end_of_run(const struct intake *intake, uint64_t address)
{
	while (!is_branch(intake, address) && !a64_is_undefined(opcode_at(intake, address + 4)))
		address += 4;
	return address;
}

/*
 * After a branch, taken or not, the code runs straight to the next one. Each instruction that runs
 * lies in one such run, and SPE samples all branches alike, so the runs give each its true share.
 * The previous target, which newer cores record, would only count the same instructions again.
 */
static void add_proven_runs(struct intake *intake)
{
	uint64_t last = 0;

	for (size_t i = 0; i < intake->reached.list.count; i++) {
		const struct line *start = &intake->reached.list.items[i];

		/* They are in order, so one that starts within the last run ends with it. */
		if (!i || start->from > last)
			last = end_of_run(intake, start->from);
		add_run(intake, start->from, last, start->count, start->subtotal);
	}
}

/* Where no branch was sampled, as with a filter for loads, each stands for itself as a range. */
static void add_sampled_instructions(struct intake *intake)
{
	for (size_t i = 0; i < intake->sampled.list.count; i++) {
		struct line line = intake->sampled.list.items[i];

		if (intake->format == TI_FORMAT_AUTOFDO)
			lines_add(&intake->binary->addresses, line);
		if (intake->format != TI_FORMAT_BOLT && !intake->reached.list.count)
			lines_add(&intake->binary->ranges, line);
	}
}

void intake_finish(struct intake *intake)
{
	lines_sort(&intake->sampled);
	lines_sort(&intake->reached);
	add_proven_runs(intake);
	add_sampled_instructions(intake);
	vec_free(&intake->sampled.list);
	vec_free(&intake->reached.list);
}
