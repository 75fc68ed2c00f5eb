/* Corstone-300 (MPS3 AN547): instruction TCM, data TCM and SRAM. */
MEMORY
{
    FLASH : ORIGIN = 0x00000000, LENGTH = 512K
    RAM : ORIGIN = 0x20000000, LENGTH = 512K
    SRAM : ORIGIN = 0x21000000, LENGTH = 4M
}

/* Start-up code does not clear it. QEMU starts it as zeros. */
SECTIONS
{
    .sram (NOLOAD) : { *(.sram) } > SRAM
}
