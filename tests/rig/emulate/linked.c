#include "tests/rig/emulate/linked.h"

#include "tests/rig/command.h"

const char *source_path(const char *name)
{
	return rig_format("%s/%s", SOURCE_FOLDER, name);
}

/* A cross compiler does not look for the host's lld, so it is put where -B leads. */
static const char *command_of(const char *compiler, int linkage)
{
	const char *command = rig_format("%s -O2 -g -gdwarf-4 -I'%s' -Wl,--build-id,--emit-relocs",
					 compiler, source_path(""));

	if (linkage / 2 == 0)
		return command;
	return rig_format("mkdir -p linker && ln -sf \"$(command -v ld.lld)\" linker/ && "
			  "%s -B linker -fuse-ld=lld",
			  command);
}

static const char *program_command(const char *compiler, int linkage, const char *flags)
{
	return rig_format("%s %s %s -o app '%s' -L. -leach -Wl,-rpath,'$ORIGIN'",
			  command_of(compiler, linkage),
			  linkage % 2 ? "-fpie -pie" : "-fno-pie -no-pie", flags,
			  source_path("tests/programs/linked/program.c"));
}

void linked_rebuild(const char *compiler, int linkage, const char *flags)
{
	must(run_shell("%s", program_command(compiler, linkage, flags)));
}

struct run *linked_run(const char *compiler, int linkage)
{
	return run_built("app", rig_format("%s-%d", compiler, linkage),
			 rig_format("%s -fpic -shared -o libeach.so '%s' && %s",
				    command_of(compiler, linkage),
				    source_path("tests/programs/linked/library.c"),
				    program_command(compiler, linkage, "")));
}

const char *first_absent(const char *const *programs)
{
	while (*programs && program_is_installed(*programs))
		programs++;
	return *programs;
}
