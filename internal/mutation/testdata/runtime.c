/* All that a program needs to start quickly under qemu-user. Whatever it reports goes into
   one hash, which is its only output. */
#include <stdarg.h>
#include <stddef.h>

#ifdef __mips__
enum { EXIT = 4001, WRITE = 4004, SETRLIMIT = 4075, SETITIMER = 4104 };
__asm__(".text\n.globl _start\n_start: lui $25, %hi(start)\n addiu $25, %lo(start)\n addiu $sp, -32\n jr $25\n"
	"system_call: move $2, $7\n syscall\n jr $31\n");
#define SPOIL(r) __asm__ volatile("li $" #r ", 0x5a5a0000" ::: "$" #r);
#define SPOIL_SCRATCH SPOIL(2) SPOIL(3) SPOIL(4) SPOIL(5) SPOIL(6) SPOIL(7) SPOIL(8) SPOIL(9) SPOIL(10) \
	SPOIL(11) SPOIL(12) SPOIL(13) SPOIL(14) SPOIL(15) SPOIL(24) SPOIL(25)
#else
enum { EXIT = 1, WRITE = 4, SETRLIMIT = 75, SETITIMER = 104 };
#define start _start
__attribute__((naked)) void system_call(long a, long b, long c, long number) {
	__asm__("push {r7}\n mov r7, r3\n svc 0\n pop {r7}\n bx lr");
}
#define SPOIL(r) __asm__ volatile("mov " #r ", sp" ::: #r);
#define SPOIL_SCRATCH SPOIL(r0) SPOIL(r1) SPOIL(r2) SPOIL(r3) SPOIL(ip)
#endif

__attribute__((visibility("hidden"))) void system_call(long a, long b, long c, long number);
int main(void);

static unsigned hash;

/* It overwrites all that a callee may, so that no mutant can count on less. */
void note(unsigned x) {
	hash = (hash << 7 | hash >> 25) * 0x9e3779b1 + x + 1;
	SPOIL_SCRATCH
}

void note_bytes(const void *bytes, size_t size) {
	unsigned sum = 0;
	for (const unsigned char *p = bytes; size--; p++)
		sum = sum * 16777619 + *p;
	note(sum);
}

/* Every conversion but %s must be of one word. */
int printf(const char *format, ...) {
	va_list args;
	va_start(args, format);
	for (; *format; format++) {
		note(*format);
		if (format[0] == '%' && format[1] == 's')
			for (const char *s = va_arg(args, const char *); *s; s++)
				note(*s);
		else if (format[0] == '%')
			note(va_arg(args, unsigned));
	}
	va_end(args);
	return 0;
}

void *memcpy(void *to, const void *from, size_t size) {
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
	return to;
}

void *memset(void *to, int byte, size_t size) {
	while (size--)
		((char *)to)[size] = byte;
	return to;
}

/* What compilers and libgcc expect of a C library. Roots need only be repeatable. */
void __aeabi_memcpy(void *to, const void *from, size_t size) { memcpy(to, from, size); }
void __aeabi_memcpy4(void *to, const void *from, size_t size) { memcpy(to, from, size); }
void __aeabi_memclr4(void *to, size_t size) { memset(to, 0, size); }
void __aeabi_memclr8(void *to, size_t size) { memset(to, 0, size); }
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
int raise(int signal) { system_call(signal, 0, 0, EXIT); return 0; }
double sqrt(double x) { return (1 + x) / 2; }
float sqrtf(float x) { return (1 + x) / 2; }

void start(void) {
	/* A mutant that hangs is stopped by its own CPU time, whatever the load. */
	enum { RLIMIT_CORE = 4, ITIMER_VIRTUAL = 1 };
	static const long no_core[2], limit[4] = {0, 0, 0, 300000};
	system_call(RLIMIT_CORE, (long)no_core, 0, SETRLIMIT);
	system_call(ITIMER_VIRTUAL, (long)limit, 0, SETITIMER);
	note(main());
	system_call(1, (long)&hash, sizeof hash, WRITE);
	system_call(0, 0, 0, EXIT);
}
