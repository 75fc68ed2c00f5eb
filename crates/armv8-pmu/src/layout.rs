//! The hardware counters that a measurement takes, on PMUv3 and on the Armv8.1-M PMU.
//!
//! The trait's event counter n is hardware counter n, or the pair 2n and 2n + 1 when chained.

use pmu_traits::driver::ensure_fit;
use pmu_traits::{Counter, CounterSet, Error, PmuEvent};

use crate::Support;
use crate::core_table::core_id;
use crate::event::CpuEvent;

pub(crate) const CHAIN: u32 = 0x1E;

pub(crate) const EVEN_COUNTERS: CounterSet = CounterSet::from_bits(0x5555_5555);

/// The events of a measurement, and where they are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    codes: [u16; Counter::MAX_EVENT_COUNTERS],
    peaks: [u16; Counter::MAX_EVENT_COUNTERS],
    pub confirmed: CounterSet,
    pub events: usize,
    pub chained: bool,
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

impl Layout {
    pub const CYCLES_ONLY: Self = Self {
        codes: [0; Counter::MAX_EVENT_COUNTERS],
        peaks: [0; Counter::MAX_EVENT_COUNTERS],
        confirmed: CounterSet::CYCLES,
        events: 0,
        chained: false,
        gate: CounterSet::CYCLES,
    };

    /// Checks `events`, and pairs the counters if they all fit that way.
    pub fn new<const M_PROFILE: bool, B>(
        events: &[CpuEvent<M_PROFILE>],
        offer: Offer,
        supports: impl Fn(CpuEvent<M_PROFILE>) -> Support,
    ) -> Result<Self, Error<B>> {
        let mut layout = Self { events: events.len(), ..Self::CYCLES_ONLY };
        let places = Counter::events().zip(layout.codes.iter_mut().zip(&mut layout.peaks));
        for (event, (counter, (code, peak))) in events.iter().zip(places) {
            let (number, confirmed) = event.accept(core_id(offer.id_register), supports(*event))?;
            (*code, *peak) = (number, event.peak_per_cycle);
            if confirmed {
                layout.confirmed = layout.confirmed.with(counter);
            }
        }
        ensure_fit(events.len(), offer.event_counters)?;
        layout.chained = offer.may_chain && 2 * events.len() <= offer.event_counters;
        layout.gate = match layout.chained {
            true => (layout.hardware() & EVEN_COUNTERS).with(Counter::CYCLES),
            false => layout.hardware(),
        };
        Ok(layout)
    }

    /// The most that one of the trait's counters rises in a cycle.
    pub fn peak(&self, counter: Counter) -> u16 {
        self.peaks.get(counter.index()).copied().unwrap_or(1)
    }

    /// The event number of a hardware counter; zero for the cycle counter.
    #[inline(always)]
    pub fn code_of(&self, counter: Counter) -> u64 {
        match self.codes.get(counter.index() >> u8::from(self.chained)) {
            _ if !self.gate.contains(counter) => CHAIN.into(),
            Some(&code) if counter != Counter::CYCLES => code.into(),
            _ => 0,
        }
    }

    /// How many of the hardware's event counters are in use.
    #[inline(always)]
    pub fn event_counters(&self) -> usize {
        self.events << u8::from(self.chained)
    }

    /// Every hardware counter in use.
    #[inline(always)]
    pub fn hardware(&self) -> CounterSet {
        CounterSet::first_events(self.event_counters()).with(Counter::CYCLES)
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

impl<const M_PROFILE: bool> CpuEvent<M_PROFILE> {
    /// The number to program on the core `id`, and whether the core is known to count it.
    pub(crate) fn accept<B>(&self, id: u32, support: Support) -> Result<(u16, bool), Error<B>> {
        let own = self.core == id && id != 0;
        // Another core's event would count whatever has that number here.
        let foreign = self.core != 0 && !own && !self.assumed;
        match u16::try_from(self.code) {
            // CHAIN means something only in a pair, and the driver makes those.
            Ok(_) if self.code == CHAIN => Err(Error::UnknownEvent(self.descriptor())),
            Ok(_) if support == Support::No || foreign => {
                Err(Error::UnsupportedEvent { device: "this core", event: self.descriptor() })
            }
            Ok(code) => Ok((code, support == Support::Yes || own || self.assumed)),
            Err(_) => Err(Error::UnknownEvent(self.descriptor())),
        }
    }
}

/// The value for a mask register.
#[inline(always)]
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
#[inline(always)]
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
