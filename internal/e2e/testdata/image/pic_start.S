/* Enters position-independent code as it expects, with its address in $t9. */
    .set noreorder
    .section .vectors, "ax"
    .globl _reset
    .ent _reset
_reset:
    lui   $t0, 0x2040               # CU1 | BEV: libgcc saves floating-point registers
    mtc0  $t0, $12
    lui   $sp, %hi(_estack - 16)
    addiu $sp, %lo(_estack - 16)
    lui   $t9, %hi(crt_start)
    addiu $t9, %lo(crt_start)
    jr    $t9
    nop
    .end _reset
