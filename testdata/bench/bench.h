/* What the drivers share: repeatable input, and a checksum of the results.
 *
 * Each NAME.c is compiled twice. With -DLIBRARY it is the library alone, which
 * is measured and rewritten; without, it is the driver. */
#ifndef BENCH_H
#define BENCH_H
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint32_t checksum = 1;

static inline uint32_t next_random(void)
{
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return state >> 8;
}

static inline void absorb(uint32_t value) { checksum = checksum * 31 + value; }

static inline void absorb_bytes(const void *data, size_t size)
{
    for (const unsigned char *byte = data; size--; byte++)
        absorb(*byte);
}

static inline int print_checksum(void) { return printf("%08lx\n", (unsigned long)checksum) < 0; }
#endif
