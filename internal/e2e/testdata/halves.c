// The functions near and far are to be 64 KiB apart, so that %lo(near) and %lo(far) are the same
// in the object. GAP is the number of words that make them so.
#define UPPER(f) ({ unsigned upper; __asm__ volatile("lui %0, %%hi(" #f ")" : "=r"(upper)); upper; })
#define WHOLE(upper, f) \
	({ int (*whole)(int); __asm__ volatile("addiu %0, %1, %%lo(" #f ")" : "=r"(whole) : "r"(upper)); whole; })
#define TEXT(x) #x
#define REPEAT(count, code) ".rept " TEXT(count) "\n" code "\n.endr"

__attribute__((used)) static int near(int x) { return x + 1; }

// Most of this goes, so that far comes closer.
void gap(void) { __asm__ volatile(REPEAT(GAP, "move $2, $2")); }
void (*volatile keep_gap)(void) = gap;

__attribute__((used)) static int far(int x) { return x + 100; }

// Lower halves outnumber the upper ones, so the table of relocations cannot pair them all.
int both(int x)
{
#ifdef APART
	unsigned b = UPPER(far);
	return WHOLE(b, far)(WHOLE(b, far)(x)) + 204;
#else
	unsigned a = UPPER(near), b = UPPER(far);
#ifdef OPAQUE
	__asm__ volatile("b 1f\n.word 0x7fffffff\n1:");
#endif
	x = WHOLE(a, near)(x);
	x = WHOLE(b, far)(x);
	for (int i = 0; i < 3; i++)
		x = WHOLE(a, near)(WHOLE(b, far)(x));
	return x;
#endif
}

int just_near(int x)
{
	unsigned a = UPPER(near);
	return WHOLE(a, near)(WHOLE(a, near)(x));
}

int main(void) { return both(0) == 404 && just_near(0) == 2 ? SUCCESS : 1; }
