/* MIPS code in the shapes that sharing gives it. Each comment has the frame and the depth. */
    .set noreorder
#define FUNCTION(name) .type name, @function; name:

FUNCTION(leaf)                  /* 16, 16 */
    addiu $sp, $sp, -16
    jr    $ra
    addiu $sp, $sp, 16
FUNCTION(jumps_to_routine)      /* 32, 48 */
    addiu $sp, $sp, -32
    j     __zrelink_tail
    sw    $ra, 28($sp)
FUNCTION(calls_routine)         /* 32, 48: the routine makes the frame */
    move  $v1, $ra
    jal   __zrelink_save
    li    $t0, 32
    b     __zrelink_tail
    nop
FUNCTION(falls_through)         /* 8, 48 */
    addiu $sp, $sp, -8
    addiu $sp, $sp, 8
FUNCTION(next)                  /* 32, 48 */
    addiu $sp, $sp, -32
    b     __zrelink_tail
    sw    $ra, 28($sp)
FUNCTION(caller)                /* 8, 56 */
    addiu $sp, $sp, -8
    sw    $ra, 4($sp)
    jal   falls_through
    nop
    lw    $ra, 4($sp)
    jr    $ra
    addiu $sp, $sp, 8
FUNCTION(ping)                  /* 0, 16: a cycle of tail calls takes no stack */
    b     pong
    addiu $a0, $a0, -1
FUNCTION(pong)                  /* 0, 16 */
    bnez  $a0, ping
    nop
    b     leaf
    nop
FUNCTION(__zrelink_tail)
    jal   leaf
    nop
    lw    $ra, 28($sp)
    jr    $ra
    addiu $sp, $sp, 32
FUNCTION(__zrelink_save)
    subu  $sp, $sp, $t0
    jr    $ra
    sw    $v1, 28($sp)
