#include "inject/code/patch_sites.h"

#include "decode/isa/instruction.h"

#define MOV_X9_X30 0xaa1e03e9U
#define ADD_X9_X30_0 0x910003c9U
#define RET_X9 0xd65f0120U

#define CALLBACK_FLAG 0x8000U

enum {
	NO_CAPABILITY = 0xffff,
	ALTERNATIVE_SIZE = 12,
	JUMP_LABEL_SIZE = 16,
	MAX_FTRACE_CALLER_INSTRUCTIONS = 128,
};

static uint64_t take_address(struct patch_table *table)
{
	uint64_t address = table->address + (uint64_t)(int64_t)(int32_t)take32(&table->entries);

	table->address += 4;
	return address;
}

static const uint8_t *take_rest(struct patch_table *table, size_t size)
{
	table->address += size;
	return take_bytes(&table->entries, size);
}

static void add_patch(struct patches *patches, const uint8_t *at, uint32_t opcode,
		      enum patch_form form)
{
	*vec_add(&patches->list) =
		(struct patch){ .at = at, .opcode = opcode, .form = (uint8_t)form };
}

static bool takes_atom(uint32_t opcode)
{
	return a64_classify(opcode, true).kind != KIND_PLAIN;
}

/* `after` is there if the CPU has the capability. Plain instructions are all alike to us. */
static void add_choice(struct patches *patches, const uint8_t *at, uint32_t before, uint32_t after,
		       unsigned capability)
{
	before = takes_atom(before) ? before : A64_NOP;
	after = takes_atom(after) ? after : A64_NOP;
	if (before == after)
		return;
	*vec_add(&patches->list) = (struct patch){ at, before, PATCH_KNOWN,
						   patch_condition(capability, false), false };
	*vec_add(&patches->list) =
		(struct patch){ at, after, PATCH_KNOWN, patch_condition(capability, true), false };
}

struct alternative {
	const uint8_t *code;
	unsigned size, capability;
};

/*
 * A function writes the code. In Linux those write NOPs over branches and barriers, or one plain
 * instruction over another. The exception writes a jump at the end of a run of NOPs.
 */
static void add_callback(struct patches *patches, struct alternative site)
{
	unsigned nops = 0;

	for (const uint8_t *at = site.code; at + 4 <= site.code + site.size; at += 4) {
		nops += a64_opcode_at(at) == A64_NOP;
		add_choice(patches, at, a64_opcode_at(at), A64_NOP, site.capability);
	}
	if (nops > 1 && 4 * nops == site.size)
		add_patch(patches, site.code + site.size - 4, A64_NOP, PATCH_UNKNOWN);
}

/* A branch that leaves the replacement keeps its target when that is moved by `shift`. */
static void add_replacement(struct patches *patches, struct alternative site,
			    const uint8_t *replacement, uint64_t shift)
{
	for (unsigned at = 0; at + 4 <= site.size; at += 4) {
		uint32_t opcode = a64_opcode_at(replacement + at);
		uint64_t distance = (uint64_t)(int64_t)a64_classify(opcode, false).displacement;
		bool leaves = at + distance > site.size;

		if (leaves)
			opcode = a64_retarget(opcode, distance - shift);
		if (leaves && opcode == A64_UDF)
			add_patch(patches, site.code + at, A64_NOP, PATCH_UNKNOWN);
		else
			add_choice(patches, site.code + at, a64_opcode_at(site.code + at), opcode,
				   site.capability);
	}
}

/* An entry is the place, the replacement, a CPU capability and the sizes of the first two. */
static void add_alternative(struct image *image, struct patch_table *table)
{
	uint64_t place = take_address(table), source = take_address(table);
	unsigned capability = take16(&table->entries) & ~CALLBACK_FLAG;
	const uint8_t *sizes = take_rest(table, 2), *replacement;
	struct alternative site = { place % 4 ? NULL : image_bytes_at(image, place, sizes[0]),
				    sizes[0], capability };

	table->address += 2;
	if (!site.code)
		return;
	replacement = sizes[1] == site.size ? image_bytes_at(image, source, site.size) : NULL;
	/* All other callbacks choose for themselves whether to patch. */
	if (!replacement && source != image->layout.patch_nops)
		site.capability = NO_CAPABILITY;
	if (replacement)
		add_replacement(&image->patches, site, replacement, place - source);
	else
		add_callback(&image->patches, site);
}

