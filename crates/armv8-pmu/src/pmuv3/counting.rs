//! [`PmuCounters`] for PMUv3.

use pmu_traits::access::SystemRegister::{
    Count, Pmcntenclr, Pmcntenset, Pmcr, Pmintenclr, Pmintenset, Pmovsclr, Pmovsset, Pmswinc,
    Pmuserenr, Type,
};
use pmu_traits::access::{Barrier, SystemRegisterAccess};
use pmu_traits::driver::{Phase, counter_moves, ensure_fit, expect_count};
use pmu_traits::wrap::{Half, Rate, Width, read_split};
use pmu_traits::{
    Capabilities, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, PmuEvent, Reason,
    Snapshot, unroll,
};

use super::fields::{MASK, PMCR, PMEVTYPER};
use super::setup::{EVEN_COUNTERS, Setup, halves};
use super::{CpuResult, Level, Levels, PmuV3, Support, Version, read, write};
use crate::{Event, events};

/// Where the cycle counter starts. Its top four bits then hold for twelve years at 3 GHz, so they
/// show a reset even if someone has since restored the whole configuration.
const CYCLES_AT_START: u64 = 0x5 << 60;

#[inline(always)]
const fn started_by_us(cycles: u64) -> bool {
    cycles >> 60 == CYCLES_AT_START >> 60
}

