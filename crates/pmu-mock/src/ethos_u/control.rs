//! The NPU's control registers, and the inference that they show.

use crate::{Commands, EthosUConfig};

pub const STATUS: usize = 0x004;
pub const CMD: usize = 0x008;
pub const RESET: usize = 0x00C;
pub const QBASE: usize = 0x010;
pub const QBASE_HIGH: usize = 0x014;
const QREAD: usize = 0x018;
pub const QSIZE: usize = 0x020;
const PROT: usize = 0x024;

const RUNNING: u32 = 1 << 0;
const INTERRUPT: u32 = 1 << 1;
pub const RESETTING: u32 = 1 << 3;
const END_OF_STREAM: u32 = 1 << 5;
pub const PMU_INTERRUPT: u32 = 1 << 6;
const HISTORY: u32 = 0xFFFF_0000;

const RUN: u32 = 1 << 0;
const CLEAR_INTERRUPT: u32 = 1 << 1;
pub const CLOCK_MAY_STOP: u32 = 1 << 2;
pub const POWER_MAY_DROP: u32 = 1 << 3;
const STOP: u32 = 1 << 4;
const MAY_SLEEP: u32 = CLOCK_MAY_STOP | POWER_MAY_DROP;

const PRIVILEGED: u32 = 1 << 0;
const NON_SECURE: u32 = 1 << 1;

/// The words up to the last region base.
const WORDS: usize = 0x0C0 / 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    words: [u32; WORDS],
    /// Cycles that the inference has taken, and will take in all.
    elapsed: u64,
    duration: u64,
    /// Whether the test moves QREAD, and not time.
    steered: bool,
    /// A soft reset keeps the NPU powered until the next write to CMD, whatever CMD reads.
    pub powered_by_reset: bool,
}

impl Control {
    pub const POWER_ON: Self = {
        let mut words = [0; WORDS];
        words[CMD / 4] = MAY_SLEEP;
        words[PROT / 4] = PRIVILEGED;
        Self { words, elapsed: 0, duration: 0, steered: false, powered_by_reset: false }
    };

    pub fn get(&self, offset: usize) -> u32 {
        self.words.get(offset / 4).copied().unwrap_or(0)
    }

    pub fn set(&mut self, offset: usize, value: u32) {
        if let Some(word) = self.words.get_mut(offset / 4) {
            *word = value;
        }
    }

    pub fn change(&mut self, offset: usize, bits: u32, set: bool) {
        self.set(offset, if set { self.get(offset) | bits } else { self.get(offset) & !bits });
    }

    pub fn is_running(&self) -> bool {
        self.get(STATUS) & RUNNING != 0
    }

    pub fn interrupt(&self) -> bool {
        self.get(STATUS) & (INTERRUPT | PMU_INTERRUPT) != 0
    }

    /// Whether accesses are at or above the levels in PROT.
    pub fn admits(&self, config: EthosUConfig) -> bool {
        let prot = self.get(PROT);
        (config.secure || prot & NON_SECURE != 0) && (config.privileged || prot & PRIVILEGED == 0)
    }

    /// A write to any control register but RESET.
    pub fn write(&mut self, offset: usize, value: u32, commands: &mut Commands) {
        match offset {
            CMD => self.command(value, commands),
            STATUS | QREAD | PROT => {}
            QBASE | QBASE_HIGH | QSIZE if !self.is_running() => {
                self.change(STATUS, END_OF_STREAM, false);
                self.set(offset, value);
            }
            _ => self.set(offset, value),
        }
    }

    fn command(&mut self, value: u32, commands: &mut Commands) {
        self.set(CMD, value);
        self.powered_by_reset = false;
        self.change(STATUS, value & HISTORY, false);
        if value & CLEAR_INTERRUPT != 0 {
            commands.acknowledged += u64::from(self.get(STATUS) & INTERRUPT != 0);
            self.change(STATUS, INTERRUPT | PMU_INTERRUPT, false);
        }
        if value & RUN != 0 && !self.is_running() {
            commands.started += 1;
            self.start(u64::MAX);
        }
        if value & STOP != 0 && self.is_running() {
            commands.stopped += 1;
            self.change(STATUS, RUNNING, false);
        }
    }

    /// A soft reset that keeps the levels in PROT.
    pub fn reset(&mut self) {
        let prot = self.get(PROT);
        *self = Self { powered_by_reset: true, ..Self::POWER_ON };
        self.set(PROT, prot);
    }

    /// Takes the levels that a write to RESET asks for, but none above the writer's own.
    pub fn switch_levels(&mut self, wanted: u32, config: EthosUConfig) {
        self.change(PROT, PRIVILEGED, config.privileged && wanted & PRIVILEGED != 0);
        self.change(PROT, NON_SECURE, !config.secure || wanted & NON_SECURE != 0);
    }

    /// Starts an inference as the NPU's own driver does, which leaves the run bit in CMD.
    pub fn launch(&mut self, cycles: u64) {
        self.set(CMD, self.get(CMD) & MAY_SLEEP | RUN);
        self.powered_by_reset = false;
        self.change(STATUS, INTERRUPT | END_OF_STREAM | HISTORY, false);
        self.start(cycles);
    }

    fn start(&mut self, cycles: u64) {
        (self.elapsed, self.duration, self.steered) = (0, cycles, false);
        self.change(STATUS, RUNNING, true);
        self.work(0);
    }

    /// Works on the inference for up to `cycles`, and returns how many of them it took.
    pub fn work(&mut self, cycles: u64) -> u64 {
        let taken = cycles.min(self.duration - self.elapsed);
        self.elapsed += taken;
        if self.elapsed == self.duration {
            self.finish();
        } else if !self.steered {
            let progress = u128::from(self.get(QSIZE)) * u128::from(self.elapsed);
            self.set(QREAD, (progress / u128::from(self.duration)) as u32 & !3);
        }
        taken
    }

    pub fn steer(&mut self, offset: u32) {
        self.steered = true;
        self.set(QREAD, offset & !3);
    }

    /// Whether an inference is running and has cycles left. A poked STATUS has none.
    pub fn has_work(&self) -> bool {
        self.is_running() && self.elapsed < self.duration
    }

    pub fn finish(&mut self) {
        if self.is_running() {
            self.abandon();
            self.change(STATUS, INTERRUPT | END_OF_STREAM | HISTORY, true);
            self.set(QREAD, self.get(QSIZE));
        }
    }

    pub fn abandon(&mut self) {
        self.change(STATUS, RUNNING, false);
        self.duration = self.elapsed;
    }
}
