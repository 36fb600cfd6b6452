// A weak alias is overridden, so its default body says nothing of which arguments
// it takes or of whether it returns.
#ifndef OTHER_OBJECT
int stub(void) { return -1; }
int hook(int a, int b) __attribute__((weak, alias("stub")));

__attribute__((noreturn)) void default_handler(void) { __builtin_trap(); }
void tick(void) __attribute__((weak, alias("default_handler")));

int main(void)
{
	int sum = hook(20, 22);
	tick();
	return sum != 42;
}
#else
int hook(int a, int b) { return a + b; }
void tick(void) {}
#endif
