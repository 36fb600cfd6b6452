// DWARF lists each binding as a variable, though together they are one object that a callee fills.
struct Plain { int a, b, c, d; };
struct Keyed {
	int a, b, c, d;
	Keyed(int);
	virtual void key();
};

Plain make(int k);
int subject(int k), keyed(int k);

#ifdef OTHER_OBJECT
Plain make(int k) { return {k, 2, 3, 4}; }
Keyed::Keyed(int k) : a(k), b(2), c(3), d(4) {}
void Keyed::key() {}
int main() { return subject(1) != 4321 || keyed(5) != 4325; }
#else
int subject(int k)
{
	auto [a, b, c, d] = make(k);
	return a + b * 10 + c * 100 + d * 1000;
}

int keyed(int k)
{
	auto [a, b, c, d] = Keyed(k);
	return a + b * 10 + c * 100 + d * 1000;
}
#endif
