//! The hardware counters that a measurement takes, on PMUv3 and on the Armv8.1-M PMU.
//!
//! The trait's event counter n is hardware counter n, or the pair 2n and 2n + 1 when chained.

use core::num::NonZeroU8;

use pmu_traits::driver::ensure_fit;
use pmu_traits::{Counter, CounterSet, Error, PmuEvent};

use crate::Family;
use crate::Support;
use crate::core_table::core_id;
use crate::event::CpuEvent;

pub(crate) const CHAIN: u32 = 0x1E;

pub(crate) const EVEN_COUNTERS: CounterSet = CounterSet::from_bits(0x5555_5555);

/// The events of a measurement, and where they are among up to `MOST` event counters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout<const MOST: usize = { Counter::MAX_EVENT_COUNTERS }> {
    /// By hardware counter.
    codes: [u16; MOST],
    peaks: [u16; MOST],
    pub confirmed: CounterSet,
    pub events: usize,
    pub chained: bool,
    /// `events`, unless they are chained. A snapshot learns both from one comparison.
    pub singles: Option<NonZeroU8>,
    /// How many of the hardware's event counters are in use.
    pub event_counters: usize,
    /// Every hardware counter in use.
    pub hardware: CounterSet,
    /// The hardware counters that start and stop. The upper half of a pair is always enabled, so
    /// that it cannot miss a carry.
    pub gate: CounterSet,
}

/// What a core offers to a [`Layout`].
pub(crate) struct Offer {
    /// MIDR or CPUID.
    pub id_register: u32,
    pub event_counters: usize,
    pub may_chain: bool,
}

impl<const MOST: usize> Layout<MOST> {
    pub const CYCLES_ONLY: Self = Self {
        codes: [0; MOST],
        peaks: [0; MOST],
        confirmed: CounterSet::CYCLES,
        events: 0,
        chained: false,
        singles: None,
        event_counters: 0,
        hardware: CounterSet::CYCLES,
        gate: CounterSet::CYCLES,
    };

    /// Checks `events`, and pairs the counters if they all fit that way. An error changes nothing.
    #[inline(always)]
    pub fn choose<F: Family, B>(
        &mut self,
        events: &[CpuEvent<F>],
        offer: Offer,
        supports: impl Fn(&CpuEvent<F>) -> Support,
    ) -> Result<(), Error<B>> {
        let mut confirmed = 0;
        for (index, event) in events.iter().enumerate() {
            let is_known = event.accept(core_id(offer.id_register), supports(event))?;
            confirmed |= u32::from(is_known).wrapping_shl(index as u32);
        }
        let available = offer.event_counters.min(MOST);
        ensure_fit(events.len(), available)?;

        self.confirmed = CounterSet::from_bits(confirmed).with(Counter::CYCLES);
        self.events = events.len();
        self.chained = offer.may_chain && 2 * events.len() <= available;
        self.singles = NonZeroU8::new(events.len() as u8).filter(|_| !self.chained);
        self.event_counters = events.len() << u8::from(self.chained);
        self.hardware = CounterSet::first_events(self.event_counters).with(Counter::CYCLES);
        self.gate = match self.chained {
            true => (self.hardware & EVEN_COUNTERS).with(Counter::CYCLES),
            false => self.hardware,
        };
        for (event, peak) in events.iter().zip(&mut self.peaks) {
            *peak = event.peak_per_cycle;
        }
        let codes = events.iter().map(|event| event.code as u16);
        if self.chained {
            let pairs = self.codes.as_chunks_mut().0;
            codes.zip(pairs).for_each(|(code, pair)| *pair = [code, CHAIN as u16]);
        } else {
            codes.zip(&mut self.codes).for_each(|(code, single)| *single = code);
        }
        Ok(())
    }

    /// The most that one of the trait's counters rises in a cycle.
    pub fn peak(&self, counter: Counter) -> u16 {
        self.peaks.get(counter.index()).copied().unwrap_or(1)
    }

