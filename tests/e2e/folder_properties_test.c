/* Untidy folders, made and changed at random between runs. The iteration is the seed. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"

enum {
	SEEDS = 12,
	ROUNDS = 6,
	CHANGES_PER_ROUND = 5,
	SOURCES = 4,
	NAMES = 12
};

/* What the test knows of a name below `in`. */
struct slot {
	const char *name;
	enum {
		UNUSED,
		RECORDING,
		SYMBOLIC_LINK
	} kind;
	bool is_directory;
	bool is_blocked; /* a file of the user's lies where its output would go */
};

struct world {
	uint64_t random_state;
	struct slot slots[NAMES];
	const char *out;
	const char *options;
	unsigned strays;
};

static unsigned below(struct world *world, unsigned limit)
{
	return random_below(&world->random_state, limit);
}

/* As from `perf record -b --threads`, with its one sample in a part. */
static void record_threads(void)
{
	struct scene *scene = brbe_app((struct brbe_options){ .pipe = true });
	uint64_t start = capture_offset(scene_capture(scene));

	BRBE_SAMPLE(scene, 0x4a1000, brbe_entry(0x4a1004, 0x4a1000, BRBE_TYPE(COND)));
	scene_finish(scene);

	struct blob whole = rig_read_file("perf.data");

	rig_write_file("threads/data", whole.data, start);
	rig_write_file("threads/data.0", whole.data + start, whole.size - start);
}

/* Each runs through a program with a build ID, and a library with none and in two versions. */
static void record_sources(void)
{
	for (unsigned i = 0; i < SOURCES; i++) {
		struct scene *scene = scene_with_app(TIMED, identified(BUILD_ID_A, LOOP));

		scene_map(scene, "lib", placed_at(0x9000, LOOP));
		for (uint64_t turn = 1; turn <= (i == SOURCES - 1 ? 3000 : i + 1); turn++)
			trace_between(scene, turn % 2 ? 0x1000 : 0x9000, "EEEEEEEN", 1000 * turn,
				      1000 * turn + 500);
		scene_finish(scene);
		must(run_shell(
			"mkdir -p source%u.kcore/kcore_dir && cp app source%u.kcore/kcore_dir/kcore && "
			"tee source%u < perf.data > source%u.kcore/data",
			i, i, i, i));
	}
	write_code("lib1", placed_at(0x9000, LOOP_OF_3));
	must(run_shell("mv lib lib0 && mkdir code in"));
}

static struct slot *any_slot(struct world *world)
{
	return &world->slots[below(world, NAMES)];
}

static void remove_recording(struct slot *slot)
{
	must(run_shell("rm -rf 'in/%s' && mkdir -p \"$(dirname 'in/%s')\"", slot->name,
		       slot->name));
	slot->kind = UNUSED;
}

static void add_recording(struct world *world, struct slot *slot)
{
	const char *source = rig_format("source%u", below(world, SOURCES));
	unsigned form = below(world, 5);

	if (slot->kind != RECORDING || slot->is_directory || form > 1)
		remove_recording(slot);
	if (form <= 1) /* in place, if there is one */
		must(run_shell("cat %s > 'in/%s'", source, slot->name));
	else if (form == 2)
		must(run_shell("gzip -c %s > 'in/%s'", source, slot->name));
	else
		must(run_shell("cp -r %s 'in/%s' && echo notes > 'in/%s/README'",
			       form == 3 ? "threads" : rig_format("%s.kcore", source), slot->name,
			       slot->name));
	slot->kind = RECORDING;
	slot->is_directory = form > 2;
}

static void add_link(struct world *world, struct slot *slot)
{
	const struct slot *target = any_slot(world);
	bool is_hard = below(world, 2);

	if (target == slot || target->kind != RECORDING)
		return;
	remove_recording(slot);
	must(run_shell("%s 'in/%s' 'in/%s'", is_hard ? "cp -rl" : "ln -sr", target->name,
		       slot->name));
	slot->kind = is_hard ? RECORDING : SYMBOLIC_LINK;
	slot->is_directory = target->is_directory;
}

