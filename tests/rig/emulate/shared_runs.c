/* The first test to ask for a run makes it, while others that want the same wait. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "tests/rig/command.h"
#include "tests/rig/emulate/run.h"

/* `build` is a command that must come first, or NULL. */
static struct run *shared_run(const char *name, const char *build, const char *const *argv)
{
	const char *path = rig_format("%s/%s.run", rig_shared_folder, name);
	const char *draft = rig_format("%s.draft", path);
	int lock = open(rig_format("%s.lock", path), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);

	if (lock < 0 || flock(lock, LOCK_EX))
		rig_fail("cannot lock %s: %s", path, strerror(errno));
	if (access(path, F_OK)) {
		if (build)
			must(run_shell("%s", build));
		run_save(run_record(argv, UINT64_MAX), draft);
		rename(draft, path);
	}
	close(lock);
	return run_load(path);
}

struct run *run_program(const char *name, const char *argument)
{
	return shared_run(rig_format("%s-%s", name, argument ? argument : ""), NULL,
			  (const char *[]){ program_path(name), argument, NULL });
}

static void move_mappings_here(struct run *run, const char *folder)
{
	struct blob copy = { 0 };

	blob_put(&copy, run->mappings, run->mapping_count * sizeof(*run->mappings));
	run->mappings = (struct run_mapping *)copy.data;
	for (size_t i = 0; i < run->mapping_count; i++) {
		char *path = run->mappings[i].path;

		if (strncmp(path, folder, strlen(folder)) == 0)
			snprintf(path, sizeof(run->mappings[i].path), "%s",
				 rig_absolute(path + strlen(folder)));
	}
}

struct run *run_built(const char *program, const char *variant, const char *command)
{
	const char *name = rig_format("built-%s-%s", program, variant);
	const char *folder = rig_format("%s/%s/", rig_shared_folder, name);
	struct run *run = shared_run(
		name, rig_format("mkdir -p '%s' && cd '%s' && %s", folder, folder, command),
		(const char *[]){ rig_format("%s%s", folder, program), NULL });

	must(run_shell("cp -r '%s.' .", folder));
	move_mappings_here(run, folder);
	return run;
}
