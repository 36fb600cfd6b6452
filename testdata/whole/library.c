// See main.c. All of this is in one section of each kind.
#define OPAQUE __attribute__((noinline))

int puts(const char *);

int live_counter = 3;
static int dead_counter = 7;
int live_table_size = 2;
__thread int per_thread = 5;

static int live_twice(int x) { return 2 * x + live_counter; }
static int live_square(int x) { return x * x; }
int (*const live_table[])(int) = {live_twice, live_square};

static int dead_behind_table(int x) { return puts("only dead code says this") + x; }
int (*const dead_table[])(int) = {dead_behind_table, live_twice};
OPAQUE int dead_callee(int x) { return dead_table[x](x) + dead_counter++; }
int dead_pong(int);
OPAQUE int dead_ping(int x) { return x ? dead_pong(x - 1) * 3 : dead_callee(x); }
OPAQUE int dead_pong(int x) { return dead_ping(x / 2) + 7; }

int dead_switch(int which, int x) {
  switch (which) {
  case 0: return x + 11;
  case 1: return x * 13;
  case 2: return x ^ 17;
  case 3: return x >> 3;
  case 4: return x - 19;
  case 5: return x << 5;
  case 6: return ~x;
  }
  return 0;
}

int choose(int which, int x) {
  switch (which) {
  case 0: return x + live_counter++;
  case 1: return x * 5;
  case 2: return x ^ 6;
  case 3: return live_twice(x);
  case 4: return x - 9;
  case 5: return x << 4;
  case 6: return per_thread++;
  }
  return -1;
}

OPAQUE __attribute__((weak)) int replaced(int x) { return puts("the weak one") - x; }
int calls_replaced(int x) { return replaced(x) + 1; }

int scale(int value, int factor) { return value * factor + (value >> factor) + (factor << 3) + live_counter; }

OPAQUE int chatter(int x) { return puts("chatter") + puts("more") + x; }
int quiet(int value, int verbose) { return verbose ? chatter(value) + 1 : value + live_counter++; }

void lock(int *word) {}
void unlock(int *word) {}
int field(const int *pair) { return pair[1]; }
int mix(int a, int b) { return a > b ? (a ^ b << 3) + live_counter : b - a; }
int pass_through(int x) { return live_counter++, x; }
long long widen(long long x) { return live_counter++, x; }

static int step(int x);
OPAQUE static int descend(int x) { return x > 0 ? step(x - 1) + live_counter : puts("bottom") * 0; }
OPAQUE static int step(int x) { return descend(x) * 2 + descend(x - 2) + live_table_size; }
int count_down(int x) { return step(x) + descend(x) + step(1); }

OPAQUE static int is_odd(unsigned x);
int is_even(unsigned x) { return x == 0 ? live_counter : is_odd(x - 1); }
static int is_odd(unsigned x) { return x == 0 ? -live_counter : is_even(x - 1); }

int interpret(const unsigned char *code) {
  // An offset into a section keeps all of it.
  __attribute__((section(".data.steps"))) static const void *const steps[] = {&&stop, &&add, &&shift};
  int value = 1;
  goto *steps[*code++];
add:
  value += live_counter;
  goto *steps[*code++];
shift:
  value = descend(-value) + (value << 2);
  goto *steps[*code++];
stop:
  return value;
}

int with_array(int n) {
  volatile int words[n];
  for (int i = 0; i < n; i++)
    words[i] = choose(i, n) + step(0);
  return words[n - 1] + words[0];
}
