/* Checks from the inside that all which layout.ld arranged still holds. */
#include "board.h"

struct copy { const uint32_t *from; volatile uint32_t *to; uint32_t words; };
struct zero { volatile uint32_t *to; uint32_t words; };
extern const struct copy __copy_table_start__[], __copy_table_end__[];
extern const struct zero __zero_table_start__[], __zero_table_end__[];
extern const uint32_t __script_word[];
extern const char __etext[], __flash_end[], __stack_size[];
int main(void);

void crt_start(void)
{
    for (const struct copy *c = __copy_table_start__; c < __copy_table_end__; c++)
        for (uint32_t i = 0; i < c->words; i++)
            c->to[i] = c->from[i];
    for (const struct zero *z = __zero_table_start__; z < __zero_table_end__; z++)
        for (uint32_t i = 0; i < z->words; i++)
            z->to[i] = 0;
    board_exit(main());
}

volatile int seed = 7;
static const uint8_t aligned_table[16] __attribute__((aligned(64))) = {1, 2, 3};
const uint16_t squares[] = {1, 4, 9, 16, 25};

__attribute__((noinline)) int in_flash(int x) { return x * seed + 1; }
__attribute__((noinline, aligned(32))) int aligned_function(int x) { return x + seed; }

/* Flash and RAM are out of each other's range, so both ways go through veneers. */
__attribute__((noinline, section(".fast"))) int in_ram(int x) { return in_flash(x) + in_flash(x + 1); }

/* Nothing refers to this: its address is all that its caller knows. */
__attribute__((used, section(".entry"))) int by_address(int x) { return in_flash(x) * 2; }

__attribute__((used, section(".settings"))) const uint32_t settings = 0x5e771265;

static uintptr_t opaque(const void *p)
{
    __asm__ volatile("" : "+r"(p));
    return (uintptr_t)p;
}

#define CHECK(condition) do { if (!(condition)) board_puts(#condition "\n"); } while (0)

int main(void)
{
    char text[32];
    const struct copy *last = __copy_table_end__ - 1, *first = __copy_table_start__;
    CHECK(in_ram(2) == 37);
    CHECK(((int (*)(int))0x201)(3) == 44);
    CHECK(opaque(aligned_table) % 64 == 0 && ((uint8_t *)opaque(aligned_table))[2] == 3);
    CHECK(opaque(aligned_function) % 32 == 1 && aligned_function(1) == 8);
    CHECK(opaque(last->from) == opaque(__etext));
    CHECK(opaque(first->from + first->words) == opaque(__flash_end));
    CHECK(opaque(__stack_size) == 0x100);
    CHECK(squares[seed - 4] == 16);
#ifdef EXTRA
    CHECK(EXTRA);
#endif
    snprintf(text, sizeof text, "%d %s\n", seed, "checked");
    board_puts(text);
    return 42;
}
