// Only data names the nop and the label. The nop must stay wide enough to be
// patched into a branch, and the product that only the label reads must be made.
int subject(int x, int y)
{
	int product = x * y;
	__asm__ volatile("" : "+r"(product));
	__asm__ goto("1: nop.w; .pushsection .patches, \"aw\"; .word 1b, %l0; .popsection" : : : : patched);
	__asm__ volatile("mov r1, r1");
	return x;
patched:
	return product + 7;
}