static const char *output_of(const struct world *world, const struct slot *slot)
{
	return rig_format("%s/%s", world->out, slot->name);
}

static void block_or_unblock(struct world *world, struct slot *slot)
{
	const char *output = output_of(world, slot);

	must(run_shell("rm -rf '%s'", output));
	slot->is_blocked = !slot->is_blocked;
	if (slot->is_blocked)
		must(run_shell("install -D source%u '%s'", below(world, SOURCES), output));
}

static void damage_output(struct world *world, const struct slot *slot)
{
	static const char *const ways[] = {
		"rm \"$f\"", "truncate -s 70 \"$f\"",
		"size=$(stat -c %s \"$f\") && truncate -s 0 \"$f\" && truncate -s $size \"$f\""
	};
	const char *way = ways[below(world, COUNT_OF(ways))];

	if (!slot->is_blocked)
		must(run_shell("f='%s'; [ ! -d \"$f\" ] || f=$f/data; [ ! -f \"$f\" ] || { %s; }",
			       output_of(world, slot), way));
}

static void change_surroundings(struct world *world)
{
	static const char *const options[] = { "--itrace=i1i", "--itrace=b", "-z", "--strip" };
	static const char *const changes[] = {
		"cp lib0 code/lib", "cp lib1 code/lib", "rm -f code/lib", "rm -rf saved",
		"for f in saved/.build-id/*/*/elf; do [ ! -f $f ] || truncate -s 99 $f; done"
	};
	unsigned choice = below(world, COUNT_OF(changes) + 1);

	if (choice == COUNT_OF(changes))
		world->options = options[below(world, COUNT_OF(options))];
	else
		must(run_shell("%s", changes[choice]));
}

static void add_stray(struct world *world)
{
	const char *path = rig_format("in/stray%u", world->strays++);

	switch (below(world, 5)) {
	case 0:
		must(run_shell("echo notes > %s.data", path));
		break;
	case 1:
		must(run_shell("ln -s nowhere %s && ln -s . %s.up && mkfifo %s.fifo", path, path,
			       path));
		break;
	case 2:
		must(run_traceinject("-i source1 -o %s --itrace=i2il", path));
		break;
	default:
		must(run_traceinject("-o %s --itrace=i2il source0 source2", path));
	}
}

static void change(struct world *world)
{
	struct slot *slot = any_slot(world);

	switch (below(world, 12)) {
	case 0:
		if (slot != world->slots)
			remove_recording(slot);
		break;
	case 1:
	case 2:
		if (slot != world->slots)
			add_link(world, slot);
		break;
	case 3:
		block_or_unblock(world, slot);
		break;
	case 4:
		damage_output(world, slot);
		break;
	case 5:
	case 6:
		change_surroundings(world);
		break;
	case 7:
		add_stray(world);
		break;
	default:
		add_recording(world, slot);
	}
}

/* A link may have lost its target. */
static bool is_there(const struct slot *slot)
{
	return slot->kind != UNUSED && !access(rig_format("in/%s", slot->name), F_OK);
}

static const char *users_files(const struct world *world)
{
	struct blob paths = { 0 };

	for (const struct slot *slot = world->slots; slot < world->slots + NAMES; slot++) {
		if (slot->is_blocked)
			blob_printf(&paths, "'%s' ", output_of(world, slot));
	}
	return must(run_shell("find in code app %s -path '%s' -prune -o -type f -exec cksum {} + "
			      "-o -print | sort",
			      blob_to_text(&paths), world->out))
		.out;
}

static const char *arguments(const struct world *world)
{
	return rig_format("-q %s --code-dir code --save-code saved", world->options);
}

