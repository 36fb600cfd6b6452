/* Much that an image loses: LONG() words, absolute symbols and fixed addresses.
 * Tests put more in place of the two comments in capitals. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM  (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(Reset_Handler)
SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > FLASH
    .entry 0x200 : { KEEP(*(.entry)) } > FLASH
    .text 0x300 : {
        _estack = ABSOLUTE(ORIGIN(RAM) + LENGTH(RAM));
        *(.text .text.*)
        /* INSIDE */
        *(.rodata .rodata.*)
        . = ALIGN(4);
    } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .tables : ALIGN(4) {
        __copy_table_start__ = .;
        LONG(LOADADDR(.fast)) LONG(ADDR(.fast)) LONG(SIZEOF(.fast) / 4)
        LONG(__etext) LONG(__data_start__) LONG((__data_end__ - __data_start__) / 4)
        __copy_table_end__ = .;
        __zero_table_start__ = .;
        LONG(ADDR(.bss)) LONG(SIZEOF(.bss) / 4)
        __zero_table_end__ = .;
        __script_word = .;
        /* WORD */
    } > FLASH
    __etext = ALIGN(4);
    .data : AT(__etext) { __data_start__ = .; *(.data .data.*) . = ALIGN(4); __data_end__ = .; } > RAM
    .fast 0x20001000 : AT(__etext + SIZEOF(.data)) { *(.fast) . = ALIGN(4); } > RAM
    .bss (NOLOAD) : { *(.bss .bss.* COMMON) . = ALIGN(4); } > RAM
    __flash_end = LOADADDR(.fast) + SIZEOF(.fast);
    __stack_size = 0x100;
}
