// A global register variable is set for a while and then given back, which looks much like a
// save. A callee also moves it, while its old value is still in use.
#define QUOTED(name) #name
#define NAMED(name) __asm__(QUOTED(name))
register int *global NAMED(REGISTER);

#ifdef OTHER_OBJECT
int one = 1, two = 2;
int get(void) { return *global; }
void set(int *p) { global = p; }
#else
extern int one, two;
int get(void);
void set(int *p);

__attribute__((noipa)) int for_a_while(void)
{
	int *old = global;
	global = &two;
	int seen = get();
	global = old;
	return seen;
}

__attribute__((noipa)) void undone(void)
{
	int *old = global;
	set(&two);
	global = old;
}

__attribute__((noipa)) int both(void)
{
	int *old = global;
	set(&two);
	return *old * 10 + *global;
}

int main(void)
{
	int *saved = global;
	set(&one);
	int wrong = for_a_while() != 2 || get() != 1;
	undone();
	wrong |= (get() != 1) << 1;
	wrong |= (both() != 12) << 2;
	set(saved);
	return wrong;
}
#endif
