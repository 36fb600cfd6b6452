// Clang returns the two bytes of this result in two registers.
__attribute__((noinline)) _Complex char subject(int x)
{
	_Complex char z;
	__real__ z = x + 1;
	__imag__ z = x - 1;
	return z;
}

int main(void)
{
	_Complex char z = subject(50);
	return __real__ z != 51 || __imag__ z != 49;
}
