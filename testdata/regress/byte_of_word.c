// A local that is written as a word, then in part, then read as a word. Thumb-1
// reaches the byte only through a base register, which hides the store.
union cell {
	unsigned word;
	unsigned char bytes[4];
};

__attribute__((noinline)) unsigned subject(void)
{
	union cell c;
	c.word = 0;
	c.bytes[1] = 7;
	return c.word;
}

int main(void) { return subject() != 0x700; }
