// Code from Fortran, and much numerical C, passes the address of the element before an
// array. That is the place of some other variable.
int total(const int *v, int count)
{
	int sum = 0;
	for (int i = 1; i <= count; i++)
		sum += v[i];
	return sum;
}

int subject(int x)
{
	int v[3];
	v[0] = x;
	v[1] = x + 1;
	v[2] = x + 2;
	return total(v - 1, 3);
}

int main(void) { return subject(13) != 42; }
