/* An image that src/bin/rig.rs runs. It has no start-up code: QEMU loads its data. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x21000000, LENGTH = 1M
    RAM (rw) : ORIGIN = 0x21100000, LENGTH = 1M
}
ENTRY(run)
RIG = 0x21200000;

SECTIONS
{
    .text : { LONG(run | 1) *(.text*) *(.rodata*) *(.ARM.extab*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss (NOLOAD) : { *(.bss*) *(.uninit*) *(COMMON) } > RAM
}
