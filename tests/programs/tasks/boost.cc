/* Boost.Context's fibers, which a loop in main() resumes in turn. */
#include <boost/context/fiber.hpp>
#include <cstdlib>

#include "tests/programs/tasks/work.h"

namespace context = boost::context;

struct aligned_stack {
	context::stack_context allocate()
	{
		context::stack_context stack;

		stack.size = STACK_SIZE - 64;
		stack.sp = static_cast<char *>(aligned_alloc(STACK_SIZE, STACK_SIZE)) + stack.size;
		return stack;
	}

	void deallocate(context::stack_context &) {}
};

static context::fiber *scheduler;

SEPARATE static void yield(void)
{
	context::fiber *own = scheduler;

	*own = std::move(*own).resume();
	scheduler = own;
}

int main()
{
	context::fiber fibers[JOB_COUNT];

	for (unsigned i = 0; i < JOB_COUNT; i++)
		fibers[i] = context::fiber(std::allocator_arg, aligned_stack(),
					   [i](context::fiber &&back) {
						   scheduler = &back;
						   jobs[i]();
						   return std::move(back);
					   });
	for (bool goes_on = true; goes_on;) {
		goes_on = false;
		for (context::fiber &fiber : fibers) {
			if (fiber)
				fiber = std::move(fiber).resume();
			goes_on = goes_on || fiber;
		}
	}
}
