#include "inject/output/tables/code_counts.h"

#include "base/sort.h"
#include "decode/isa/instruction.h"

/* An instruction at which something is counted. Those between two points only run on. */
struct count_point {
	uint64_t address;
	uint64_t starts, ends; /* of ranges, before and after the instruction */
	uint64_t taken, mispredicts;
	const struct tally *tally;
	int64_t thumb_change; /* in the number of distinct ranges of Thumb code that go on */
};

void code_counts_add_range(struct code_counts *counts, const struct range_count *counted)
{
	const struct range *range = &counted->range;
	bool has_run = range->flags & RANGE_RAN && range->first < range->last;
	bool is_thumb =
		has_run && range->last - range->first != 4 * (uint64_t)(range->instructions - 1);
	uint64_t count = counted->count;

	/* This is a branch's arrival from another binary. */
	if (range->last == OUTSIDE)
		return;
	counts->has_predictions |= !!(range->flags & RANGE_FROM_BRBE);
	if (has_run)
		*vec_add(&counts->points) = (struct count_point){ .address = range->first,
								  .starts = count,
								  .thumb_change = is_thumb };
	/* BRBE's oldest entry has no run before it, but its branch has run. */
	*vec_add(&counts->points) = (struct count_point){
		.address = range->last,
		.starts = has_run ? 0 : count,
		.ends = count,
		.taken = range->flags & RANGE_BRANCHES ? count : 0,
		.mispredicts = range->flags & RANGE_MISPREDICTED ? count : 0,
		.thumb_change = -(int64_t)is_thumb,
	};
}

void code_counts_add_tally(struct code_counts *counts, uint64_t address, const struct tally *tally)
{
	*vec_add(&counts->points) = (struct count_point){ .address = address, .tally = tally };
}

static void join_points(struct code_counts *counts)
{
	struct count_point *points;
	size_t kept = 0;

	if (counts->joined == counts->points.count)
		return;
	points = vec_sort(&counts->points, address);
	for (const struct count_point *more = points; more < points + counts->points.count;
	     more++) {
		struct count_point *point;

		if (!kept || points[kept - 1].address != more->address) {
			points[kept++] = *more;
			continue;
		}
		point = &points[kept - 1];
		point->starts += more->starts;
		point->ends += more->ends;
		point->taken += more->taken;
		point->mispredicts += more->mispredicts;
		point->tally = point->tally ? point->tally : more->tally;
		point->thumb_change += more->thumb_change;
	}
	counts->joined = counts->points.count = kept;
}

void code_counts_compact(struct code_counts *counts)
{
	if (counts->points.count > 2 * counts->joined)
		join_points(counts);
}

void code_counts_free(struct code_counts *counts)
{
	vec_free(&counts->points);
}

/*
 * Only the code tells a branch that was never taken, and a plain dump may be of any instruction
 * set. An exception return is not counted as a branch.
 */
static bool is_a64_branch(const struct build *build, uint64_t address)
{
	const uint8_t *code = build_code(build, address, 4);
	enum instruction_kind kind;

	if (!code ||
	    (build->code->elf ? build->code->machine != EM_AARCH64 : !build->code->segments.count))
		return false;
	kind = a64_classify(a64_opcode_at(code), false).kind;
	return kind_is_branch(kind) && kind != KIND_EXCEPTION_RETURN;
}

static struct counted_instruction instruction_at(const struct code_counts *counts,
						 const struct build *build,
						 const struct count_point *point, uint64_t running)
{
	const struct tally *tally = point->tally;
	struct counted_instruction instruction = {
		.address = point->address,
		.count = running,
		.is_branch = point->taken || (running && is_a64_branch(build, point->address)),
		.has_predictions = counts->has_predictions || tally,
		.taken = point->taken,
		.mispredicts = point->mispredicts,
		.tally = tally,
	};

	if (tally) {
		instruction.count += tally->records;
		instruction.is_branch |= tally_count(tally, FACT_BRANCH) != 0;
		instruction.taken += tally_count(tally, FACT_TAKEN);
		instruction.mispredicts += tally_count(tally, FACT_MISPREDICTED);
	}
	return instruction;
}

static unsigned size_at(const struct build *build, uint64_t address, bool is_thumb)
{
	const uint8_t *code = is_thumb ? build_code(build, address, 2) : NULL;

	return code ? t32_size_at(code) : 4;
}

void code_counts_each(struct code_counts *counts, const struct build *build,
		      void (*visit)(void *context, const struct counted_instruction *instruction),
		      void *context)
{
	uint64_t running = 0;
	int64_t thumb = 0;

	join_points(counts);
	for (size_t i = 0; i < counts->points.count; i++) {
		const struct count_point *point = &counts->points.items[i];
		struct counted_instruction instruction =
			instruction_at(counts, build, point, running += point->starts);

		visit(context, &instruction);
		running -= point->ends;
		thumb += point->thumb_change;
		/* While a range runs, the point of its end is still to come. */
		for (uint64_t at = point->address;
		     running && point[1].address - at > size_at(build, at, thumb);) {
			at += size_at(build, at, thumb);
			instruction = instruction_at(
				counts, build, &(struct count_point){ .address = at }, running);
			visit(context, &instruction);
		}
	}
}
