/* step() goes one way for rise(), and the other for fall(). */
static volatile unsigned result;

__attribute__((noinline)) unsigned step(unsigned number, int is_up);
__attribute__((noinline)) unsigned rise(unsigned number);
__attribute__((noinline)) unsigned fall(unsigned number);

unsigned step(unsigned number, int is_up)
{
	if (is_up)
		return number * 3 + 1;
	result++;
	return number / 7;
}

unsigned rise(unsigned number)
{
	return step(number, 1) + 1;
}

unsigned fall(unsigned number)
{
	return step(number, 0) + 1;
}

int main(void)
{
	for (unsigned i = 0; i < 10000; i++)
		result = rise(i) + fall(i);
	return 0;
}
