//! Programming a PMUv3 for a measurement, and proving that it is still so.

use pmu_traits::access::SystemRegister::{
    Count, Pmcntenclr, Pmcntenset, Pmcr, Pmintenclr, Pmintenset, Pmovsclr, Pmuserenr, Type,
};
use pmu_traits::access::SystemRegisterAccess;
use pmu_traits::driver::{Phase, counter_moves, ensure_fit, start_value};
use pmu_traits::wrap::Width;
use pmu_traits::{Counter, CounterSet, Health, Reason};

use super::fields::MASK;
use super::gating::OtherGates;
use super::{CpuResult, Level, Levels, PmuV3};
use crate::bank::{Bank, Witness};
use crate::layout::{Layout, for_each_event_counter, mask};
use crate::registers::{PMCR, PMEVTYPER};

/// Where the cycle counter starts. Its top four bits then hold for twelve years at 3 GHz, so they
/// show a reset even if someone has since restored the whole configuration.
const CYCLES_AT_START: u64 = 0x5 << 60;

#[inline]
pub(super) const fn started_by_us(cycles: u64) -> bool {
    cycles >> 60 == CYCLES_AT_START >> 60
}

/// What arming wrote, in the form in which each check compares it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Armed {
    /// The hardware counters.
    counters: CounterSet,
    pmcr: u32,
    filter: u32,
    /// That of odd event counters. The upper half of a pair counts carries at every level.
    odd_filter: u32,
    /// Whether the filter lets the present level count.
    counts_here: bool,
    pub other_gates: OtherGates,
}

impl Armed {
    pub const NOTHING: Self = Self {
        counters: CounterSet::EMPTY,
        pmcr: 0,
        filter: 0,
        odd_filter: 0,
        counts_here: false,
        other_gates: OtherGates::None,
    };

    /// What the type register of a hardware event counter holds.
    #[inline]
    fn type_of(&self, counter: Counter, layout: &Layout) -> u64 {
        let filter = if counter.index().is_multiple_of(2) { self.filter } else { self.odd_filter };
        PMEVTYPER::EVENT.val(layout.code_of(counter).into()).value | u64::from(filter)
    }

    #[inline]
    fn controls_stand(&self, pmcr: u64) -> bool {
        let controls = PMCR::E::SET + PMCR::D::SET + PMCR::DP::SET + PMCR::LC::SET + PMCR::LP::SET;
        pmcr & (controls + PMCR::FZO::SET).value == self.pmcr.into()
    }
}

impl<R: SystemRegisterAccess> PmuV3<R> {
    /// `PmuCounters::arm`.
    pub(super) fn program(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let pmcr = self.registers.load(Pmcr)?;
        let counters = self.usable_counters(pmcr)?;
        let Layout { hardware, gate, event_counters, events, .. } = self.setup.layout;
        ensure_fit(event_counters, counters)?;
        if self.phase == Phase::Released {
            self.pmcr_found = pmcr;
        }
        self.phase = Phase::Stopped;
        // A disabled PMU may hold anything, as after reset. An enabled one may have other users.
        let fresh = !PMCR::E.is_set(pmcr);
        let mut stale = mask(hardware | core::mem::replace(&mut self.armed.counters, hardware));
        if fresh {
            stale |= mask(CounterSet::first_events(self.features.event_counters))
                | MASK::INSTRUCTION_COUNTER.val(self.features.instruction_counter.into()).value;
        }
        self.quieten(stale)?;
        if fresh && self.features.level > Level::El0 {
            self.registers.store(Pmuserenr, self.setup.el0_access.pmuserenr())?;
        }
        // First, so that it also vouches for everything below.
        self.leave_witness(counters)?;
        self.set_filter()?;
        self.load_event_counters()?;
        self.enable()?;
        if self.setup.interrupts {
            let flags = self.setup.layout.flags_of(CounterSet::first_events(events));
            self.registers.store(Pmintenset, mask(flags))?;
        }
        self.set_now(Pmcntenset, mask(hardware - gate))?;
        let health = self.try_cycles()?;
        self.allow_for_other_levels(health)
    }

