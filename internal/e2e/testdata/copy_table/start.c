// Start-up code that walks the script's copy table. It exits with 42 if the data
// and the code for RAM have arrived.
struct copy {
    const unsigned *from;
    unsigned *to;
    unsigned words;
};
extern const struct copy copy_start[], copy_end[];
extern char stack_top[];

int sum_in_ram(const volatile int *values, int count);
unsigned address_of_ram_code(void);

static volatile int values[] = {3, 9, 30};

static void stop(int status) {
    enum { exit_extended = 0x20, application_exit = 0x20026 };
    volatile int block[] = {application_exit, status};
    register int r0 __asm__("r0") = exit_extended;
    register volatile int *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void reset(void) {
    for (const struct copy *c = copy_start; c < copy_end; c++)
        for (unsigned i = 0; i < c->words; i++)
            c->to[i] = c->from[i];
    stop(address_of_ram_code() >> 12 == 0x20004 ? sum_in_ram(values, 3) : 1);
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {stack_top, reset};
