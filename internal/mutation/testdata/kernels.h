#include <stddef.h>
#include <stdint.h>

struct record { int32_t key; int16_t low; uint8_t tag; int8_t bias; uint32_t mode : 3, count : 9, rest : 20; int64_t total; };
struct five { int word[5]; };

/* The runtime and the driver have these. */
void note(unsigned x);
void note_bytes(const void *bytes, size_t size);
void fill(void *bytes, size_t size);
int outside(int a, int b, int c, int d, int e, int64_t f, int g);
int outside_list(int count, ...);
void called_from(void *address);

extern int totals[8];
extern volatile unsigned port;

void sort(int *v, int n);
int search(const int *v, int n, int key);
int dense(unsigned op, int a, int b);
int sparse(int key, int x);
int interpret(const uint8_t *code, int n, int x);
int threaded(const uint8_t *code, int n);
int escaped(int a, int b);
int two_buffers(int a, unsigned i);
int variable_frame(unsigned n, int x);
int many(int a, int b, int c, int d, int e, short f, signed char g, int64_t h);
int forward(int a, int b, int c, int d, int e, int f, int g);
int64_t listed(const char *kinds, ...);
struct five by_value(int k, struct five v);
uint64_t wide(uint64_t a, int64_t b, unsigned shift);
int compare_wide(int64_t a, int64_t b);
void update(struct record *r, int x);
int crowded(const int *v, int n);
int choices(int a, int b, unsigned c);
int recurse(unsigned n, int x);
int dispatch(int (*f)(int, int), unsigned which, int x);
int partly_set(int a, int b);
unsigned device(unsigned x);
double blend(double a, float b, int n, const int *v);
int traced(int x);
int protocol(const uint8_t *bytes, unsigned n, unsigned damage);
