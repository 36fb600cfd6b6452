// __gnu_cmse_nonsecure_call takes its target in r4. Unless bit 0 is clear there,
// non-secure code runs in the Secure state.
typedef int __attribute__((cmse_nonsecure_call)) nonsecure(int);

int subject(nonsecure *target, int x) { return target(x + 1) + 1; }
