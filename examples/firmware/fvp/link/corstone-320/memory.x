/* Corstone-320, through the Secure aliases: boot ROM, where the core finds its vectors, the FPGA's
   SRAM, and the subsystem's SRAM. */
MEMORY
{
    FLASH : ORIGIN = 0x11000000, LENGTH = 128K
    RAM : ORIGIN = 0x12000000, LENGTH = 2M
    SRAM : ORIGIN = 0x31000000, LENGTH = 4M
}

/* What the NPU reads and writes. Start-up code does not clear it. */
SECTIONS
{
    .npu (NOLOAD) : { *(.npu) } > SRAM
}