    /// `PmuCounters::check`.
    pub(super) fn verify(&mut self) -> CpuResult<Health, R> {
        self.require_access()?;
        let Layout { hardware, gate, event_counters, .. } = self.setup.layout;
        let Some(running) = self.phase.expected(gate) else {
            return Ok(Health::LOST);
        };
        let pmcr = self.registers.load(Pmcr)?;
        let intact = self.armed.controls_stand(pmcr)
            && self.usable_counters(pmcr)? >= event_counters
            && self.registers.load(Pmcntenset)? & mask(hardware)
                == mask(running | (hardware - gate))
            && self.types_stand()?;
        let health = if !intact {
            return Ok(Health::LOST);
        } else if self.phase == Phase::Stopped {
            self.try_cycles()?
        } else if self.armed.counts_here {
            self.watch_cycles()?
        } else {
            Health::Counting
        };
        let health = self.allow_for_other_levels(health)?;
        // Last, so that they also cover a reset during the reads above.
        let intact =
            self.witness_stands()? && self.armed.controls_stand(self.registers.load(Pmcr)?);
        Ok(if intact { health } else { Health::LOST })
    }

    /// Undoes [`program`](Self::program).
    pub(super) fn give_back(&mut self) -> CpuResult<(), R> {
        self.require_access()?;
        // Low halves stop first, so that no pair is left half counting.
        self.set_now(Pmcntenclr, mask(self.setup.layout.gate & self.armed.counters))?;
        self.quieten(mask(self.armed.counters))?;
        // A disabled PMU keeps DP, so that enabling it later cannot time Secure code by accident.
        let was_enabled = PMCR::E.is_set(self.pmcr_found);
        let off = (PMCR::DP::SET + PMCR::LC.val((!self.features.aarch32).into())).value;
        self.set_now(Pmcr, if was_enabled { self.pmcr_found } else { off })?;
        (self.armed.counters, self.phase) = (CounterSet::EMPTY, Phase::Released);
        Ok(())
    }

    /// The event counters that are ours now: EL2 may have taken some since the probe.
    #[inline]
    fn usable_counters(&mut self, pmcr: u64) -> CpuResult<usize, R> {
        self.features.counters_under(pmcr, |register| self.registers.load(register))
    }

    /// Disables `counters` and their interrupts, and clears their flags.
    #[inline]
    fn quieten(&mut self, counters: u64) -> CpuResult<(), R> {
        self.set_now(Pmcntenclr, counters)?;
        if self.features.level > Level::El0 {
            self.set_now(Pmintenclr, counters)?;
        }
        self.set_now(Pmovsclr, counters)
    }

    /// Leaves state that only a reset or a zeroing write destroys.
    #[inline]
    fn leave_witness(&mut self, counters: usize) -> CpuResult<(), R> {
        let mut cycles = CYCLES_AT_START;
        if self.features.aarch32 {
            self.witness = Witness::leave(&mut self.registers, &self.setup.layout, counters)?;
            cycles = start_value(Width::BITS_32);
        }
        self.registers.store(Count(Counter::CYCLES), cycles)
    }

    #[inline(always)]
    fn witness_stands(&mut self) -> CpuResult<bool, R> {
        if self.features.aarch32 {
            self.witness.stands(&mut self.registers)
        } else {
            Ok(started_by_us(self.registers.load(Count(Counter::CYCLES))?))
        }
    }

    /// Works out the filters, and gives the cycle counter its own.
    #[inline]
    fn set_filter(&mut self) -> CpuResult<(), R> {
        let (levels, features) = (self.setup.levels, &self.features);
        let filter = levels.filter(features);
        self.registers.store(Type(Counter::CYCLES), filter.into())?;
        // Older KVM shows a guest the host's EL3, but drops the bit that filters it.
        let dropped = PMEVTYPER::M::SET.value & !self.registers.load(Type(Counter::CYCLES))?;
        self.armed.filter = filter & !(dropped as u32);
        self.armed.odd_filter = match self.setup.layout.chained {
            true => Levels::up_to(Level::El3).filter(features),
            false => self.armed.filter,
        };
        self.armed.counts_here = levels.contains(features.level);
        self.armed.other_gates = OtherGates::of(levels, features);
        Ok(())
    }

