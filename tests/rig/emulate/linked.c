#include "tests/rig/emulate/linked.h"

#include "tests/rig/command.h"

const char *source_path(const char *name)
{
	return rig_format("%s/%s", SOURCE_FOLDER, name);
}

/* A cross compiler does not look for the host's lld, so it is put where -B leads. */
static const char *command_of(const char *compiler, int linkage)
{
	if (linkage / 2)
		must(run_shell("mkdir -p linker && ln -sf \"$(command -v ld.lld)\" linker/"));
	return rig_format("%s -O2 -g -gdwarf-4 -I'%s' -Wl,--build-id,--emit-relocs %s", compiler,
			  source_path(""), linkage / 2 ? "-B linker -fuse-ld=lld" : "");
}

void linked_rebuild(const char *compiler, int linkage, const char *flags)
{
	must(run_shell("%s %s %s -o app '%s' -L. -leach -Wl,-rpath,\"$PWD\"",
		       command_of(compiler, linkage),
		       linkage % 2 ? "-fpie -pie" : "-fno-pie -no-pie", flags,
		       source_path("tests/programs/linked/program.c")));
}

struct run *linked_run(const char *compiler, int linkage)
{
	must(run_shell("%s -fpic -shared -o libeach.so '%s'", command_of(compiler, linkage),
		       source_path("tests/programs/linked/library.c")));
	linked_rebuild(compiler, linkage, "");
	return run_record((const char *[]){ "./app", NULL }, UINT64_MAX);
}

const char *first_absent(const char *const *programs)
{
	while (*programs && program_is_installed(*programs))
		programs++;
	return *programs;
}
