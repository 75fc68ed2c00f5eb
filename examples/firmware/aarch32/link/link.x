/* QEMU's `virt` board. It puts a device tree at the start of RAM, and zeroes .bss as it loads. */
ENTRY(_start)

SECTIONS
{
    . = 0x40200000;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.*) }
    _stack_top = ALIGN(8) + 256K;
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}