    /// The event numbers of the hardware counters in use.
    #[inline]
    pub fn codes(&self) -> &[u16] {
        self.codes.get(..self.event_counters).unwrap_or_default()
    }

    /// The event number of a hardware counter; zero for the cycle counter.
    #[inline]
    pub fn code_of(&self, counter: Counter) -> u32 {
        self.codes.get(counter.index()).copied().unwrap_or(0).into()
    }

    /// The hardware counters whose flags stand for those of `counters`.
    pub fn flags_of(&self, counters: CounterSet) -> CounterSet {
        if !self.chained {
            return counters;
        }
        let pairs = counters.iter().filter_map(halves);
        pairs.fold(counters & CounterSet::CYCLES, |flags, (_, high)| flags.with(high))
    }

    /// The hardware counters that take a software increment for `counters`.
    pub fn increments_of(&self, counters: CounterSet) -> u64 {
        // The low half of a pair is one below the half that holds its flag.
        mask(self.flags_of(counters & CounterSet::first_events(self.events)))
            >> u8::from(self.chained)
    }
}

impl<F: Family> CpuEvent<F> {
    /// Refuses what the core `id` cannot count, and says whether it is known to count the rest.
    #[inline(always)]
    fn accept<B>(&self, id: u32, support: Support) -> Result<bool, Error<B>> {
        // CHAIN means something only in a pair, and the driver makes those.
        if self.code == CHAIN || self.code > u16::MAX.into() {
            return Err(Error::UnknownEvent(self.descriptor()));
        }
        match support {
            Support::Yes if self.core == 0 => Ok(true),
            Support::Yes | Support::Unknown if self.is_assumed() => Ok(true),
            Support::Unknown if self.core == 0 => Ok(false),
            // Another core's event would count whatever has that number here.
            Support::Yes | Support::Unknown if self.core == id => Ok(true),
            _ => Err(Error::UnsupportedEvent { device: "this core", event: self.descriptor() }),
        }
    }
}

/// Calls `visit` with each of the first `count` event counters. On AArch64 it is unrolled, which
/// spares each access to a system register a jump table.
#[inline(always)]
pub(crate) fn for_each_event_counter<E>(
    count: usize,
    mut visit: impl FnMut(Counter) -> Result<(), E>,
) -> Result<(), E> {
    #[cfg(target_arch = "aarch64")]
    pmu_traits::unroll!(index below count, [
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
    ] => {
        if let Some(counter) = Counter::event(index) {
            visit(counter)?;
        }
    });
    #[cfg(not(target_arch = "aarch64"))]
    for counter in (0..count.min(Counter::MAX_EVENT_COUNTERS)).map_while(Counter::event) {
        pmu_traits::driver::keep_rolled();
        visit(counter)?;
    }
    Ok(())
}

/// The value for a mask register.
#[inline]
pub(crate) fn mask(counters: CounterSet) -> u64 {
    counters.bits().into()
}

/// The hardware counters of a chained pair.
#[inline(always)]
pub(crate) const fn halves(pair: Counter) -> Option<(Counter, Counter)> {
    match (Counter::event(2 * pair.index()), Counter::event(2 * pair.index() + 1)) {
        (Some(low), Some(high)) => Some((low, high)),
        _ => None,
    }
}

/// The flags of the pairs, from those of the hardware. The low half raises its flag at every carry,
/// which is no overflow of the pair.
#[inline]
pub(crate) fn flags_of_pairs(flags: CounterSet) -> CounterSet {
    let raised = flags - EVEN_COUNTERS;
    if raised.is_empty() { raised } else { gather_pairs(raised) }
}

#[cold]
#[inline(never)]
fn gather_pairs(raised: CounterSet) -> CounterSet {
    (raised - CounterSet::CYCLES).iter().fold(raised & CounterSet::CYCLES, |pairs, high| {
        pairs | CounterSet::from_bits(1 << (high.index() / 2))
    })
}
