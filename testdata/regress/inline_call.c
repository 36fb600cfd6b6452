// Inline assembly calls with operands in ip and r4, as glibc's Thumb system calls do.
// The address in r4 is also used afterwards, so only ip shows that it is no plain call.
#ifdef OTHER_OBJECT
__attribute__((naked)) void stub(void) { __asm__("str ip, [r4]\n bx lr"); }
#else
__attribute__((noinline)) int subject(void)
{
	int words[2] = {1, 2};
	register int *address __asm__("r4") = words;
	register int number __asm__("ip") = 397;
	__asm__ volatile("bl stub" : "+r"(address) : "r"(number) : "lr", "memory");
	return address[0] + address[1];
}

int main(void) { return subject() != 399; }
#endif
