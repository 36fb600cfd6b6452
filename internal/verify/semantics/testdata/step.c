/* Runs single instructions. The file holds the memory and then the states to start from.
   A signal handler enters each state, and gets the next signal from the breakpoint after
   the instruction, from the target of its jump, or from the instruction itself. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { WORDS = 3 * 1024, CODE = 1024 - 4, MOST_CHANGES = 40 };
#define MEMORY ((uint32_t *)0x14000000)

static struct {
  uint32_t regs[32], status, lo, fpsr, pc, signal, unused[23], code[4], floats[64];
} state;
static struct { uint32_t count, word[MOST_CHANGES][2]; } changes;
static uint32_t pristine[WORDS];
static FILE *input;

#ifdef __arm__
static void leave(ucontext_t *u) {
  memcpy(state.regs, &u->uc_mcontext.arm_r0, 15 * 4);
  state.pc = u->uc_mcontext.arm_pc;
  state.status = u->uc_mcontext.arm_cpsr;
  memcpy(state.floats, &u->uc_regspace[2], sizeof state.floats);
  state.fpsr = u->uc_regspace[2 + 64];
}

static void enter(ucontext_t *u) {
  memcpy(&u->uc_mcontext.arm_r0, state.regs, 15 * 4);
  u->uc_mcontext.arm_pc = state.pc;
  u->uc_mcontext.arm_cpsr = state.status | 0x10;
  memcpy(&u->uc_regspace[2], state.floats, sizeof state.floats);
  u->uc_regspace[2 + 64] = state.fpsr;
  __asm__ volatile("clrex; mcr p15, 0, %0, c13, c0, 2" : : "r"(0));
}
#else
/* QEMU leaves the FCSR out of a signal's context. */
static void leave(ucontext_t *u) {
  mcontext_t *m = &u->uc_mcontext;
  __asm__ volatile("cfc1 %0, $31; ctc1 $0, $31" : "=r"(state.fpsr));
  for (int i = 0; i < 32; i++) {
    uint64_t bits;
    memcpy(&bits, &m->fpregs.fp_r.fp_dregs[i], 8);
    state.regs[i] = m->gregs[i], state.floats[i] = bits, state.floats[32 + i] = bits >> 32;
  }
  state.pc = m->pc, state.status = m->mdhi, state.lo = m->mdlo;
}

static void enter(ucontext_t *u) {
  mcontext_t *m = &u->uc_mcontext;
  for (int i = 0; i < 32; i++) {
    uint64_t bits = (uint64_t)state.floats[32 + i] << 32 | state.floats[i];
    memcpy(&m->fpregs.fp_r.fp_dregs[i], &bits, 8);
    m->gregs[i] = state.regs[i];
  }
  m->pc = state.pc, m->mdhi = state.status, m->mdlo = state.lo;
  __asm__ volatile("ctc1 %0, $31" : : "r"(state.fpsr));
}
#endif

static void undo_stores(void) {
  memset(&changes, 0, sizeof changes);
  for (int i = 0; i < WORDS; i += 4) {
    uint32_t *a = MEMORY + i, *b = pristine + i;
    if ((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]))
      for (int j = 0; j < 4; j++)
        if (a[j] != b[j]) {
          uint32_t *word = changes.word[changes.count++ % MOST_CHANGES];
          word[0] = (uint32_t)&a[j], word[1] = a[j], a[j] = b[j];
        }
  }
}

static void step(int signal, siginfo_t *info, void *context) {
  if (signal != SIGUSR1) {
    leave(context);
    state.signal = signal;
    undo_stores();
    fwrite(&state, sizeof state, 1, stdout);
    fwrite(&changes, sizeof changes, 1, stdout);
  }
  if (fread(&state, sizeof state, 1, input) != 1)
    exit(0);
  if (memcmp(pristine + CODE, state.code, sizeof state.code) != 0) {
    memcpy(pristine + CODE, state.code, sizeof state.code);
    memcpy(MEMORY + CODE, state.code, sizeof state.code);
  }
  enter(context);
}

int main(int argc, char **argv) {
  static char stack[1 << 16], in[1 << 16], out[1 << 16];
  static const int signals[] = {SIGUSR1, SIGTRAP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
  input = fopen(argv[1], "rb");
  if (!input || setvbuf(input, in, _IOFBF, sizeof in) || setvbuf(stdout, out, _IOFBF, sizeof out) ||
      fread(pristine, sizeof pristine, 1, input) != 1 ||
      mmap(MEMORY, sizeof pristine, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MEMORY ||
      mprotect(MEMORY, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) ||
      sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL))
    return 1;
  memcpy(MEMORY, pristine, sizeof pristine);
  for (int i = 0; i < sizeof signals / sizeof *signals; i++)
    sigaction(signals[i], &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  return 1;
}