fn mask(counters: CounterSet) -> u64 {
    counters.bits().into()
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// With DP set, the cycle counter stops wherever events are prohibited. So a moving cycle
    /// counter proves that zero events means none happened.
    fn pmcr(&self) -> u64 {
        (PMCR::E::SET
            + PMCR::LC::SET
            + PMCR::LP.val((self.features.version >= Version::V3p5).into())
            + PMCR::DP.val((self.setup.events != 0).into()))
        .value
    }

    /// What the type register of a hardware counter holds.
    #[inline(always)]
    fn type_of(&self, counter: Counter) -> u64 {
        let Setup { codes, chained, gate, filter, .. } = &self.setup;
        if gate.contains(counter) {
            let code = codes
                .get(counter.index() >> u8::from(*chained))
                .filter(|_| counter != Counter::CYCLES);
            PMEVTYPER::EVENT.val(code.map_or(0, |&code| code.into())).value | filter
        } else {
            self.chain_type()
        }
    }

    /// The upper half of a pair counts carries at every level.
    fn chain_type(&self) -> u64 {
        PMEVTYPER::EVENT.val(events::CHAIN.code.into()).value
            | Levels::up_to(Level::El3).filter(&self.features)
    }

    /// The event counters that are ours now: EL2 may have taken some since the probe.
    fn usable_counters(&mut self, pmcr: u64) -> CpuResult<usize, R> {
        self.features.counters_under(pmcr, |register| read(&mut self.registers, register))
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
        let moves =
            |pmu: &mut Self| counter_moves(|| read(&mut pmu.registers, Count(Counter::CYCLES)));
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

    /// ISB makes the write count from here; the DSBs keep earlier accesses out and later ones in.
    #[inline(always)]
    fn open_gate(&mut self, gate: u64) -> CpuResult<(), R> {
        self.registers.barrier(Barrier::Data);
        write(&mut self.registers, Pmcntenset, gate)?;
        self.registers.barrier(Barrier::Instruction);
        self.registers.barrier(Barrier::Data);
        Ok(())
    }

    /// Returns the enables as they were, which is the last chance to see that someone cleared them.
    #[inline(always)]
    fn close_gate(&mut self, gate: u64) -> CpuResult<u64, R> {
        self.registers.barrier(Barrier::Data);
        let enabled = read(&mut self.registers, Pmcntenset);
        write(&mut self.registers, Pmcntenclr, gate)?;
        self.registers.barrier(Barrier::Instruction);
        enabled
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
            device: "pmuv3",
            event_counters: self.features.event_counters,
            cycle_counter: true,
            overflow_flags: true,
        }
    }

    fn configure(&mut self, _cycles: Option<Event>, events: &[Event]) -> CpuResult<(), R> {
        let mut setup = Setup { confirmed: CounterSet::CYCLES, events: events.len(), ..self.setup };
        let places = Counter::events().zip(setup.codes.iter_mut().zip(&mut setup.peaks));
        for (event, (counter, (code, peak))) in events.iter().zip(places) {
            let support = self.features.supports(*event);
            *code = match u16::try_from(event.code) {
                // CHAIN means something only in a pair, and the driver makes those.
                Ok(_) if *event == events::CHAIN => Err(Error::UnknownEvent(event.descriptor())),
                Ok(code) if support != Support::No => Ok(code),
                Ok(_) => {
                    Err(Error::UnsupportedEvent { device: "this core", event: event.descriptor() })
                }
                Err(_) => Err(Error::UnknownEvent(event.descriptor())),
            }?;
            *peak = event.peak_per_cycle;
            if support == Support::Yes || event.assumed {
                setup.confirmed = setup.confirmed.with(counter);
            }
        }
        ensure_fit(events.len(), self.features.event_counters)?;
        setup.chained = setup.may_chain
            && self.features.counter_width() == Width::BITS_32
            && self.features.supports(events::CHAIN) == Support::Yes
            && 2 * events.len() <= self.features.event_counters;
        setup.gate = match setup.chained {
            true => (setup.hardware() & EVEN_COUNTERS).with(Counter::CYCLES),
            false => setup.hardware(),
        };
        self.setup = setup;
        Ok(())
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        let wide = self.setup.chained || counter == Counter::CYCLES;
        CounterSpec {
            width: if wide { Width::BITS_64 } else { self.features.counter_width() },
            peak: self.setup.peaks.get(counter.index()).map(|&peak| Rate::per_tick(peak.into())),
            confirmed: self.setup.confirmed.contains(counter),
        }
    }

    fn arm(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let pmcr = self.get(Pmcr)?;
        ensure_fit(self.setup.event_counters(), self.usable_counters(pmcr)?)?;
        if self.phase == Phase::Released {
            self.pmcr_found = pmcr;
        }
        self.phase = Phase::Stopped;
        self.setup.armed_levels = self.setup.levels;
        self.setup.filter = self.setup.levels.filter(&self.features);
        // A disabled PMU may hold anything, as after reset. An enabled one may have other users.
        let fresh = !PMCR::E.is_set(pmcr);
        let hardware = self.setup.hardware();
        let mut stale = mask(hardware | core::mem::replace(&mut self.armed, hardware));
        if fresh {
            stale |= mask(CounterSet::first_events(self.features.event_counters))
                | MASK::INSTRUCTION_COUNTER.val(self.features.instruction_counter.into()).value;
        }
        self.quieten(stale)?;
        if fresh && self.features.level > Level::El0 {
            self.set(Pmuserenr, self.setup.el0_access.pmuserenr())?;
        }
        for counter in hardware.iter() {
            let value = match counter {
                Counter::CYCLES => CYCLES_AT_START,
                _ if self.setup.gate.contains(counter) => self.setup.start_value.into(),
                _ => 0,
            };
            self.set(Type(counter), self.type_of(counter))?;
            self.set(Count(counter), value)?;
        }
        self.set_now(Pmcr, self.pmcr())?;
        if self.setup.interrupts {
            let counters = CounterSet::first_events(self.setup.events);
            self.set(Pmintenset, mask(self.setup.flags_of(counters)))?;
        }
        self.set_now(Pmcntenset, mask(hardware - self.setup.gate))?;
        let health = self.try_cycles()?;
        self.allow_for_other_levels(health)
    }

    #[inline]
    fn start(&mut self) -> CpuResult<(), R> {
        self.require_access()?;
        self.phase.start()?;
        self.open_gate(mask(self.setup.gate))
    }

    #[inline]
    fn stop(&mut self) -> CpuResult<(), R> {
        if self.phase.may_be_counting() {
            self.require_access()?;
            let gate = mask(self.setup.gate);
            let enabled = self.close_gate(gate)?;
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
        let gate = mask(self.setup.gate);
        let opened = self.open_gate(gate);
        let output = work();
        let closed = self.close_gate(gate).map(|enabled| self.phase.stop(enabled & gate == gate));
        (output, opened.and(closed))
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u64, N>) -> CpuResult<(), R> {
        self.require_access()?;
        // Without it, the reads may overtake the instructions before them.
        self.synchronise();
        let Self { registers, setup, .. } = self;
        into.cycles = read(registers, Count(Counter::CYCLES))?;
        if setup.chained {
            unroll!(pair, value in into.events, [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14] => {
                if let Some((low, high)) = halves(pair) && pair.index() < setup.events {
                    *value = read_split(Width::BITS_32, #[inline(always)] |half| match half {
                        Half::Low => read(registers, Count(low)).map(|word| word as u32),
                        Half::High => read(registers, Count(high)).map(|word| word as u32),
                    })?;
                }
            });
            // The low half raises its flag at every carry, which is no overflow of the pair.
            let flags = CounterSet::from_bits(read(registers, Pmovsset)? as u32);
            into.overflow = flags & CounterSet::CYCLES;
            for high in (flags - EVEN_COUNTERS - CounterSet::CYCLES).iter() {
                into.overflow = into.overflow | CounterSet::from_bits(1 << (high.index() / 2));
            }
        } else {
            unroll!(counter, value in into.events, [
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
            ] => {
                // A counter that the core lacks is undefined, not zero.
                if counter.index() < setup.events {
                    *value = read(registers, Count(counter))?;
                }
            });
            into.overflow = CounterSet::from_bits(read(registers, Pmovsset)? as u32);
        }
        // Last, so that it covers a reset between the values and their flags.
        into.control = read(registers, Pmcr)? as u32 & u32::from(started_by_us(into.cycles));
        Ok(())
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        self.require_access()?;
        self.set_now(Pmovsclr, mask(self.setup.flags_of(counters)))
    }

    fn check(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let lost = Ok(Health::Unavailable(Reason::StateLost));
        let Some(running) = self.phase.expected(self.setup.gate) else {
            return lost;
        };
        let hardware = self.setup.hardware();
        let control = PMCR::E::SET + PMCR::D::SET + PMCR::DP::SET + PMCR::LC::SET + PMCR::LP::SET;
        let control = (control + PMCR::FZO::SET).value;
        let pmcr = read(&mut self.registers, Pmcr)?;
        if self.usable_counters(pmcr)? < self.setup.event_counters() {
            return lost;
        }
        let mut intact = pmcr & control == self.pmcr()
            && read(&mut self.registers, Pmcntenset)? & mask(hardware)
                == mask(running | (hardware - self.setup.gate));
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
        if started_by_us(read(&mut self.registers, Count(Counter::CYCLES))?)
            && read(&mut self.registers, Pmcr)? & control == self.pmcr()
        {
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
        self.set_now(Pmcntenclr, mask(self.setup.gate & self.armed))?;
        self.quieten(mask(self.armed))?;
        // A disabled PMU keeps DP, so that enabling it later cannot time Secure code by accident.
        let was_enabled = PMCR::E.is_set(self.pmcr_found);
        let off = (PMCR::DP::SET + PMCR::LC::SET).value;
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
        const STEPS: u64 = 3;
        let setup = self.setup;
        self.setup.levels = Levels::up_to(self.features.level);
        // Errata let other events overcount, so only software increments are compared exactly.
        let result = if self.features.event_counters == 0 {
            expect_count(self, [events::CPU_CYCLES], .., |_| Ok(()))
        } else {
            expect_count(self, [events::SW_INCR], STEPS..=STEPS, |pmu| {
                (0..STEPS).try_for_each(|_| pmu.increment(CounterSet::of(Counter::FIRST)))
            })
        };
        self.setup = setup;
        result
    }
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// Adds one to each of `counters` that counts [`SW_INCR`](events::SW_INCR).
    /// [`Counters::events`](crate::Counters::events) says which those are.
    pub fn increment(&mut self, counters: CounterSet) -> CpuResult<(), R> {
        let counters = counters & CounterSet::first_events(self.setup.events);
        // The low half of a pair is one below the half that holds its flag.
        let low_halves = mask(self.setup.flags_of(counters)) >> u8::from(self.setup.chained);
        self.write_register(Pmswinc, low_halves)
    }
}
