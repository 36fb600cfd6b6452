// Frames of several shapes, with a C cleanup among them.
int work(int);
void release(int *);
void fill(char *);

int leaf(int x) { return x + 1; }

static __attribute__((noinline)) int exits(int x) {
  if (x == 0) return 0;
  int y = work(x);
  if (y > 9) return work(y + x);
  return y < 0 ? work(x) + y : x;
}

int cleaned(int x) {
  int held __attribute__((cleanup(release))) = x;
  return exits(held) + work(2);
}

int large(int x) {
  char buffer[70000];
  fill(buffer);
  return buffer[x];
}

int variable(int n) {
  char buffer[n];
  fill(buffer);
  return buffer[1];
}

double floating(double x) { return work(1) * x + work(2) * x; }
