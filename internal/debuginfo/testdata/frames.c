void use(void *);

int locals(int a) {
  char c = a;
  long long wide = a;
  int array[5] = {a};
  struct { int plain; volatile int flag; } nested = {0};
  static int elsewhere;
  return c + wide + array[a] + nested.flag + elsewhere++;
}

int delay(int n) {
  volatile short i;
  for (i = 0; i < n; i++) use(0);
  return n;
}

void shared(int a) {
  { int first[100]; use(first); }
  { int second[200]; use(second); }
}

#ifndef __clang__
__attribute__((optimize("O2"))) int hot(int a) {
  int x = a;
  use(&x);
  return x + a;
}
#endif
