/* C++20 coroutines, which await each other by symmetric transfer and are resumed by a loop. */
#include <coroutine>
#include <deque>

#include "tests/programs/separate.h"

static std::deque<std::coroutine_handle<>> ready;
static volatile unsigned sum;

struct task {
	struct promise_type;
	using handle = std::coroutine_handle<promise_type>;

	struct ending : std::suspend_always {
		std::coroutine_handle<> await_suspend(handle own) noexcept
		{
			return own.promise().next;
		}
	};

	struct promise_type {
		std::coroutine_handle<> next = std::noop_coroutine();

		task get_return_object() { return { handle::from_promise(*this) }; }
		std::suspend_always initial_suspend() { return {}; }
		ending final_suspend() noexcept { return {}; }
		void return_void() {}
		void unhandled_exception() {}
	};

	handle own;

	bool await_ready() { return false; }
	void await_resume() { own.destroy(); }
	handle await_suspend(std::coroutine_handle<> caller)
	{
		own.promise().next = caller;
		return own;
	}
};

struct yield : std::suspend_always {
	void await_suspend(std::coroutine_handle<> own) { ready.push_back(own); }
};

SEPARATE static void compute(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		sum = sum * 31 + i;
}

static task fetch(unsigned size)
{
	co_await yield();
	compute(size);
}

static task parse()
{
	for (int i = 0; i < 30; i++)
		co_await fetch(100);
}

static task render()
{
	for (int i = 0; i < 30; i++) {
		compute(20);
		co_await fetch(5);
	}
}

int main()
{
	for (ready = { parse().own, render().own }; !ready.empty(); ready.pop_front())
		ready.front().resume();
}
