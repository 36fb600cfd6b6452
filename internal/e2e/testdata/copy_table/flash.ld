MEMORY {
    FLASH (rx)  : ORIGIN = 0x00000000, LENGTH = 64K
    RAM   (rw)  : ORIGIN = 0x20000000, LENGTH = 8K
    FAST  (rwx) : ORIGIN = 0x20004000, LENGTH = 4K
}
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(EXCLUDE_FILE(*fast.o) .text*) *(.rodata*) } > FLASH
    .copy.table : ALIGN(4) {
        copy_start = .;
        LONG(LOADADDR(.fast)) LONG(ADDR(.fast)) LONG(SIZEOF(.fast) / 4)
        LONG(LOADADDR(.data)) LONG(ADDR(.data)) LONG(SIZEOF(.data) / 4)
        copy_end = .;
    } > FLASH
    .fast : ALIGN(4) { *fast.o(.text*) . = ALIGN(4); } > FAST AT > FLASH
    .data : ALIGN(4) { *(.data*) . = ALIGN(4); } > RAM AT > FLASH
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
