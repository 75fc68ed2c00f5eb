/* QEMU's `virt` board. It puts a device tree at the start of RAM. */
MEMORY
{
    image : ORIGIN = 0x40200000, LENGTH = 8M
}
