// An optimised function may give a scalar and a longer, unnamed object one place. Some options
// leave nothing in DWARF to tell it from a function at -O0, which would not.
struct five { int n[5]; };

struct five make(int k);
void fill(int *p);

#ifdef OTHER_OBJECT
struct five make(int k) { return (struct five){ { 1, 2, 3, 4, k } }; }
void fill(int *p) { *p = 1; }
int subject(void);
int main(void) { return subject() != 42; }
#else
#ifdef ATTRIBUTE
__attribute__((optimize(ATTRIBUTE)))
#endif
int subject(void)
{
	{
		int x;
		fill(&x);
	}
	return make(42).n[4];
}
#endif
