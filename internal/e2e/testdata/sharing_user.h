/* Defines userN. */
#define PASTE(a, b) a##b
#define USER(n) PASTE(user, n)

OPAQUE int USER(N)(int tag, int seed) {
  int first = note(tag, N + 10);
  ports[3] = first * 5 + 77;
  ports[4] ^= 0x1234;
  ports[5] = ports[6] >> 3; /* shared */
  ports[7] |= 0x40;
  int second = note(seed, N + 20);
  ports[N] = second;
  int third = gather(3, 40000, first, 9);
  int fourth = note(N + 30, tag);
  ports[N + 1] = gather(first, second, 1234, third);
  ports[1] = third ^ fourth;
  ports[2] = first - second;
  return tag * 3 + seed;
}

#undef N
