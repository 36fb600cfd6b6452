/* One file of a program, in two versions (NEW) and as two files (FILE_NUMBER) whose
   static functions have one name. */
#define JOIN(a, b) a##b
#define NUMBERED(name, n) JOIN(name, n)
volatile int NUMBERED(port, FILE_NUMBER);
#define PORT NUMBERED(port, FILE_NUMBER)

__attribute__((noinline)) static void flush(int n) {
  PORT = n;
#if NEW && FILE_NUMBER == 2
  PORT = n * n, PORT = n + 9, PORT = n ^ 77;
#endif
}

#if FILE_NUMBER == 1
/* The new version calls it with one constant, so GCC makes a clone in its place. */
__attribute__((noinline)) static int scale(int n, int by) { return n * by + n / by + PORT; }
int scaled(int n) { return scale(n, 3) + scale(n + 1, NEW ? 3 : n); }
int main(void) { return 0; }
int alias_of_main(void) __attribute__((alias("main")));
#if NEW
char buffer[512];
#else
const char table[100] = {1};
#endif
#endif

void NUMBERED(send, FILE_NUMBER)(int n) { flush(n), flush(n + 1); }
