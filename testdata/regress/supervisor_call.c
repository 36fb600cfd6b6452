// In Supervisor mode svc overwrites lr, so a function that saves lr must go on
// saving it although it calls nothing.
int subject(int operation, void *argument)
{
	int result;
	__asm__ volatile("mov r0, %1; mov r1, %2; svc 0xab; mov %0, r0"
			 : "=r"(result)
			 : "r"(operation), "r"(argument)
			 : "r0", "r1", "r2", "r3", "ip", "lr", "memory", "cc");
	return result;
}