    #[inline]
    fn load_event_counters(&mut self) -> CpuResult<(), R> {
        let (layout, high) = (&self.setup.layout, start_value(self.features.counter_width()));
        let (even_start, odd_start) = match (layout.chained, self.setup.start_value.map(u64::from))
        {
            (true, low) => (low.unwrap_or(high), high),
            (false, chosen) => (chosen.unwrap_or(high), chosen.unwrap_or(high)),
        };
        for_each_event_counter(
            layout.event_counters,
            #[inline(always)]
            |counter| {
                let start = if counter.index().is_multiple_of(2) { even_start } else { odd_start };
                self.registers.store(Type(counter), self.armed.type_of(counter, layout))?;
                self.registers.store(Count(counter), start)
            },
        )
    }

    /// Whether every counter in use still has its event and its filter.
    #[inline]
    pub(super) fn types_stand(&mut self) -> CpuResult<bool, R> {
        let layout = &self.setup.layout;
        let mut changes =
            self.registers.load(Type(Counter::CYCLES))? ^ u64::from(self.armed.filter);
        for_each_event_counter(layout.event_counters, |counter| {
            let found = self.registers.load(Type(counter));
            found.map(|found| changes |= found ^ self.armed.type_of(counter, layout))
        })?;
        Ok(changes == 0)
    }

    /// With DP set, the cycle counter stops wherever events are prohibited. So a moving cycle
    /// counter proves that zero events means none happened.
    #[inline]
    fn enable(&mut self) -> CpuResult<(), R> {
        let mut pmcr = (PMCR::E::SET
            + PMCR::LC.val((!self.features.aarch32).into())
            + PMCR::LP.val((self.features.counter_width() == Width::BITS_64).into())
            + PMCR::DP.val((self.setup.layout.events != 0).into()))
        .value;
        self.set_now(Pmcr, pmcr)?;
        // A core that has no way to prohibit counting need not have DP.
        if !self.features.has_el3 && !PMCR::DP.is_set(self.registers.load(Pmcr)?) {
            pmcr = PMCR::DP::CLEAR.modify(pmcr);
        }
        self.armed.pmcr = pmcr as u32;
        Ok(())
    }

    #[inline]
    fn cycles_move(&mut self) -> CpuResult<bool, R> {
        counter_moves(|| self.registers.load(Count(Counter::CYCLES)))
    }

    /// Watches the running cycle counter.
    #[inline(always)]
    fn watch_cycles(&mut self) -> CpuResult<Health, R> {
        if self.cycles_move()? { Ok(Health::Counting) } else { self.explain_still_cycles() }
    }

    #[cold]
    #[inline(never)]
    fn explain_still_cycles(&mut self) -> CpuResult<Health, R> {
        let pmcr = self.armed.pmcr.into();
        self.set_now(Pmcr, PMCR::DP::CLEAR.modify(pmcr))?;
        let only_events_are_gated = self.cycles_move()?;
        self.set_now(Pmcr, pmcr)?;
        let prohibited = only_events_are_gated || self.forbids_own_counting()?;
        Ok(Health::Unavailable(if prohibited { Reason::Prohibited } else { Reason::Silent }))
    }

    /// Runs the stopped cycle counter for a moment at this level, whatever the filter.
    #[inline(always)]
    fn try_cycles(&mut self) -> CpuResult<Health, R> {
        let is_filtered_out = !self.armed.counts_here;
        if is_filtered_out {
            let here = Levels::up_to(self.features.level).filter(&self.features);
            self.set_now(Type(Counter::CYCLES), here.into())?;
        }
        self.set_now(Pmcntenset, mask(CounterSet::CYCLES))?;
        let health = self.watch_cycles()?;
        self.set_now(Pmcntenclr, mask(CounterSet::CYCLES))?;
        if is_filtered_out {
            self.set_now(Type(Counter::CYCLES), self.armed.filter.into())?;
        }
        Ok(health)
    }
}
