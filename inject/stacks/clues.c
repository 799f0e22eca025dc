#include "inject/stacks/clues.h"

#include "inject/code/landing_pads.h"

enum {
	MAX_CLUED_BYTES = 1 << 30,
	MAX_LOOK_BACK = 64, /* in instructions, as are the next */
	MAX_SET_UP = 4,
	MAX_SYSCALL_SET_UP = 16,
	MAX_LEAVER = 64,
	MAX_RESUMPTION = 3,
	MAX_HANDLER_DISTANCE = 4096,
	FRAME_POINTER = 29,
	STACK_POINTER = 31,
	SYSCALL_SIGRETURN = 139,
	SYSCALL_CLONE = 220,
	SYSCALL_CLONE3 = 435,
};

#define A64_BRANCH_TO_SELF 0x14000000U
#define A64_BR_X17 0xd61f0220U

static struct image *image_of(const struct site *site)
{
	return file_original(site->file)->image;
}

/* It is 0, an undefined one, where the file has none. */
static uint32_t opcode_at(const struct site *site, uint64_t address)
{
	const struct image *image = image_of(site);
	const uint8_t *code = image && image->machine == EM_AARCH64
				      ? image_bytes_at(image, address - site->bias, 4)
				      : NULL;

	return code ? a64_opcode_at(code) : 0;
}

static unsigned destination(uint32_t opcode)
{
	return opcode & 31;
}

static unsigned source(uint32_t opcode)
{
	return opcode >> 5 & 31;
}

/* ADD and SUB with an immediate or an extended register, in which register 31 is SP. */
static bool is_sum(uint32_t opcode)
{
	return (opcode & 0xbf800000) == 0x91000000 || (opcode & 0xbfe00000) == 0x8b200000;
}

static bool is_load(uint32_t opcode)
{
	return (opcode & 0xffc00000) == 0xf9400000;
}

/* Whether straight code cannot come through it, or loses its registers there. */
static bool ends_look_back(uint32_t opcode)
{
	return a64_is_undefined(opcode) || a64_classify(opcode, false).kind >= KIND_CALL;
}

/* The last instruction before `address` that gives SP another register's value; or 0. */
static uint64_t find_move_to_sp(const struct site *site, uint64_t address)
{
	for (unsigned i = 0; i < MAX_LOOK_BACK; i++) {
		uint32_t opcode = opcode_at(site, address -= 4);

		if (ends_look_back(opcode))
			break;
		if (is_sum(opcode) && destination(opcode) == STACK_POINTER &&
		    source(opcode) != STACK_POINTER)
			return source(opcode) == FRAME_POINTER ? 0 : address;
	}
	return 0;
}

/* The sum or load that has set the register which that move reads; or 0. */
static uint32_t find_set_up(const struct site *site, uint64_t move)
{
	unsigned wanted = source(opcode_at(site, move));

	for (uint64_t i = 1; i <= MAX_SET_UP; i++) {
		uint32_t opcode = opcode_at(site, move - 4 * i);

		if ((is_sum(opcode) || is_load(opcode)) && destination(opcode) == wanted)
			return opcode;
	}
	return 0;
}

static bool has_no_way_back(const struct site *site, struct bounds function)
{
	if (!function.size || function.size > UINT64_C(4) * MAX_LEAVER)
		return false;
	for (uint64_t at = 0; at < function.size; at += 4) {
		if (a64_classify(opcode_at(site, function.start + at), false).kind >=
		    KIND_INDIRECT_JUMP)
			return false;
	}
	return true;
}

static bool loads_sp(const struct target *branch, enum instruction_kind kind)
{
	uint64_t move = find_move_to_sp(branch->site, branch->address);
	uint32_t set_up = move ? find_set_up(branch->site, move) : 0;
	struct bounds function;

	/* Large frames and alloca() work out the new SP from the old one. */
	if (!move || (is_sum(set_up) && source(set_up) == STACK_POINTER))
		return false;
	if (kind_is_call(kind))
		return is_load(set_up) && has_no_way_back(branch->site, target_bounds(branch));
	function = target_bounds(branch);
	return !function.size || bounds_have(function, move);
}

/* gcc and clang add four times an entry of the table to an address. */
static bool dispatches(const struct target *jump)
{
	uint32_t opcode = opcode_at(jump->site, jump->address);
	uint32_t last = opcode_at(jump->site, jump->address - 4);

	if (opcode == A64_BR_X17 && (last & 0xffc003ff) == 0x91000210) /* add x16, x16, #slot */
		return true;
	return destination(last) == source(opcode) &&
	       ((last & 0xffe01c00) == 0x8b200800 || (last & 0xffe0fc00) == 0x8b000800);
}

static const struct function *function_of(const struct target *target, uint64_t address)
{
	return named_file_function(target->file, target->site, address, &(uint64_t){ 0 });
}

/* Go's scheduler starts every goroutine from there. */
static bool is_known_switch(const struct target *jump)
{
	const char *name = function_of(jump, jump->address)->name;

	return name && strcmp(name, "gogo") == 0;
}

static enum branch_clue examine(const struct target *branch, enum instruction_kind kind)
{
	if (kind == KIND_INDIRECT_JUMP && dispatches(branch))
		return CLUE_DISPATCHES;
	if (loads_sp(branch, kind) || (kind == KIND_INDIRECT_JUMP && is_known_switch(branch)))
		return CLUE_LOADS_SP;
	return CLUE_NONE;
}

enum branch_clue clue_find(struct named_file *file, const struct site *site, uint64_t address,
			   enum instruction_kind kind)
{
	uint64_t index = clue_map_of(file, site, address).origin / 4;
	enum branch_clue clue =
		examine(&(struct target){ .address = address, .site = site, .file = file }, kind);

