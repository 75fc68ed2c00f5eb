//! [`PmuCounters`] for PMUv3.

use pmu_traits::access::SystemRegister::{Count, Pmcr, Pmovsclr, Pmswinc};
use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::driver::{self, Location, Phase, expect_count};
use pmu_traits::wrap::{Rate, Width};
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, Sampled, Snapshot,
    unroll,
};

use super::arming::started_by_us;
use super::{CpuResult, Levels, PmuV3, Support, Version};
use crate::bank::Bank;
use crate::layout::{Offer, flags_of_pairs, halves, mask};
use crate::{Event, events};

/// Reads the first `count` event counters. One that the core lacks is undefined, not zero.
#[inline]
fn read_singles<R: SystemRegisterAccess, const N: usize>(
    registers: &mut R,
    values: &mut [u64; N],
    count: usize,
) -> CpuResult<CounterSet, R> {
    let in_use = values.get_mut(..count.min(N)).unwrap_or_default();
    if let Err((counter, cause)) = registers.read_event_counters(in_use) {
        return Err(Error::Bus { register: Location::System(Count(counter)), cause });
    }
    Ok(CounterSet::from_bits(registers.load(Pmovsclr)? as u32))
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Counts `work`, if the counters are `armed`.
    #[inline]
    pub(super) fn gate<T>(
        &mut self,
        armed: bool,
        work: impl FnOnce() -> T,
    ) -> (T, CpuResult<(), R>) {
        let ready = if armed { self.phase.start() } else { Err(Error::NotStarted) };
        if ready.is_err() {
            return (work(), ready);
        }
        let gate = mask(self.setup.layout.gate);
        let mut result = Ok(());
        let (output, enabled) = Self::open_gate_for(&mut self.registers, gate, &mut result, work);
        (output, result.map(|()| self.phase.stop(enabled & gate == gate)))
    }

    /// Everything is in registers before the gate opens, so the count gains only the barriers, one
    /// read and the closing write. It is a function of its own, which does not even build an `Ok`,
    /// so that the compiler has nothing to schedule in between. That makes the cost constant.
    #[inline(never)]
    fn open_gate_for<T>(
        registers: &mut R,
        gate: u64,
        result: &mut CpuResult<(), R>,
        work: impl FnOnce() -> T,
    ) -> (T, u64) {
        let opened = registers.open_gate(gate);
        let output = work();
        let enabled = opened.and(registers.close_gate(gate)).map_err(|error| *result = Err(error));
        (output, enabled.unwrap_or(0))
    }

    /// A snapshot on the right core, less the witness that only a 64-bit cycle counter gives.
    #[inline(always)]
    pub(super) fn read_counters<const N: usize>(
        &mut self,
        into: &mut Snapshot<u64, N>,
    ) -> CpuResult<(), R> {
        // Without it, the reads may overtake the instructions before them.
        self.synchronise();
        let (registers, layout) = (&mut self.registers, &self.setup.layout);
        into.cycles = registers.load(Count(Counter::CYCLES))?;
        // Usually every place but that of cycles is in use, and then no read needs a test.
        into.overflow = if layout.singles.is_some_and(|count| usize::from(count.get()) + 1 == N) {
            read_singles(registers, &mut into.events, N - 1)?
        } else if layout.chained {
            unroll!(pair, value in into.events, [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14] => {
                if let Some(halves) = halves(pair) && pair.index() < layout.events {
                    *value = registers.read_pair(halves, Width::BITS_32)?;
                }
            });
            flags_of_pairs(CounterSet::from_bits(registers.load(Pmovsclr)? as u32))
        } else {
            read_singles(registers, &mut into.events, layout.events)?
        };
        // Last, so that it covers a reset between the values and their flags.
        into.control = registers.load(Pmcr)? as u32;
        Ok(())
    }
}

