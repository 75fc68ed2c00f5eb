//! [`PmuCounters`] for PMUv3.

use pmu_traits::access::SystemRegister::{
    Count, Pmcntenclr, Pmcntenset, Pmcr, Pmintenclr, Pmintenset, Pmovsclr, Pmswinc, Pmuserenr, Type,
};
use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::driver::{Phase, counter_moves, ensure_fit, expect_count};
use pmu_traits::wrap::{Rate, Width};
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Health, PmuCounters, Reason, Snapshot, unroll,
};

use super::fields::{MASK, PMCR, PMEVTYPER};
use super::{CpuResult, Level, Levels, PmuV3, Support, Version};
use crate::bank::{Bank, Witness, start_value};
use crate::layout::{Layout, Offer, flags_of_pairs, halves, mask};
use crate::{Event, events};

/// Where the cycle counter starts. Its top four bits then hold for twelve years at 3 GHz, so they
/// show a reset even if someone has since restored the whole configuration.
const CYCLES_AT_START: u64 = 0x5 << 60;

#[inline(always)]
const fn started_by_us(cycles: u64) -> bool {
    cycles >> 60 == CYCLES_AT_START >> 60
}

/// Reads the first `count` event counters. One that the core lacks is undefined, not zero.
#[inline(always)]
fn read_singles<R: SystemRegisterAccess, const N: usize>(
    registers: &mut R,
    values: &mut [u64; N],
    count: usize,
) -> CpuResult<(), R> {
    unroll!(counter, value in values, [
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
    ] => {
        if counter.index() < count {
            *value = registers.load(Count(counter))?;
        }
    });
    Ok(())
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// With DP set, the cycle counter stops wherever events are prohibited. So a moving cycle
    /// counter proves that zero events means none happened.
    fn pmcr(&self) -> u64 {
        (PMCR::E::SET
            + PMCR::LC.val((!self.features.aarch32).into())
            + PMCR::LP.val((self.features.counter_width() == Width::BITS_64).into())
            + PMCR::DP.val((self.setup.layout.events != 0).into()))
        .value
    }

    /// What the type register of a hardware counter holds.
    #[inline(always)]
    pub(super) fn type_of(&self, counter: Counter) -> u64 {
        // The upper half of a pair counts carries at every level.
        let filter = match self.setup.layout.gate.contains(counter) {
            true => self.setup.filter,
            false => Levels::up_to(Level::El3).filter(&self.features),
        };
        PMEVTYPER::EVENT.val(self.setup.layout.code_of(counter)).value | filter
    }

    /// Whether the state that only a reset or a zeroing write destroys is still there.
    fn witness_stands(&mut self) -> CpuResult<bool, R> {
        if self.features.aarch32 {
            self.witness.stands(&mut self.registers)
        } else {
            Ok(started_by_us(self.registers.load(Count(Counter::CYCLES))?))
        }
    }

    /// The event counters that are ours now: EL2 may have taken some since the probe.
    fn usable_counters(&mut self, pmcr: u64) -> CpuResult<usize, R> {
        self.features.counters_under(pmcr, |register| self.registers.load(register))
    }

    /// Disables `counters` and their interrupts, and clears their flags.
    fn quieten(&mut self, counters: u64) -> CpuResult<(), R> {
        self.set_now(Pmcntenclr, counters)?;
        if self.features.level > Level::El0 {
            self.set_now(Pmintenclr, counters)?;
        }
        self.set_now(Pmovsclr, counters)
    }

    /// Watches the running cycle counter, and explains it if it stands still.
    fn watch_cycles(&mut self) -> CpuResult<Health, R> {
        let moves = |pmu: &mut Self| counter_moves(|| pmu.registers.load(Count(Counter::CYCLES)));
        if moves(self)? {
            return Ok(Health::Counting);
        }
        self.set_now(Pmcr, PMCR::DP::CLEAR.modify(self.pmcr()))?;
        let only_events_are_gated = moves(self)?;
        self.set_now(Pmcr, self.pmcr())?;
        let prohibited = only_events_are_gated || self.forbids_own_counting()?;
        Ok(Health::Unavailable(if prohibited { Reason::Prohibited } else { Reason::Silent }))
    }

    /// Runs the stopped cycle counter for a moment at this level, whatever the filter.
    fn try_cycles(&mut self) -> CpuResult<Health, R> {
        let here = Levels::up_to(self.features.level).filter(&self.features);
        self.set_now(Type(Counter::CYCLES), here)?;
        self.set_now(Pmcntenset, mask(CounterSet::CYCLES))?;
        let health = self.watch_cycles()?;
        self.set_now(Pmcntenclr, mask(CounterSet::CYCLES))?;
        self.set_now(Type(Counter::CYCLES), self.type_of(Counter::CYCLES))?;
        Ok(health)
    }

    /// A snapshot, less the witness that only a 64-bit cycle counter gives.
    #[inline(always)]
    pub(super) fn read_counters<const N: usize>(
        &mut self,
        into: &mut Snapshot<u64, N>,
    ) -> CpuResult<(), R> {
        self.require_access()?;
        // Without it, the reads may overtake the instructions before them.
        self.synchronise();
        let (registers, layout) = (&mut self.registers, &self.setup.layout);
        into.cycles = registers.load(Count(Counter::CYCLES))?;
        if layout.chained {
            unroll!(pair, value in into.events, [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14] => {
                if let Some(halves) = halves(pair) && pair.index() < layout.events {
                    *value = registers.read_pair(halves, Width::BITS_32)?;
                }
            });
            into.overflow = flags_of_pairs(CounterSet::from_bits(registers.load(Pmovsclr)? as u32));
        } else {
            // Usually every place but that of cycles is in use, which one comparison can show.
            if cfg!(cp15) && layout.events + 1 == N {
                read_singles(registers, &mut into.events, N - 1)?;
            } else {
                read_singles(registers, &mut into.events, layout.events)?;
            }
            into.overflow = CounterSet::from_bits(registers.load(Pmovsclr)? as u32);
        }
        // Last, so that it covers a reset between the values and their flags.
        into.control = registers.load(Pmcr)? as u32;
        Ok(())
    }
}

