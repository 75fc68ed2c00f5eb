/* Corstone-300 (MPS3 AN547): instruction and data TCM. */
MEMORY
{
    FLASH : ORIGIN = 0x00000000, LENGTH = 512K
    RAM : ORIGIN = 0x20000000, LENGTH = 512K
}
