/* Functions with much in common. No parameter is ever assigned to, and the tag of
   userN is N, so a debugger's answers can be checked at any instruction. */
#define OPAQUE __attribute__((noipa))

volatile int ports[8];

/* Weak, so that its callers must save registers. */
__attribute__((weak)) int note(int code, int detail) {
  ports[0] = code;
  ports[1] = detail;
  return ports[2];
}

OPAQUE int gather(int a, int b, int c, int d) { return note(a + b, c) + note(d, a); }

#define N 1
#include "sharing_user.h"
#define N 2
#include "sharing_user.h"
#define N 3
#include "sharing_user.h"
#define N 4
#include "sharing_user.h"

OPAQUE int forks(int way) {
  if (way == 1) {
    ports[1] = 3;
    note(11, 5);
  } else {
    note(way, 0);
    note(12, 5);
  }
  return ports[3];
}

static __attribute__((noinline)) int fitted(int used, int unused) { return note(used, used) + ports[1]; }

static __attribute__((noinline)) int once(int small) { return small * 3 + ports[2]; }

OPAQUE int twin_a(int value) { return note(value, 1) * note(value, 2) + ports[4] * 9; }
OPAQUE int twin_b(int value) { return note(value, 1) * note(value, 2) + ports[4] * 9; }

OPAQUE int relay(int passed) { return note(passed + 1, 2); }

OPAQUE void finished(void) { for (;;) ports[0]++; }

OPAQUE void tour(int kept, int held) {
  user1(1, 50);
  user2(2, 60);
  user3(3, 70);
  user4(4, 80);
  forks(1);
  forks(2);
  ports[0] = fitted(ports[1], 5) + fitted(ports[2], 6) + once(ports[3]);
  twin_a(7);
  twin_b(8);
  ports[0] = relay(9) + kept * held;
}

int main(void) {
  tour(41, 42);
  finished();
  return 0;
}