/* A run that is killed at some moment, while another may be under way. */
static void run_and_kill(struct world *world)
{
	const char *run = rig_format("'%s' %s -o %s in 2>/dev/null", traceinject_path(),
				     arguments(world), world->out);

	run_shell("%s & timeout -s KILL 0.%03u %s; wait", below(world, 2) ? run : "true",
		  1 + below(world, 20), run);
}

static void expect_fresh_outputs(const struct world *world)
{
	unsigned done = 0, failed = 0;

	run_traceinject("%s -o %s --summary summary.json in", arguments(world), world->out);
	for (const struct slot *slot = world->slots; slot < world->slots + NAMES; slot++) {
		if (!is_there(slot))
			continue;
		*(slot->is_blocked ? &failed : &done) += 1;
		if (!slot->is_blocked)
			must(run_traceinject(
				"%s --save-code other -i 'in/%s' -o fresh && diff -r fresh '%s' >&2 && "
				"rm -r fresh",
				arguments(world), slot->name, output_of(world, slot)));
	}
	ck_assert_uint_eq(summary_number(".converted") + summary_number(".up_to_date"), done);
	ck_assert_uint_eq(summary_number(".failed"), failed);
	if (done)
		must(run_shell("cmp app saved/.build-id/*/*/elf"));
	run_traceinject("%s -o %s --summary summary.json in", arguments(world), world->out);
	ck_assert_uint_eq(summary_number(".up_to_date"), done);
}

static ino_t identity_of(const struct slot *slot)
{
	struct stat status;

	if (stat(rig_format("in/%s/data", slot->name), &status))
		ck_assert_int_eq(stat(rig_format("in/%s", slot->name), &status), 0);
	return status.st_ino;
}

static uint64_t weight_of(const char *input)
{
	return strtoull(must(run_traceinject("-q --format=folded --code-dir code -o - %s | "
					     "awk '{ sum += $NF } END { print sum }'",
					     input))
				.out,
			NULL, 10);
}

/* With the output folder below `in`, the files that block outputs are recordings of it too. */
static void expect_each_counted_once(const struct world *world)
{
	ino_t seen[NAMES];
	size_t count = 0;
	uint64_t total = 0;

	for (const struct slot *slot = world->slots; slot < world->slots + NAMES; slot++) {
		bool is_new = is_there(slot);

		for (size_t i = 0; is_new && i < count; i++)
			is_new = seen[i] != identity_of(slot);
		if (is_new) {
			seen[count++] = identity_of(slot);
			total += weight_of(rig_format("-i 'in/%s'", slot->name));
		}
		if (slot->is_blocked && !strncmp(world->out, "in/", 3))
			total += weight_of(rig_format("-i '%s'", output_of(world, slot)));
	}
	ck_assert_uint_gt(total, 0);
	ck_assert_uint_eq(weight_of("in"), total);
}

TEST_LOOP(folder_properties, inputs_stay_and_outputs_are_as_from_fresh_runs, SEEDS)
{
	static const char *const folders[] = { "", "a b/", "deep/er/" };
	struct world world = { .random_state = iteration,
			       .out = iteration % 2 ? "in/converted" : "out",
			       .options = "--itrace=i1i" };

	record_threads();
	record_sources();
	for (unsigned i = 0; i < NAMES; i++)
		world.slots[i].name = rig_format("%s%u.data", folders[i % COUNT_OF(folders)], i);
	for (unsigned i = 0; i < NAMES / 2; i++)
		add_recording(&world, &world.slots[i]);
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (unsigned i = 0; i < CHANGES_PER_ROUND; i++)
			change(&world);

		const char *before = users_files(&world);

		if (below(&world, 2))
			run_and_kill(&world);
		expect_fresh_outputs(&world);
		expect_each_counted_once(&world);
		ck_assert_str_eq(users_files(&world), before);
		ck_assert_str_eq(run_shell("find . -name '.traceinject-*'").out, "");
	}
}
