/* Firmware to debug. The test finds lines by their comments. */
#include "board.h"

#define OPAQUE __attribute__((noipa))

volatile int input = 5, output;

OPAQUE int twice(int n)
{
    output = n;                         /* stepped into */
    return n + n;
}

static inline __attribute__((always_inline)) int scaled(int v)
{
    return twice(v) + 1;                /* inlined */
}

OPAQUE int inner(int x, int y)
{
    int pair[2] = { x, y };
    int sum = twice(x) + y;             /* plain call */
    int product = scaled(sum);          /* inlines */
    output = product;                   /* breakpoint */
    twice(pair[input & 1]);             /* second */
    return sum + product + x + y;       /* third */
}

OPAQUE int outer(int a)
{
    int kept = twice(a) + twice(a + 1) + twice(a + 2);
    int result = inner(a, 7);           /* calls inner */
    return result + kept + a;
}

int main(void)
{
    output = outer(input);              /* calls outer */
    board_raise_unhandled();
    for (;;) {}
}
