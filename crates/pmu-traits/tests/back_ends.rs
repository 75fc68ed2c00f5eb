//! The register back ends, over plain memory.
#![allow(unsafe_code)]

use pmu_mock::mocks::{MockClock, MockRegisters, MockSystemRegisters};
use pmu_traits::access::{
    Barrier, OutsideBlock, SystemRegister, SystemRegisterAccess, VolatileBlock,
};
use pmu_traits::{Clock, Counter, Mmio, RegisterAccess, driver};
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

#[test]
fn a_borrowed_back_end_or_clock_gets_every_call() {
    fn call_all(mut bus: impl RegisterAccess, mut core: impl SystemRegisterAccess) -> [u64; 2] {
        let mut values = [core.read(SystemRegister::Count(Counter::CYCLES)).unwrap(), 0];
        core.read_event_counters(&mut values[1..]).unwrap();
        core.write(SystemRegister::Pmcntenset, 5).unwrap();
        core.barrier(Barrier::Data);
        bus.barrier();
        values
    }
    let (mut bus, mut core) = (MockRegisters::new(), MockSystemRegisters::new());
    bus.expect_barrier().once().return_const(());
    core.expect_barrier().once().return_const(());
    core.expect_read().return_const(Ok(7));
    core.expect_write().withf(|_, &value| value == 5).once().return_const(Ok(()));
    assert_eq!(call_all(&mut bus, &mut core), [7, 7]);

    let mut clock = MockClock::new();
    clock.expect_now().return_const(9_u64);
    assert_eq!(Clock::now(&mut &mut clock), 9);
}
