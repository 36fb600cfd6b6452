// Cortex-M code that does to the stack what C cannot say. It exits with 42.
#include <stdint.h>

// This RAM lies beyond what the script lays out.
#define SPARE ((volatile uint32_t *)0x20100000)
#define OPAQUE __attribute__((weak))

OPAQUE void quit(uint32_t status)
{
	SPARE[0] = 0x20026;
	SPARE[1] = status;
	register uint32_t op __asm__("r0") = 0x20, block __asm__("r1") = (uint32_t)SPARE;
	for (;;)
		__asm__ volatile("bkpt 0xab" ::"r"(op), "r"(block) : "memory");
}

OPAQUE uint32_t pass(uint32_t value) { return SPARE[2] = value; }
OPAQUE void quit_with_sum(uint32_t a, uint32_t b, uint32_t c, uint32_t d) { quit(a + b + c + d); }

// So many values live across the statement that a spill is smaller than a save of r8.
#define KEEP_ACROSS(statement)                                                  \
	uint32_t a = pass(20), b = pass(10), c = pass(5), d = pass(4), e = pass(3); \
	statement;                                                                  \
	pass(0);                                                                    \
	quit_with_sum(a, b, c, pass(d + e))

extern uint32_t _estack[];
void Reset_Handler(void);

// It returns its result in the r0 that the exception has stacked.
void SVC_Handler(void)
{
	register volatile uint32_t *stacked __asm__("sp");
	stacked[0] = stacked[1] * 6;
}

void Fault_Handler(void) { quit(99); }

__attribute__((used, section(".vectors"))) void (*const vectors[])(void) = {
	(void (*)(void))_estack, Reset_Handler, Fault_Handler, Fault_Handler, [11] = SVC_Handler,
};

#if defined STACKED_RESULT
void Reset_Handler(void)
{
	register uint32_t result __asm__("r0") = 1, argument __asm__("r1") = 7;
	__asm__ volatile("svc 0" : "+r"(result) : "r"(argument) : "memory");
	quit(result);
}
#elif defined WIPED
void Reset_Handler(void)
{
	KEEP_ACROSS(for (volatile uint32_t *p = (uint32_t *)0x20000000; p < _estack; p++) *p = 0);
}
#elif defined SWITCHED
__attribute__((naked)) void set_stack(uint32_t top) { __asm__ volatile("msr msp, r0\n bx lr"); }
__attribute__((noinline)) void use_second_stack(void) { set_stack(0x20002000); }
__attribute__((noinline)) void launch(void) { KEEP_ACROSS(use_second_stack()); }
void Reset_Handler(void) { launch(); }
#endif
