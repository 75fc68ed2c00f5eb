//! The counters, enables and flags that all three devices have.

/// The cycle counter's index, and its bit in the masks.
pub const CYCLES: usize = 31;
/// The same for PMUv3's instruction counter.
pub const INSTRUCTIONS: usize = 32;

/// The bits of PMCR that mean the same on every device.
pub const ENABLE: u64 = 1 << 0;
const ZERO_EVENTS: u64 = 1 << 1;
const ZERO_CYCLES: u64 = 1 << 2;

/// A word with its lowest `bits` bits set.
pub const fn ones(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

/// Whether bit `index` of `word` is set.
pub const fn bit(word: u64, index: usize) -> bool {
    word.unbounded_shr(index as u32) & 1 != 0
}

/// The indices of the bits set in `mask`, lowest first.
pub fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// How many bits a counter holds, and out of how many of them a carry raises its flag.
#[derive(Clone, Copy)]
pub struct Size {
    pub bits: u32,
    pub flag_bits: u32,
}

impl Size {
    pub const fn plain(bits: u32) -> Self {
        Self { bits, flag_bits: bits }
    }
}

/// One of the masks that a SET and a CLR register share.
#[derive(Clone, Copy, PartialEq)]
pub enum Mask {
    Enabled,
    Overflow,
    Interrupts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bank {
    /// The writable bits of PMCR.
    pub control: u64,
    pub enabled: u64,
    pub overflow: u64,
    pub interrupts: u64,
    counts: [u64; INSTRUCTIONS + 1],
    selectors: [u64; INSTRUCTIONS + 1],
    /// Cycles since a divided cycle counter last stepped.
    prescaler: u8,
}

impl Bank {
    pub const ZERO: Self = Self {
        control: 0,
        enabled: 0,
        overflow: 0,
        interrupts: 0,
        counts: [0; INSTRUCTIONS + 1],
        selectors: [0; INSTRUCTIONS + 1],
        prescaler: 0,
    };

    pub fn is_on(&self) -> bool {
        self.control & ENABLE != 0
    }

    /// The counters whose own enable and the global enable are both set.
    pub fn running(&self) -> u64 {
        if self.is_on() { self.enabled } else { 0 }
    }

    pub fn mask(&self, mask: Mask) -> u64 {
        match mask {
            Mask::Enabled => self.enabled,
            Mask::Overflow => self.overflow,
            Mask::Interrupts => self.interrupts,
        }
    }

    /// Sets or clears `bits` in `mask`.
    pub fn change(&mut self, mask: Mask, bits: u64, set: bool) {
        let word = match mask {
            Mask::Enabled => &mut self.enabled,
            Mask::Overflow => &mut self.overflow,
            Mask::Interrupts => &mut self.interrupts,
        };
        *word = if set { *word | bits } else { *word & !bits };
    }

    /// Makes `mask` hold `bits` and nothing else.
    pub fn replace(&mut self, mask: Mask, bits: u64) {
        self.change(mask, u64::MAX, false);
        self.change(mask, bits, true);
    }

    pub fn count(&self, index: usize) -> u64 {
        self.counts.get(index).copied().unwrap_or(0)
    }

    pub fn set_count(&mut self, index: usize, value: u64) {
        if let Some(count) = self.counts.get_mut(index) {
            *count = value;
        }
    }

    pub fn selector(&self, index: usize) -> u64 {
        self.selectors.get(index).copied().unwrap_or(0)
    }

    pub fn set_selector(&mut self, index: usize, value: u64) {
        if let Some(selector) = self.selectors.get_mut(index) {
            *selector = value;
        }
    }

    /// Zeroes `counters`, and leaves their flags.
    pub fn zero(&mut self, counters: u64) {
        members(counters).for_each(|index| self.set_count(index, 0));
    }

    /// Obeys the two zeroing bits of a value written to PMCR.
    pub fn zero_as_asked(&mut self, pmcr: u64, event_counters: u64) {
        if pmcr & ZERO_EVENTS != 0 {
            self.zero(event_counters);
        }
        if pmcr & ZERO_CYCLES != 0 {
            self.zero(1 << CYCLES);
        }
    }

    /// How many more events raise the flag of counter `index`.
    pub fn until_overflow(&self, index: usize, size: Size) -> u128 {
        u128::from(!self.count(index) & ones(size.flag_bits)) + 1
    }

    /// Counts `events`, and returns how often the counter overflowed.
    pub fn add(&mut self, index: usize, events: u128, size: Size) -> u128 {
        let count = self.count(index);
        let overflows = (u128::from(count & ones(size.flag_bits)) + events) >> size.flag_bits;
        self.set_count(index, count.wrapping_add(events as u64) & ones(size.bits));
        if overflows != 0 {
            self.overflow |= 1 << index;
        }
        overflows
    }

    /// Counts `cycles` on the cycle counter, one step for each 64 if it is `divided`.
    pub fn add_cycles(&mut self, cycles: u64, divided: bool, size: Size) {
        let mut steps = u128::from(cycles);
        if divided {
            steps += u128::from(self.prescaler);
            self.prescaler = (steps % 64) as u8;
            steps /= 64;
        }
        self.add(CYCLES, steps, size);
    }
}
