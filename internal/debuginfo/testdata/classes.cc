struct Base { int b; };
struct Derived : virtual Base { Derived(int); int method(int); };
struct Handle { Handle(const Handle &); int h; };
struct Elsewhere { virtual void key(); int wide[8]; };

Derived::Derived(int x) { b = x; }
int Derived::method(int x) { return b + x; }
Handle copy(Handle *h) { return *h; }
int declared_only(Elsewhere e) { return e.wide[1]; }
int member_pointer(Derived *d, int (Derived::*m)(int)) { return (d->*m)(1); }
void no_params() {}
