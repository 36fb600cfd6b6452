// The only address taken of each array is its end, where another variable starts.
// The array must keep its storage and its stores.
#include <string.h>

int prints_as(unsigned value, const char *want)
{
	char digits[12];
	char *p = digits + sizeof digits;
	*--p = 0;
	do
		*--p = '0' + value % 10;
	while (value /= 10);
	return strcmp(p, want) == 0;
}

int last_two(int *end) { return end[-1] + end[-2]; }

int sum(int x)
{
	int y = x;
	int pair[2];
	pair[0] = x;
	pair[1] = 7;
	return last_two(pair + 2) + y;
}

int main(void) { return !prints_as(1234567890, "1234567890") || sum(5) != 17; }
