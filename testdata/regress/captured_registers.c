// What looks like a save of registers is a record that the callee reads, as in a
// garbage collector or a fault dump.
#ifndef OTHER_OBJECT
__attribute__((naked)) void capture(void) { __asm__("push {r4-r10, lr}; mov r0, sp; bl scan; pop {r4-r10, pc}"); }
#else
static int wrong = 1;

void scan(const int *saved) { wrong = saved[0] != 4 || saved[1] != 5 || saved[6] != 10; }

int main(void)
{
	__asm__ volatile("mov r4, #4; mov r5, #5; mov r10, #10; bl capture"
			 : : : "r0", "r1", "r2", "r3", "r4", "r5", "r10", "ip", "lr", "cc", "memory");
	return wrong;
}
#endif
