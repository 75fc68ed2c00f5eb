//! The register back ends, over plain memory.
#![allow(unsafe_code)]

use pmu_traits::access::{OutsideBlock, VolatileBlock};
use pmu_traits::{Mmio, RegisterAccess, driver};
use volatile_register::RW;

const WORDS: [u32; 4] = [10, 11, 12, 13];

fn copy_last_word_to_second(mut bus: impl RegisterAccess) {
    let last = bus.read(0xC).unwrap();
    bus.write(0x4, last).unwrap();
    bus.barrier();
}

fn block(memory: &mut [u32; 4]) -> VolatileBlock<'_> {
    // SAFETY: `RW<u32>` is a transparent cell around `u32`, and the memory is borrowed exclusively.
    unsafe { VolatileBlock::new(&*std::ptr::from_mut(memory).cast::<[RW<u32>; 4]>()) }
}

#[test]
fn mmio_takes_byte_offsets() {
    let mut memory = WORDS;
    // SAFETY: the offsets are inside `memory`, which nothing else uses meanwhile.
    copy_last_word_to_second(&mut unsafe { Mmio::new(memory.as_mut_ptr().expose_provenance()) });
    assert_eq!(memory, [10, 13, 12, 13]);
}

#[test]
fn a_volatile_block_takes_byte_offsets() {
    let mut memory = WORDS;
    copy_last_word_to_second(block(&mut memory));
    assert_eq!(memory, [10, 13, 12, 13]);
}

#[test]
fn a_volatile_block_refuses_what_is_not_a_register() {
    let mut memory = WORDS;
    let mut bus = block(&mut memory);
    for offset in [0x2, 0x10, usize::MAX - 3] {
        let refusal = OutsideBlock { offset, bytes: 0x10 };
        assert_eq!((bus.read(offset), bus.write(offset, 0)), (Err(refusal), Err(refusal)));
    }
    let message = driver::read(&mut bus, 0x10).unwrap_err().to_string();
    assert!(message.contains("offset 0x10") && message.contains("pass the whole block"));
    assert_eq!(memory, WORDS);
}
