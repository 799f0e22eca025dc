#include "tests/rig/emulate/go.h"

#include <stdlib.h>

#include "tests/rig/command.h"
#include "tests/rig/emulate/linked.h"

const char *lacks_go(void)
{
	return run_shell("go help build | grep -q -e -pgo").status ? "Go 1.21 or later" : NULL;
}

void go_use(void)
{
	setenv("GOCACHE", tool_path("go-cache"), 1);
	setenv("GOTOOLCHAIN", "local", 1);
	setenv("GOPROXY", "off", 1);
	setenv("CGO_ENABLED", "0", 1);
}

/* Go would preempt it by signals, which a run cannot have. */
void go_build(void)
{
	go_use();
	must(run_shell(
		"cp '%s' . && GOARCH=arm64 go build -ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1 "
		"-o app main.go",
		source_path("tests/programs/go/main.go")));
}

struct run *go_run(void)
{
	go_build();
	return run_record((const char *[]){ "./app", NULL }, 3000000);
}
