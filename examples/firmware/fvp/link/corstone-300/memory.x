/* Corstone-300, through the Secure aliases: instruction TCM, data TCM and SRAM. */
MEMORY
{
    FLASH : ORIGIN = 0x10000000, LENGTH = 512K
    RAM : ORIGIN = 0x30000000, LENGTH = 512K
    SRAM : ORIGIN = 0x31000000, LENGTH = 2M
}

/* What the NPU reads and writes. Start-up code does not clear it. */
SECTIONS
{
    .npu (NOLOAD) : { *(.npu) } > SRAM
}
