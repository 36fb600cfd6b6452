// Under -fropi the address of callback is the pc plus a number that has no
// relocation, so the code between the two must keep its size.
static int callback(int x);

int direct(void) { return callback(1); }

int padding(int a, int b)
{
	int c = a + b;
	return c * a;
}

int apply(int (*function)(int)) { return function(5); }

int main(void) { return apply(callback) != 16; }

static int callback(int x) { return x * 3 + 1; }
