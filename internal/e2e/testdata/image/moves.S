// A movt whose movw is in another register, and whose addend carries until the array moves.
	.syntax unified
	.thumb
	.text
	.global main
	.type main, %function
main:
	movw r1, #:lower16:array + 0x4000
	mov r0, r1
	movt r0, #:upper16:array + 0x4000
	ldr r0, [r0]
	bx lr
	.size main, . - main

	.section .rodata
	.balign 4
before:
	.fill WORDS, 4, 0x81234567
	.size before, . - before
	.global array
array:
	.fill 0x1000, 4, 0x87654321
	.word 42
	.size array, . - array
