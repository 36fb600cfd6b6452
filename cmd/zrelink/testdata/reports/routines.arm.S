/* Thumb-1 code in the shapes that sharing gives it. Each comment has the frame and the depth. */
    .syntax unified
    .thumb
#define FUNCTION(name) .type name, %function; name:

FUNCTION(leaf)                  /* 16, 16 */
    sub   sp, #16
    add   sp, #16
    bx    lr
FUNCTION(jumps_to_routine)      /* 32, 48 */
    push  {r4, lr}
    sub   sp, #24
    bl    __zrelink_tail
FUNCTION(calls_routine)         /* 16, 32 */
    push  {r4, lr}
    bl    __zrelink_call
    pop   {r4, pc}
FUNCTION(falls_through)         /* 8, 48 */
    push  {r4, r5}
    pop   {r4, r5}
FUNCTION(next)                  /* 32, 48 */
    push  {r4, lr}
    sub   sp, #24
    b     __zrelink_tail
FUNCTION(caller)                /* 8, 56 */
    push  {r4, lr}
    bl    falls_through
    pop   {r4, pc}
FUNCTION(ping)                  /* 0, 16: a cycle of tail calls takes no stack */
    subs  r0, #1
    b     pong
FUNCTION(pong)                  /* 0, 16 */
    bne   ping
    b     leaf
FUNCTION(__zrelink_tail)
    bl    leaf
    add   sp, #24
    pop   {r4, pc}
FUNCTION(__zrelink_call)
    push  {r5, lr}
    bl    leaf
    pop   {r5, pc}
