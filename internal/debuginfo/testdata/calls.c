struct small { short a, b; };
struct triple { int a, b, c; };
struct quad { double a, b, c, d; };
typedef int vector __attribute__((vector_size(16)));
typedef void nothing;

extern int external(int, long long);
extern int labelled(int) __asm__("real_name");
extern void die(int) __attribute__((noreturn));
extern int unprototyped();

int sink;
nothing one(int a) { sink = a; }
long long skips_r1(int a, long long b) { return a + b; }
int skips_r3(int a, int b, int c, long long d) { return a + b + c + d; }
int split(int a, int b, struct triple t) { return a + b + t.c; }
struct small small_result(int a) { return (struct small){a, a}; }
struct triple large_result(int a) { return (struct triple){a, a, a}; }
float floats(float a, double b) { return a + b; }
double overflows_vfp(struct quad a, struct quad b, double c) { return a.a + b.b + c; }
vector vectors(vector v) { return v + v; }
_Complex double complexes(float a) { return a; }
int variadic(int a, ...) { return a; }
int old_style(a) int a; { return a; }

static __attribute__((noinline)) int cloned(int unused, int b) { return external(b, b) + 1; }

int caller(int a, char *p) {
  if (!a) die(a);
  __builtin_memset(p, 0, a);
  return cloned(1, a) + cloned(1, sink) + labelled(a) + unprototyped(a, a);
}

#ifdef __arm__
__attribute__((naked)) int naked(int a, int b) { __asm__("add r0, r1; bx lr"); }
#endif
