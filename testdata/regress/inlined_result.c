// Clang builds an inlined function's result in place. DWARF then has a variable inside a
// larger object with no name, and a pointer to that object reaches around the variable.
struct inner { int a, b, c; };
struct outer { int first; struct inner one, two; int x, y; };

static inline __attribute__((always_inline)) struct inner make(int k)
{
	struct inner made;
	made.a = k;
	made.b = 2;
	made.c = 3;
	return made;
}

int total(const struct outer *o)
{
	return o->first + o->one.a + o->one.c + o->two.a + o->two.b + o->x + o->y;
}

int subject(int k) { return total(&(struct outer){ 100, make(k), make(k + 1), 4000, 50000 }); }

int main(void) { return subject(10) != 54126; }