impl<R: SystemRegisterAccess> PmuCounters for PmuV3<R> {
    type Event = Event;
    type Value = u64;
    type BusError = R::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: if self.features.version == Version::V2 { "pmuv2" } else { "pmuv3" },
            event_counters: self.features.event_counters,
            cycle_counter: true,
            overflow_flags: true,
            clock_hz: None,
        }
    }

    fn configure(&mut self, _cycles: Option<Event>, events: &[Event]) -> CpuResult<(), R> {
        let features = &self.features;
        let offer = Offer {
            id_register: features.midr,
            event_counters: features.event_counters,
            may_chain: self.setup.may_chain
                && features.counter_width() == Width::BITS_32
                && features.supports(events::CHAIN) == Support::Yes,
        };
        self.setup.layout.choose(events, offer, |event| features.supports(*event))
    }

    #[inline]
    fn spec(&self, counter: Counter) -> CounterSpec {
        let layout = &self.setup.layout;
        let wide = if counter == Counter::CYCLES { !self.features.aarch32 } else { layout.chained };
        CounterSpec {
            width: if wide { Width::BITS_64 } else { self.features.counter_width() },
            peak: (counter != Counter::CYCLES).then(|| Rate::per_tick(layout.peak(counter).into())),
            confirmed: layout.confirmed.contains(counter),
        }
    }

    #[inline]
    fn arm(&mut self) -> CpuResult<Health, R> {
        self.program()
    }

    #[inline]
    fn start(&mut self) -> CpuResult<(), R> {
        self.require_access()?;
        self.phase.start()?;
        self.registers.open_gate(mask(self.setup.layout.gate))
    }

    #[inline]
    fn stop(&mut self) -> CpuResult<(), R> {
        if self.phase.may_be_counting() {
            self.require_access()?;
            let gate = mask(self.setup.layout.gate);
            let enabled = self.registers.close_gate(gate)?;
            self.phase.stop(enabled & gate == gate);
        }
        Ok(())
    }

    #[inline]
    fn bracket<T, const N: usize>(
        &mut self,
        ends: &mut [Snapshot<u64, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, CpuResult<Health, R>) {
        driver::bracket(self, ends, |pmu, armed| pmu.gate(armed, work))
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u64, N>) -> CpuResult<(), R> {
        self.require_access()?;
        self.read_counters(into)?;
        into.control &= u32::from(started_by_us(into.cycles));
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        self.require_access()?;
        self.set_now(Pmovsclr, mask(self.setup.layout.flags_of(counters)))
    }

    #[inline]
    fn check(&mut self) -> CpuResult<Health, R> {
        self.verify()
    }

    fn release(&mut self) -> CpuResult<(), R> {
        if self.phase == Phase::Released { Ok(()) } else { self.give_back() }
    }

    fn self_test(&mut self) -> CpuResult<(), R> {
        self_test(self, |pmu| pmu)
    }
}

impl<R: SystemRegisterAccess> Sampled for PmuV3<R> {
    const SNAPSHOT_SHOWS_RESET: bool = true;

    /// MIDR, and the core's affinity.
    fn identification(&self) -> [u32; 2] {
        [self.features.midr, self.features.core.0]
    }
}

/// Tests `outer`, which is or holds a [`PmuV3`].
pub(super) fn self_test<R: SystemRegisterAccess, P>(
    outer: &mut P,
    inner: impl Fn(&mut P) -> &mut PmuV3<R>,
) -> CpuResult<(), R>
where
    P: PmuCounters<Event = Event, BusError = R::Error>,
{
    const STEPS: u64 = 3;
    let pmu = inner(outer);
    let setup = pmu.setup;
    pmu.setup.levels = Levels::up_to(pmu.features.level);
    // Errata let other events overcount, so only software increments are compared exactly.
    let result = if pmu.features.event_counters == 0 {
        expect_count(outer, [events::CPU_CYCLES], .., |_| Ok(()))
    } else {
        expect_count(outer, [events::SW_INCR], STEPS..=STEPS, |outer| {
            (0..STEPS).try_for_each(|_| inner(outer).increment(CounterSet::of(Counter::FIRST)))
        })
    };
    inner(outer).setup = setup;
    result
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Adds one to each of `counters` that counts [`SW_INCR`](events::SW_INCR).
    /// [`Counters::events`](crate::Counters::events) says which those are.
    pub fn increment(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        self.write_register(Pmswinc, self.setup.layout.increments_of(counters))
    }
}
