// With library.c, a program whose every part only the whole link can see to be dead,
// constant, small or direct. Functions named dead_* must go, and live_* must stay.
#include <stdio.h>

extern int live_table_size, live_counter;
extern __thread int per_thread;
extern int (*const live_table[])(int);
extern int missing(int) __attribute__((weak));
extern __thread int missing_per_thread __attribute__((weak));

int scale(int value, int factor), choose(int which, int value), replaced(int), calls_replaced(int);
int field(const int *pair), mix(int, int), count_down(int), is_even(unsigned), interpret(const unsigned char *);
int with_array(int), quiet(int value, int verbose), pass_through(int);
void lock(int *), unlock(int *);
long long widen(long long);

int replaced(int x) { return x + 100; }

// A script symbol may stand for the first section of its kind, so that one stays whole.
int first_variable = 1;
static int negate(int x) { return first_variable - x; }
int (*const first_table[])(int) = {negate, 0, negate};

int main(int argc, char **argv) {
  int pair[2] = {argc, argc + 6}, sum = 0;
  for (int i = 0; i < live_table_size; i++)
    sum += live_table[i](argc + i) + first_table[2 * i](argc);
  lock(pair);
  for (int i = 0; i < 9; i++)
    sum = sum * 3 + choose(i, argc) + scale(i, 12) + quiet(i, 0);
  unlock(pair);
  lock(pair);
  per_thread += field(pair) + field(pair) + scale(sum, 12);
  unlock(pair);
  if (missing)
    sum += missing(missing_per_thread);
  printf("%d %d %d %d\n", sum, per_thread, mix(sum, argc), calls_replaced(argc));
  printf("%d %d %d %d\n", count_down(argc + 4), is_even(argc + 8), interpret((const unsigned char *)"\1\2\1\1\2\0"), with_array(argc + 5));
  printf("%d %lld %d\n", pass_through(argc + 40), widen(argc + (1LL << 40)), live_counter);
  return 0;
}