impl<R: SystemRegisterAccess> PmuCounters for PmuV3<R> {
    type Event = Event;
    type Value = u64;
    type BusError = R::Error;

    const SNAPSHOT_SHOWS_RESET: bool = true;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: if self.features.version == Version::V2 { "pmuv2" } else { "pmuv3" },
            event_counters: self.features.event_counters,
            cycle_counter: true,
            overflow_flags: true,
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
        self.setup.layout = Layout::new(events, offer, |event| features.supports(event))?;
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let layout = &self.setup.layout;
        let wide = if counter == Counter::CYCLES { !self.features.aarch32 } else { layout.chained };
        CounterSpec {
            width: if wide { Width::BITS_64 } else { self.features.counter_width() },
            peak: (counter != Counter::CYCLES).then(|| Rate::per_tick(layout.peak(counter).into())),
            confirmed: layout.confirmed.contains(counter),
        }
    }

    fn arm(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let pmcr = self.get(Pmcr)?;
        let counters = self.usable_counters(pmcr)?;
        ensure_fit(self.setup.layout.event_counters(), counters)?;
        if self.phase == Phase::Released {
            self.pmcr_found = pmcr;
        }
        self.phase = Phase::Stopped;
        self.setup.armed_levels = self.setup.levels;
        self.setup.filter = self.setup.levels.filter(&self.features);
        // A disabled PMU may hold anything, as after reset. An enabled one may have other users.
        let fresh = !PMCR::E.is_set(pmcr);
        let hardware = self.setup.layout.hardware();
        let mut stale = mask(hardware | core::mem::replace(&mut self.armed, hardware));
        if fresh {
            stale |= mask(CounterSet::first_events(self.features.event_counters))
                | MASK::INSTRUCTION_COUNTER.val(self.features.instruction_counter.into()).value;
        }
        self.quieten(stale)?;
        if fresh && self.features.level > Level::El0 {
            self.set(Pmuserenr, self.setup.el0_access.pmuserenr())?;
        }
        // First, so that it also vouches for the starting values.
        if self.features.aarch32 {
            self.witness = Witness::leave(&mut self.registers, &self.setup.layout, counters)?;
        }
        for counter in hardware.iter() {
            let value = match counter {
                Counter::CYCLES if self.features.aarch32 => start_value(Width::BITS_32).into(),
                Counter::CYCLES => CYCLES_AT_START,
                _ if self.setup.layout.gate.contains(counter) => self.setup.start_value.into(),
                _ => 0,
            };
            self.set(Type(counter), self.type_of(counter))?;
            self.set(Count(counter), value)?;
        }
        self.set_now(Pmcr, self.pmcr())?;
        if self.setup.interrupts {
            let counters = CounterSet::first_events(self.setup.layout.events);
            self.set(Pmintenset, mask(self.setup.layout.flags_of(counters)))?;
        }
        self.set_now(Pmcntenset, mask(hardware - self.setup.layout.gate))?;
        let health = self.try_cycles()?;
        self.allow_for_other_levels(health)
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

    /// Everything is in registers before the gate opens, so the count gains only the barriers, one
    /// read and the closing write.
    #[inline(always)]
    fn bracket<T>(&mut self, work: impl FnOnce() -> T) -> (T, CpuResult<(), R>) {
        let ready = self.require_access().and_then(|()| self.phase.start());
        if ready.is_err() {
            return (work(), ready);
        }
        let gate = mask(self.setup.layout.gate);
        let opened = self.registers.open_gate(gate);
        let output = work();
        let closed =
            self.registers.close_gate(gate).map(|enabled| self.phase.stop(enabled & gate == gate));
        (output, opened.and(closed))
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u64, N>) -> CpuResult<(), R> {
        self.read_counters(into)?;
        into.control &= u32::from(started_by_us(into.cycles));
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        self.require_access()?;
        self.set_now(Pmovsclr, mask(self.setup.layout.flags_of(counters)))
    }

    fn check(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let lost = Ok(Health::Unavailable(Reason::StateLost));
        let Some(running) = self.phase.expected(self.setup.layout.gate) else {
            return lost;
        };
        let hardware = self.setup.layout.hardware();
        let control = PMCR::E::SET + PMCR::D::SET + PMCR::DP::SET + PMCR::LC::SET + PMCR::LP::SET;
        let control = (control + PMCR::FZO::SET).value;
        let pmcr = self.registers.load(Pmcr)?;
        if self.usable_counters(pmcr)? < self.setup.layout.event_counters() {
            return lost;
        }
        let mut intact = pmcr & control == self.pmcr()
            && self.registers.load(Pmcntenset)? & mask(hardware)
                == mask(running | (hardware - self.setup.layout.gate));
        for counter in hardware.iter() {
            intact &= self.get(Type(counter))? == self.type_of(counter);
        }
        let health = if !intact {
            return lost;
        } else if running.is_empty() {
            self.try_cycles()?
        } else if self.setup.armed_levels.contains(self.features.level) {
            self.watch_cycles()?
        } else {
            Health::Counting
        };
        let health = self.allow_for_other_levels(health)?;
        // Last, so that they also cover a reset during the reads above.
        if self.witness_stands()? && self.registers.load(Pmcr)? & control == self.pmcr() {
            Ok(health)
        } else {
            lost
        }
    }

    fn release(&mut self) -> CpuResult<(), R> {
        if self.phase == Phase::Released {
            return Ok(());
        }
        self.require_access()?;
        // Low halves stop first, so that no pair is left half counting.
        self.set_now(Pmcntenclr, mask(self.setup.layout.gate & self.armed))?;
        self.quieten(mask(self.armed))?;
        // A disabled PMU keeps DP, so that enabling it later cannot time Secure code by accident.
        let was_enabled = PMCR::E.is_set(self.pmcr_found);
        let off = (PMCR::DP::SET + PMCR::LC.val((!self.features.aarch32).into())).value;
        self.set_now(Pmcr, if was_enabled { self.pmcr_found } else { off })?;
        self.armed = CounterSet::EMPTY;
        self.phase = Phase::Released;
        Ok(())
    }

    /// MIDR, and the core's affinity.
    fn identification(&self) -> [u32; 2] {
        [self.features.midr, self.features.core.0]
    }

    fn self_test(&mut self) -> CpuResult<(), R> {
        self_test(self, |pmu| pmu)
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
