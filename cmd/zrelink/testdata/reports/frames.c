/* Frames of many shapes. main prints how far below its own sp the deepest leaf's lay. */
#include <stdio.h>

#define KEEP __attribute__((noinline, used))
#ifdef __mips__
#define READ_SP(to) __asm__ volatile("move %0, $sp" : "=r"(to))
#else
#define READ_SP(to) __asm__ volatile("mov %0, sp" : "=r"(to))
#endif

unsigned long lowest = -1;
volatile int input = 3;

KEEP int leaf(volatile char *bytes) {
  unsigned long sp;
  READ_SP(sp);
  if (sp < lowest) lowest = sp;
  return bytes[0];
}

#define FRAME(name, size) \
  KEEP int name(int n) { volatile char bytes[size]; bytes[0] = n; return leaf(bytes) + n; }
FRAME(small, 8)
FRAME(medium, 200)
FRAME(large, 3000)
FRAME(huge, 70000)

KEEP int tail(int n) { return large(n + 1); }
KEEP int early_exit(int n) { if (n < 0) return 0; return medium(n) + small(n) * n; }
KEEP int many(int a, int b, int c, int d, int e, int f, int g) { return tail(a + b + c) + d * e + f * g; }

KEEP int choose(int n) {
  switch (n) {
  case 0: return small(7) + 1;
  case 1: return medium(9) * 3;
  case 2: return early_exit(n) - 5;
  case 3: return many(n, 1, 2, 3, 4, 5, n) ^ 6;
  case 4: return small(n) + small(8);
  case 5: return 99;
  case 6: return medium(n) >> 2;
  default: return -1;
  }
}

/* No frame at all, so only its table tells this jump from a tail call. */
KEEP int frameless(int n, int m) {
  switch (n) {
  case 0: return m + 17;
  case 1: return m * m;
  case 2: return m >> 3;
  case 3: return m ^ 85;
  case 4: return small(m);
  case 5: return -m;
  case 6: return m << 9;
  default: return 0;
  }
}

KEEP int root(int n) { return choose(n) + frameless(n, n) + 1; }

KEEP int recursive(int n) { volatile char bytes[16]; bytes[0] = n; return n ? recursive(n - 1) * leaf(bytes) + recursive(n / 2) : 1; }
KEEP int indirect(int (*f)(int), int n) { return f(n) + 1; }
KEEP int indirect_tail(int (*f)(int), int n) { return f(n); }
KEEP int dynamic(int n) { volatile char bytes[n]; bytes[0] = n; return leaf(bytes) + 1; }
KEEP int sometimes(int n) { if (n > 5) leaf(__builtin_alloca(256)); return medium(input) + 1; }
KEEP int above_dynamic(int n) { return dynamic(n) + 1; }

int main(void) {
  unsigned long sp;
  READ_SP(sp);
  input = root(input);
  printf("%lu\n", sp - lowest);
  return 0;
}
