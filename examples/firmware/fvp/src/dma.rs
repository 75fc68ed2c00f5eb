//! Has the NPU copy a buffer. It stands in for Arm's driver and an ML runtime.
//!
//! Offsets, bus settings and commands are those of Arm's core driver and of its compiler, Vela.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, fence};

use ethosu_pmu::{Product, RegisterAccess};
use pmu_traits::driver::{read, write};

use crate::Failure;

/// How many bytes are copied.
pub const BYTES: u32 = 1024;

/// The NPU's registers that run a command stream.
#[allow(missing_docs)]
pub mod register {
    pub const STATUS: usize = 0x004;
    pub const CMD: usize = 0x008;
    pub const RESET: usize = 0x00C;
    pub const QBASE: usize = 0x010;
    pub const QCONFIG: usize = 0x01C;
    pub const QSIZE: usize = 0x020;
    pub const REGIONCFG: usize = 0x03C;
    /// AXI_LIMIT0 to 3; on a U85, MEM_ATTR0 to 3, AXI_SRAM and AXI_EXT.
    pub const BUS_SETTINGS: usize = 0x040;
    /// Two words for each region.
    pub const BASEP: usize = 0x080;

    pub const STATUS_RUNNING: u32 = 1 << 0;
    pub const STATUS_RESETTING: u32 = 1 << 3;
    pub const STATUS_END_OF_STREAM: u32 = 1 << 5;
    pub const CMD_RUN: u32 = 1 << 0;
    pub const CMD_CLEAR_INTERRUPT: u32 = 1 << 1;
    pub const RESET_SECURE_PRIVILEGED: u32 = 1;
}
use register::*;

/// The commands that it uses. A parameter goes in the high half; bit 14 says that a word follows.
#[allow(missing_docs)]
pub mod command {
    pub const STOP: u32 = 0x0000;
    pub const DMA_START: u32 = 0x0010;
    pub const DMA_SOURCE_REGION: u32 = 0x0130;
    pub const DMA_TARGET_REGION: u32 = 0x0131;
    pub const DMA_SOURCE: u32 = 0x4030;
    pub const DMA_TARGET: u32 = 0x4031;
    pub const DMA_LENGTH: u32 = 0x4032;
}
use command::*;

#[rustfmt::skip]
const STREAM: [u32; 10] = [
    DMA_SOURCE_REGION, DMA_SOURCE, 0,
    DMA_TARGET_REGION | 1 << 16, DMA_TARGET, 0,
    DMA_LENGTH, BYTES,
    DMA_START,
    STOP | 0xFFFF << 16,
];

const WORDS: usize = BYTES as usize / 4;
const POLLS: u32 = 1_000_000;

#[repr(C, align(64))]
struct Memory {
    source: [AtomicU32; WORDS],
    target: [AtomicU32; WORDS],
    stream: [AtomicU32; STREAM.len()],
}

/// The data cache is off, as it is after reset, so nothing here needs cleaning.
#[unsafe(link_section = ".npu")]
static MEMORY: Memory = Memory {
    source: [const { AtomicU32::new(0) }; _],
    target: [const { AtomicU32::new(0) }; _],
    stream: [const { AtomicU32::new(0) }; _],
};

fn address(words: &[AtomicU32]) -> u32 {
    words.as_ptr().expose_provenance() as u32
}

/// An NPU that is ready to copy.
pub struct Copier<B>(B);

impl<B: RegisterAccess> Copier<B> {
    /// Resets the NPU, keeps it powered, and routes all its traffic to its first port.
    pub fn new(bus: B, product: Product) -> Result<Self, Failure<B::Error>> {
        let mut copier = Self(bus);
        write(&mut copier.0, RESET, RESET_SECURE_PRIVILEGED)?;
        copier.wait("come out of reset", STATUS_RESETTING, 0, || ())?;
        let bus = &mut copier.0;
        write(bus, CMD, 0)?;
        let settings: &[u32] = match product {
            Product::U55 => &[0x0F1F_0000; 4],
            Product::U65 => &[0x1F3F_0000; 4],
            _ => &[0, 0, 4, 4, 0x0002_0F0B, 0x0002_1F3F],
        };
        for (index, &setting) in settings.iter().enumerate() {
            write(bus, BUS_SETTINGS + 4 * index, setting)?;
        }
        write(bus, QCONFIG, 0)?;
        write(bus, REGIONCFG, 0)?;
        write(bus, BASEP, address(&MEMORY.source))?;
        write(bus, BASEP + 8, address(&MEMORY.target))?;
        Ok(copier)
    }

    /// Copies [`BYTES`], calls `meanwhile` until that is done, and checks the copy.
    pub fn copy(&mut self, meanwhile: impl FnMut()) -> Result<(), Failure<B::Error>> {
        for (index, (source, target)) in (1..).zip(MEMORY.source.iter().zip(&MEMORY.target)) {
            source.store(index, Relaxed);
            target.store(0, Relaxed);
        }
        MEMORY.stream.iter().zip(STREAM).for_each(|(place, word)| place.store(word, Relaxed));
        self.0.barrier();

        write(&mut self.0, QBASE, address(&MEMORY.stream))?;
        write(&mut self.0, QSIZE, size_of_val(&STREAM) as u32)?;
        write(&mut self.0, CMD, CMD_RUN)?;
        let state = STATUS_RUNNING | STATUS_END_OF_STREAM;
        let status =
            self.wait("finish its command stream", state, STATUS_END_OF_STREAM, meanwhile)?;
        write(&mut self.0, CMD, CMD_CLEAR_INTERRUPT)?;

        fence(SeqCst);
        let copied = (1..).zip(&MEMORY.target).all(|(index, target)| target.load(Relaxed) == index);
        copied.then_some(()).ok_or(Failure::Npu { what: "copy the buffer", status })
    }

    /// Polls until the bits `mask` of STATUS are `wanted`.
    fn wait(
        &mut self,
        what: &'static str,
        mask: u32,
        wanted: u32,
        mut meanwhile: impl FnMut(),
    ) -> Result<u32, Failure<B::Error>> {
        let mut status = 0;
        for _ in 0..POLLS {
            status = read(&mut self.0, STATUS)?;
            if status & mask == wanted {
                return Ok(status);
            }
            meanwhile();
        }
        Err(Failure::Npu { what, status })
    }
}
