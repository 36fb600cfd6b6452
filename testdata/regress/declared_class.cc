// DWARF only declares a class whose key function or constructor is in another file, so a
// local of that class has a place but no size.
struct Keyed {
	int value;
	Keyed(int);
	virtual ~Keyed();
};

int subject(int x);

#ifdef OTHER_OBJECT
Keyed::Keyed(int x) : value(-x) {}
Keyed::~Keyed() {}
int main() { return subject(1) != 203; }
#else
int subject(int x)
{
	int a = x + 1, b = x + 2;
	Keyed keyed(x);
	return a * 100 + b;
}
#endif
