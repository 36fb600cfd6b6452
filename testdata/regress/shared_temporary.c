// Even at -O0, GCC gives large objects of different blocks one place. An unnamed one,
// which DWARF leaves out, may be longer than the variable that starts where it does.
struct wide { int n[24]; };

int total(const int *p, int count)
{
	int sum = 0;
	while (count--)
		sum += *p++;
	return sum;
}

int subject(int x)
{
	if (x < 0) {
		int named[8];
		named[0] = x;
		return total(named, 1);
	} else {
		return total((struct wide){ { [0] = 1, [12] = x, [23] = x + 1 } }.n, 24);
	}
}

int main(void) { return subject(-3) != -3 || subject(20) != 42; }