/* An entry is the place, the branch's target and the key. */
static struct jump_label take_jump_label(struct patch_table *table)
{
	struct jump_label label;

	label.place = take_address(table);
	label.target = take_address(table);
	take_rest(table, JUMP_LABEL_SIZE - 8);
	return label;
}

static void add_jump_label(struct patches *patches, const struct image *image, uint64_t slide,
			   struct jump_label label)
{
	const uint8_t *code = label.place % 4 ? NULL : image_locate(image, label.place + slide, 4);
	uint32_t jump = a64_retarget(A64_B, label.target - label.place);

	if (code && jump != A64_UDF)
		add_choice(patches, code, A64_NOP, jump, NO_CAPABILITY);
}

static int by_place(const void *left, const void *right)
{
	const struct patch *a = left, *b = right;

	if (a->at != b->at)
		return a->at < b->at ? -1 : 1;
	if (a->form != b->form)
		return a->form < b->form ? -1 : 1;
	if (a->condition != b->condition)
		return a->condition < b->condition ? -1 : 1;
	return (a->opcode > b->opcode) - (a->opcode < b->opcode);
}

static void sort_patches(struct patches *patches)
{
	struct patch *items = patches->list.items;
	size_t count = 0;

	if (patches->list.count)
		qsort(items, patches->list.count, sizeof(*items), by_place);
	for (size_t i = 0; i < patches->list.count; i++) {
		if (!count || by_place(&items[count - 1], &items[i]))
			items[count++] = items[i];
	}
	patches->list.count = count;
}

void patch_sites_find(struct image *image, struct patch_table alternatives,
		      struct patch_table jump_labels)
{
	while (alternatives.entries.left >= ALTERNATIVE_SIZE)
		add_alternative(image, &alternatives);
	while (jump_labels.entries.left >= JUMP_LABEL_SIZE) {
		*vec_add(&image->jump_labels) = take_jump_label(&jump_labels);
		add_jump_label(&image->patches, image, 0, *vec_last(&image->jump_labels));
	}
	sort_patches(&image->patches);
}

static struct patch_table table_in_section(const struct image *image, const char *name)
{
	GElf_Shdr header;
	size_t index;
	const uint8_t *bytes = image_section(image, name, &header, &index);

	if (!bytes)
		return (struct patch_table){ 0 };
	return (struct patch_table){ cursor_over(bytes, header.sh_size, image->big_endian),
				     header.sh_addr };
}

static struct patch_table table_between(const struct image *image, uint64_t start, uint64_t end)
{
	const uint8_t *bytes = start ? image_bytes_at(image, start, end - start) : NULL;

	if (!bytes)
		return (struct patch_table){ 0 };
	return (struct patch_table){ cursor_over(bytes, end - start, image->big_endian), start };
}

/*
 * Trace that has run through a call of ftrace need not contradict the code without it. So the
 * return from ftrace is made an instruction that cannot run, which shows that ftrace is live.
 */
static void forbid_ftrace(struct image *image)
{
	uint64_t start = image->layout.ftrace_caller;

	for (uint64_t i = 0; start && start % 4 == 0 && i < MAX_FTRACE_CALLER_INSTRUCTIONS; i++) {
		const uint8_t *code = image_bytes_at(image, start + 4 * i, 4);

		if (code && a64_opcode_at(code) == RET_X9) {
			add_patch(&image->patches, code, A64_UDF, PATCH_KNOWN);
			return;
		}
	}
}

