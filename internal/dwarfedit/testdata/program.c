#include <stdarg.h>

struct pair { int first; short second; };
int visit(int, ...);
void keep(void *);
void die(int) __attribute__((noreturn));
#ifdef __linux__
__thread int per_thread;
#endif

static inline int clamp(int value, int limit) {
  int *slot = &value;
  if (*slot > limit) return visit(limit, value);
  return value < 0 ? -value : value;
}

static inline long long scale(long long wide, unsigned char shift) {
  long long scaled = wide << shift;
  return clamp(scaled, 100) + scaled;
}

static __attribute__((noinline)) int cloned(int unused, int b, struct pair p) {
  return visit(b, p.second) + visit(p.first);
}

int loops(int n, char step, float weight) {
  int total = 0;
  for (int i = 0; i < n; i += step) {
    struct pair p = {i, n};
    int smaller = i < total ? i : total;
    total += clamp(visit(i, n), total) + cloned(n, i, p);
    if (total == 77) die(n);
    if (total > 1000) goto out;
    visit(total / 3, (int)weight);
  }
  total += scale(total, step);
out:
  return visit(total);
}

int arrays(int n, ...) {
  va_list arguments;
  int fixed[6], sized[n];
  int (*callback)(int, char, float) = loops;
  va_start(arguments, n);
  switch (va_arg(arguments, int)) {
  case 0: keep(fixed); break;
  case 1: keep(sized); break;
  case 2: keep(&n); break;
  case 3: visit(3); break;
  default: n = callback(n, 1, 2);
  }
  va_end(arguments);
  return fixed[1] + sized[0] + n;
}

int indirect(int (*f)(int), int a) { return f(a) + f(a + 1); }
