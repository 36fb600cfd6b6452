// Exceptions that pass through functions with much in common.
#include <cstdio>

#define OPAQUE __attribute__((noipa))

volatile int ports[8];
static int countdown;

OPAQUE int step(int a, int b, int c, int d) {
  if (--countdown == 0) throw a + b + c + d;
  return a ^ b ^ c ^ d;
}

struct Guard {
  int id;
  OPAQUE ~Guard() { std::printf("~%d ", id); }
};

#define STIR(x) (ports[3] = (x) * 5 + 77, ports[4] ^= 0x1234, ports[5] = ports[6] >> 3, ports[7] |= 0x40)
#define BODY(n)                             \
  int first = step(seed, 40000, 77777, 9);  \
  STIR(first);                              \
  int second = step(first, n, seed, n);     \
  ports[n] = second;                        \
  STIR(second);                             \
  second += step(3, 40000, first, 9);       \
  return step(first, second, 1234, seed) * step(seed, 1, 2, 3) + seed;

OPAQUE int plain1(int seed) { BODY(1) }
OPAQUE int plain2(int seed) { BODY(2) }
OPAQUE int plain3(int seed) { BODY(3) }
OPAQUE int plain4(int seed) { BODY(4) }
OPAQUE int guarded1(int seed) { Guard g{1}; BODY(5) }
OPAQUE int guarded2(int seed) { Guard g{2}; BODY(6) }
OPAQUE int guarded3(int seed) { Guard g{3}; BODY(7) }
static __attribute__((noinline)) int twin1(int seed) { BODY(0) }
static __attribute__((noinline)) int twin2(int seed) { BODY(0) }

int main() {
  // These live in the registers that the unwinder must restore.
  int a = ports[0] + 1, b = ports[0] + 2, c = ports[0] + 3, d = ports[0] + 4;
  for (int n = 1; n < 50; n++) {
    try {
      countdown = n;
      plain1(a), plain2(b), plain3(c), plain4(d), guarded1(a), guarded2(b), guarded3(c), twin1(d), twin2(a);
    } catch (int thrown) {
      std::printf("%d: %d %d\n", n, thrown, (a += b) + (b ^= c) + (c += d) + (d += n));
    }
  }
}
