/* Compiled twice, as PART 0 and PART 1, in two instruction sets or code models. Each
 * part calls the other directly, in tail position and through pointers. */
#define JOIN(a, b) a##b
#define NAME(a, b) JOIN(a, b)
#if PART
#define OTHER 0
#else
#define OTHER 1
#endif

int NAME(step, OTHER)(int), NAME(mix, OTHER)(int, int);
extern int NAME(total, OTHER);
int NAME(total, PART) = 3 + PART;
static const char digits[] = "31415926535";
static int counts[4];

static int __attribute__((noinline)) pick(int x)
{
    switch (x & 7) {
    case 0: return counts[1] + 5;
    case 1: return digits[x % 11];
    case 2: return x * 3;
    case 3: return counts[x & 3]++;
    case 4: return NAME(total, OTHER);
    case 5: return x ^ 9;
    default: return -x;
    }
}
int (*volatile NAME(hook, PART))(int) = pick;

int NAME(mix, PART)(int a, int b) { return NAME(total, PART) += pick(a) + NAME(hook, PART)(b); }

int NAME(step, PART)(int n)
{
    if (n == 0)
        return NAME(total, PART);
    NAME(mix, OTHER)(n, n * 5 + PART);
    return NAME(step, OTHER)(n - 1);
}

#if !PART
int main(void) { return step1(24) == 295 ? SUCCESS : 1; }
#endif
