// Throws through frames of many shapes, with libgcc's unwinder and runtime.c.
extern "C" {
#include "board.h"
}

namespace {
struct Noisy {
    const char *name;
    ~Noisy() { board_puts(name); }
};
struct Overflow { int by; };
struct Unrelated {};

volatile int depth = 3;

__attribute__((noinline)) int leaf(int x)
{
    if (x > 10)
        throw Overflow{x - 10};
    return x;
}

__attribute__((noinline)) int wide(int a, int b, int c)
{
    volatile int scratch[40] = {a, b, c};
    int kept = a * b + c, more = a - c;
    return leaf(scratch[1] + kept) + kept * more + scratch[2];
}

__attribute__((noinline)) int plain(int x) { return wide(x, x + 1, 2) + 1; }
__attribute__((noinline)) int alike(int x) { return plain(x + depth) + 2; }

__attribute__((noinline)) int cleaning(int x)
{
    Noisy noisy{"cleaned\n"};
    try {
        return alike(x);
    } catch (Unrelated &) {
        return -1;
    }
}
}

int main()
{
    int a = depth * 5, b = depth * 7;
    try {
        cleaning(depth);
    } catch (Overflow &o) {
        board_puts("caught\n");
        return o.by + b - a - 5;
    }
    return 1;
}
