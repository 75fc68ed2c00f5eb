/* The start of the Base FVP's DRAM. */
MEMORY
{
    image : ORIGIN = 0x80000000, LENGTH = 8M
}
