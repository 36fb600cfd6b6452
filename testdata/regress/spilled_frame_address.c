// Thumb-1 reaches the far end of a large frame in several steps. Short of registers,
// GCC spills the partial addresses and offsets, and later reaches scalars and a
// stack parameter through them, though the source takes the address of neither.
typedef unsigned long long wide;

#define COPY(to, from) \
	for (int n = 0; n < 8; n++) \
		((char *)&to)[n] = ((char *)&from)[n];

#define ROUND(k) \
	{ \
		wide a = 0, b = 0, c, d, bits; \
		high = x * table[k]; \
		COPY(bits, x) \
		bits &= ~0ull << 27; \
		COPY(a, bits) \
		c = x - a; \
		COPY(bits, table[k]) \
		bits &= ~0ull << 27; \
		COPY(b, bits) \
		d = table[k] - b; \
		low += (a * b ^ high) + a * d + c * b + c * d + count; \
		x ^= low >> 3; \
	}

#define ROUNDS ROUND(first) ROUND(second) ROUND(count & 3)

static const wide table[] = {0x123456789abcdef1, 0xfedcba9876543211, 0x0f1e2d3c4b5a6979, 0x1122334455667789};

void subject(wide *out_high, wide *out_low, wide x, int count)
{
	wide high, low = 0;
	int first = count & 1, second = first + 2;
	ROUNDS
	if (count > 2) {
		ROUNDS ROUNDS ROUNDS
	}
	*out_high = high;
	*out_low = low;
}

int main(void)
{
	wide high, low;
	subject(&high, &low, 0x0123456776543211, 7);
	return (unsigned)((high ^ low) >> 16) != 3231868746u;
}