	atomic_fetch_or_explicit(&file->clues[index / CLUES_PER_BYTE],
				 (uint8_t)(clue << index % CLUES_PER_BYTE * CLUE_BITS),
				 memory_order_relaxed);
	return clue;
}

void clues_prepare(struct named_file *file)
{
	const struct image *image = file->file->image;
	uint64_t start = UINT64_MAX, end = 0;

	if (!once_begin(&file->preparing))
		return;
	for (size_t i = 0; image && image->machine == EM_AARCH64 && i < image->segments.count;
	     i++) {
		const struct segment *segment = &image->segments.items[i];

		start = segment->is_executable ? min64(start, segment->address) : start;
		end = segment->is_executable ? max64(end, segment->address + segment->size) : end;
	}
	if (file->file->kind == FILE_PLAIN && start < end && end - start <= MAX_CLUED_BYTES) {
		file->clues_start = start;
		file->clue_count = (end - start) / 4;
		file->clues = xzalloc(file->clue_count / CLUES_PER_BYTE + 1);
	}
	once_end(&file->preparing);
}

/* A kernel never jumps from one function into another's frame, so its symbols need not be read. */
static bool has_symbols(const struct target *target)
{
	return target->site && target->site->mode == MODE_USER;
}

struct bounds target_bounds(const struct target *target)
{
	uint64_t start = 0;
	const struct function *function =
		has_symbols(target)
			? named_file_function(target->file, target->site, target->address, &start)
			: NULL;

	if (!function || !function->name)
		return (struct bounds){ 0 };
	return (struct bounds){ start, function->end - function->start };
}

bool target_has_name(const struct target *target)
{
	return target_bounds(target).size && function_of(target, target->address)->name[0];
}

bool target_is_entry_point(const struct target *target)
{
	const struct image *image = has_symbols(target) ? image_of(target->site) : NULL;

	return image && image->entry && target->address - target->site->bias == image->entry;
}

bool target_is_start(const struct target *target)
{
	struct bounds function = target_bounds(target);

	return (function.size && function.start == target->address &&
		function_of(target, target->address)->role != FUNCTION_PART) ||
	       target_is_entry_point(target);
}

bool target_shares_function(const struct target *target, uint64_t address)
{
	const struct function *own =
		has_symbols(target) ? function_of(target, target->address) : NULL;
	const struct function *other = own && own->name ? function_of(target, address) : NULL;

	if (!other || !other->name)
		return false;
	return own == other || ((own->role == FUNCTION_PART || other->role == FUNCTION_PART) &&
				strcmp(own->name, other->name) == 0);
}

const struct landing_pad *target_landing_pads(const struct target *target, size_t *count)
{
	struct image *image = target->site ? image_of(target->site) : NULL;

	return image ? landing_pads_at(image, target->address - target->site->bias, count) : NULL;
}

/* As it ran, which for a kernel may not be as its file has it. */
static bool read_opcode(const struct target *target, uint64_t address, uint32_t *opcode)
{
	struct query query;
	struct code_region region;

	if (!target->site)
		return false;
	query = *target->when;
	query.tid = target->site->tid;
	query.mode = target->site->mode;
	query.address = address;
	query.since = query.view.time = site_time(target->site, query.view.time);
	region = sideband_lookup(target->file->names->sideband, &query);
	return region_opcode(&region, address, opcode);
}

bool target_follows_call(const struct target *target)
{
	const struct image *image = target->site ? image_of(target->site) : NULL;
	uint32_t opcode;

	if (image && image->machine == EM_ARM) /* whose code is not looked at */
		return true;
	return read_opcode(target, target->address - 4, &opcode) &&
	       kind_is_call(a64_classify(opcode, false).kind);
}

bool target_sees_dead_end(const struct target *target, uint64_t address)
{
	uint32_t opcode;

	return read_opcode(target, address, &opcode) && opcode == A64_BRANCH_TO_SELF;
}

uint64_t target_installer(const struct target *target)
{
	uint64_t most = min64(target->address - target_bounds(target).start,
			      UINT64_C(4) * MAX_HANDLER_DISTANCE);

	for (uint32_t distance = 4; distance <= most; distance += 4) {
		if ((opcode_at(target->site, target->address - distance) & ~31U) ==
		    (0x10000000 | distance / 4 << 5))
			return target->address - distance;
	}
	return 0;
}

bool target_only_returns(const struct target *target)
{
	for (uint64_t i = 0; i < MAX_RESUMPTION; i++) {
		enum instruction_kind kind =
			a64_classify(opcode_at(target->site, target->address + 4 * i), false).kind;

		if (kind != KIND_PLAIN)
			return kind == KIND_RETURN;
	}
	return false;
}

static enum system_call system_call_of(unsigned number)
{
	if (number == SYSCALL_CLONE || number == SYSCALL_CLONE3)
		return SYSTEM_CALL_CLONE;
	return number == SYSCALL_SIGRETURN ? SYSTEM_CALL_SIGRETURN : SYSTEM_CALL_OTHER;
}

enum system_call target_system_call(const struct target *target)
{
	if ((opcode_at(target->site, target->address - 4) & 0xffe0001f) != 0xd4000001) /* svc */
		return NO_SYSTEM_CALL;
	for (uint64_t i = 2; i <= MAX_SYSCALL_SET_UP; i++) {
		uint32_t opcode = opcode_at(target->site, target->address - 4 * i);

		if (ends_look_back(opcode))
			break;
		if ((opcode & 0x7fe0001f) == 0x52800008) /* mov x8, #number */
			return system_call_of(opcode >> 5 & 0xffff);
	}
	return SYSTEM_CALL_UNKNOWN;
}
