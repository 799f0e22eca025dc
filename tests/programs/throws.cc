// C++ exceptions: past destructors, past recursive frames that catch nothing, and rethrown.
#include "tests/programs/separate.h"

namespace demo
{
volatile int destroyed, caught;

struct guard {
	SEPARATE ~guard()
	{
		destroyed = destroyed + 1;
	}
};

SEPARATE void fail(int code)
{
	if (code)
		throw code;
}

SEPARATE void note_catch()
{
	caught = caught + 1;
}

SEPARATE void hold(int code)
{
	guard held;

	fail(code);
}

// Only the frame at depth 3 catches, though newer ones are of the same function.
SEPARATE void descend(int depth)
{
	if (depth == 3) {
		try {
			descend(depth - 1);
		} catch (int) {
			note_catch();
		}
	} else if (depth) {
		descend(depth - 1);
	} else {
		hold(7);
	}
	destroyed = destroyed + 0;
}

SEPARATE void rethrow()
{
	try {
		fail(1);
	} catch (...) {
		throw;
	}
}
}

int main()
{
	for (int round = 0; round < 2; round++) {
		demo::descend(5);
		try {
			demo::rethrow();
		} catch (int) {
			demo::note_catch();
		}
	}
	return demo::destroyed != 2 || demo::caught != 4;
}