static void add_to_layout(void *layout, const char *name, const GElf_Sym *symbol)
{
	kernel_layout_add(layout, name, symbol->st_value);
}

void patch_sites_find_in_vmlinux(struct image *image)
{
	struct patch_table jump_labels;

	if (image->has_layout)
		return;
	image->has_layout = true;
	image_each_symbol(image, add_to_layout, &image->layout);
	if (image->machine != EM_AARCH64)
		return;
	/* The kernel's linker script puts the jump labels among other data. */
	jump_labels = table_between(image, image->layout.jump_table, image->layout.jump_table_end);
	forbid_ftrace(image);
	patch_sites_find(image, table_in_section(image, ALTERNATIVES_SECTION),
			 jump_labels.address ? jump_labels
					     : table_in_section(image, JUMP_LABELS_SECTION));
}

/* The compiler starts a function with two NOPs. Linux saves the link register in the first. */
static bool is_ftrace_site(uint32_t before, uint32_t opcode)
{
	if (before == MOV_X9_X30 || before == ADD_X9_X30_0)
		return opcode == A64_NOP || a64_classify(opcode, false).kind == KIND_CALL;
	return before == A64_NOP && opcode == A64_NOP;
}

static void add_unlikely_patch(struct patches *patches, const uint8_t *at, uint32_t opcode,
			       enum patch_form form)
{
	add_patch(patches, at, opcode, form);
	vec_last(&patches->list)->is_unlikely = true;
}

/* The call is of ftrace, perhaps through a veneer, or of a trampoline that BPF has made. */
static void add_ftrace_site(struct patches *patches, const uint8_t *at, uint64_t distance)
{
	uint32_t call = a64_retarget(A64_BL, distance);

	add_patch(patches, at, a64_opcode_at(at), PATCH_KNOWN);
	add_unlikely_patch(patches, at, A64_NOP, PATCH_UNKNOWN);
	if (a64_opcode_at(at) != A64_NOP)
		add_unlikely_patch(patches, at, A64_NOP, PATCH_KNOWN);
	if (call != A64_UDF && call != a64_opcode_at(at))
		add_unlikely_patch(patches, at, call, PATCH_KNOWN);
}

static void add_ftrace_sites(struct patches *patches, const struct live_code *code,
			     const struct segment *segment)
{
	uint64_t start = round_up(max64(code->start, segment->address), 4);
	uint64_t end = min64(code->end, segment->address + segment->size);
	const uint8_t *bytes = start < end ? image_bytes_at(code->image, start, end - start) : NULL;

	for (uint64_t at = 4; bytes && at + 4 <= end - start; at += 4) {
		uint32_t opcode = a64_opcode_at(bytes + at);

		if (is_ftrace_site(a64_opcode_at(bytes + at - 4), opcode))
			add_ftrace_site(patches, bytes + at, code->ftrace_caller - (start + at));
		else if (start + at == code->ftrace_call &&
			 a64_classify(opcode, false).kind == KIND_CALL)
			add_patch(patches, bytes + at, A64_NOP, PATCH_UNKNOWN);
	}
}

void patch_sites_find_live(struct patches *patches, const struct live_code *code)
{
	const struct image *image = code->image, *file = code->file;
	struct patch_table table = table_between(image, code->jump_table, code->jump_table_end);

	for (size_t i = 0; i < image->patches.list.count; i++) {
		if (image->patches.list.items[i].opcode != A64_UDF)
			*vec_add(&patches->list) = image->patches.list.items[i];
	}
	for (size_t i = 0; file && file != image && i < file->jump_labels.count; i++)
		add_jump_label(patches, image, code->slide, file->jump_labels.items[i]);
	while (table.entries.left >= JUMP_LABEL_SIZE)
		add_jump_label(patches, image, 0, take_jump_label(&table));
	for (size_t i = 0; i < image->segments.count; i++) {
		if (image->segments.items[i].is_executable)
			add_ftrace_sites(patches, code, &image->segments.items[i]);
	}
	sort_patches(patches);
}
