//! [`PmuCounters`] for the Armv8.1-M PMU.

use pmu_traits::access::SystemRegister::{Count, Pmcntenset, Pmcr, Pmovsclr, Type};
use pmu_traits::driver::{Phase, expect_count, keep_rolled};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, Reason,
    RegisterAccess, Snapshot, unroll,
};

use super::cycles::{Held, IDLE_CYCLES_START};
use super::registers::{AUTHSTATUS, CTRL, DWT_CTRL, at, join};
use super::{BusResult, Event, PMU_DEVICE, Pmu, events};
use crate::bank::{Bank, Witness, start_value};
use crate::layout::{EVEN_COUNTERS, Offer, flags_of_pairs, for_each_event_counter, halves, mask};
use crate::timing::clock_from_timer;

const LOST: Health = Health::Unavailable(Reason::StateLost);

/// The event counters of most cores, which the fast paths read without asking which are in use.
const USUAL_COUNTERS: usize = 8;

/// How to take a snapshot. The first two need running counters and [`USUAL_COUNTERS`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Path {
    Pairs,
    Singles,
    General,
}

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// The cycle counter is never gated.
    #[inline(always)]
    fn gate(&self) -> CounterSet {
        self.layout.gate - CounterSet::CYCLES
    }

    fn event_width(&self) -> Width {
        if self.layout.chained { Width::BITS_32 } else { Width::BITS_16 }
    }

    fn note_start(&mut self) -> BusResult<(), B> {
        self.phase.start()?;
        self.path = match self.layout.chained {
            _ if self.counters != USUAL_COUNTERS => Path::General,
            true => Path::Pairs,
            false => Path::Singles,
        };
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self, gate: u64) -> BusResult<Held, B> {
        let enabled = self.block.close_gate(gate)?;
        let held = self.block.hold_cycles()?;
        self.phase.stop(enabled & gate == gate);
        self.path = Path::General;
        Ok(held)
    }

    /// Holds the cycle counter as if it had stood still from arming until it read `started`.
    fn hold_as_if_gated(&mut self, started: u32, ended: Held) {
        let (value, carried) = self.held.value.overflowing_add(ended.value.wrapping_sub(started));
        if ended.value < started && !ended.wrapped {
            self.phase = Phase::Disturbed;
        }
        // The wrap fell in the cycles that are left out, unless there was time for two.
        if ended.wrapped && !carried {
            let ticks = self.timer.clock.now().wrapping_sub(self.proof.armed_at);
            self.proof.doubt = self.timer.peak(1).most_in(ticks).is_none_or(|most| most >> 32 != 0);
        }
        self.held = Held { value, wrapped: ended.wrapped && carried };
    }

    /// Learns whether events count in the present security state.
    fn try_events(&mut self) -> BusResult<(), B> {
        let authentication = self.block.get(at::PMU_AUTHSTATUS)?;
        self.proof.authentication = authentication;
        self.proof.events_count = if self.layout.events == 0 {
            true
        } else if self.pulse.halts {
            !(AUTHSTATUS::NSNID::Disabled.matches_all(authentication)
                || AUTHSTATUS::SNID::Disabled.matches_all(authentication))
        } else {
            self.counts_increments(Counter::FIRST)?
        };
        if self.block.get(at::PMU_AUTHSTATUS)? != authentication {
            self.phase = Phase::Disturbed;
        }
        Ok(())
    }

    #[inline(always)]
    fn watch_cycles(&mut self) -> BusResult<Health, B> {
        self.pulse.health(|| self.block.cycles(), CTRL::DP.is_set(self.proof.control))
    }

    /// Whether events count as well as cycles, as far as arming proved it.
    #[inline]
    fn event_health(&mut self) -> BusResult<Health, B> {
        let unchanged = self.layout.events == 0
            || self.block.get(at::PMU_AUTHSTATUS)? == self.proof.authentication;
        Ok(match self.proof.events_count {
            true if unchanged && self.proof.doubt => Health::MayPause,
            true if unchanged => Health::Counting,
            // They may count now, and only arming again can prove it.
            false if !unchanged || self.proof.was_silent => LOST,
            _ => Health::Unavailable(Reason::Prohibited),
        })
    }

    /// Whether every event counter in use still has its event.
    pub(super) fn selections_stand(&mut self) -> BusResult<bool, B> {
        let mut changes = 0;
        for_each_event_counter(self.layout.event_counters, |counter| {
            let found = self.block.load(Type(counter));
            found.map(|found| changes |= found as u32 ^ self.layout.code_of(counter))
        })?;
        Ok(changes as u16 == 0)
    }

    #[inline(always)]
    fn is_enabled_as_armed(&mut self) -> BusResult<bool, B> {
        let settable = (CTRL::E::SET + CTRL::DP::SET + CTRL::FZO::SET).value;
        Ok((self.block.load(Pmcr)? as u32 ^ self.proof.control) & settable == 0)
    }

    #[inline(always)]
    fn read_lane(&mut self, lane: Counter, chained: bool) -> BusResult<u32, B> {
        Ok(match halves(lane) {
            Some(pair) if chained => self.block.read_pair(pair, Width::BITS_16)? as u32,
            _ => (self.block.load(Count(lane))? as u16).into(),
        })
    }

    /// Says whether the snapshot stands: no upper half moved, and no pair or cycle count wrapped.
    #[inline(always)]
    fn try_pairs<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<bool, B> {
        into.cycles = self.block.cycles()?.into();
        let mut values = [0; USUAL_COUNTERS / 2];
        unroll!(lane, value in values, [0 1 2 3] => {
            if let Some((low, high)) = halves(lane) && lane.index() < N {
                let upper = self.block.load(Count(high))? as u32;
                *value = join(self.block.load(Count(low))? as u32, upper);
                if self.block.load(Count(high))? as u32 != upper {
                    return Ok(false);
                }
            }
        });
        unroll!(lane, value in into.events, [0 1 2 3] => {
            *value = values.get(lane.index()).copied().unwrap_or(0);
        });
        let raised = self.block.flags()? - EVEN_COUNTERS;
        (into.overflow, into.control) = (raised, self.block.load(Pmcr)? as u32);
        Ok(raised.is_empty())
    }

    /// Inline, so that the compiler sees that it cannot fail on a target.
    #[inline(always)]
    fn any_snapshot<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        let held = (!self.phase.may_be_counting()).then_some(self.held);
        into.cycles = held.map_or_else(|| self.block.cycles(), |held| Ok(held.value))?.into();
        for (lane, value) in Counter::events().zip(&mut into.events).take(self.layout.events) {
            keep_rolled();
            *value = self.read_lane(lane, self.layout.chained)?;
        }
        let flags = match (self.block.flags()?, held) {
            (flags, None) => flags,
            (flags, Some(Held { wrapped: true, .. })) => flags | CounterSet::CYCLES,
            (flags, Some(_)) => flags - CounterSet::CYCLES,
        };
        into.overflow = if self.layout.chained { flags_of_pairs(flags) } else { flags };
        into.control = self.block.load(Pmcr)? as u32;
        Ok(())
    }
}

impl<B: RegisterAccess, C: Clock> PmuCounters for Pmu<B, C> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            device: PMU_DEVICE,
            event_counters: self.counters,
            cycle_counter: true,
            overflow_flags: true,
        }
    }

    fn configure(&mut self, _cycles: Option<Event>, events: &[Event]) -> BusResult<(), B> {
        let offer = Offer {
            id_register: self.cpuid,
            event_counters: self.counters,
            may_chain: self.may_chain,
        };
        self.layout.choose(events, offer, Self::supports)
    }

    fn spec(&self, counter: Counter) -> CounterSpec {
        CounterSpec {
            width: if counter == Counter::CYCLES { Width::BITS_32 } else { self.event_width() },
            peak: Some(self.timer.peak(self.layout.peak(counter))),
            confirmed: self.layout.confirmed.contains(counter),
        }
    }

    fn arm(&mut self) -> BusResult<Health, B> {
        let (hardware, gate) = (self.layout.hardware, self.gate());
        let is_first = self.phase == Phase::Released;
        self.take(hardware - CounterSet::CYCLES)?;
        self.try_events()?;
        // First, so that it also vouches for the starting values.
        self.proof.witness = Witness::leave(&mut self.block, &self.layout, self.counters)?;
        for_each_event_counter(self.layout.event_counters, |counter| {
            let is_top = !(self.layout.chained && gate.contains(counter));
            let value = if is_top { start_value(Width::BITS_16) } else { 0 };
            self.selections.replace(&mut self.block, counter, self.layout.code_of(counter))?;
            self.block.store(Count(counter), value.into())
        })?;
        if self.interrupts {
            self.interrupt_on(self.layout.flags_of(CounterSet::first_events(self.layout.events)))?;
        }
        self.block.store_now(Pmcntenset, mask(hardware - gate))?;

        self.pulse.forget();
        let cycles = self.watch_cycles()?;
        (self.proof.was_silent, self.proof.doubt) = (cycles != Health::Counting, false);
        if is_first && !(self.found.ran_cycles() || self.pulse.halts || self.proof.was_silent) {
            self.block.store(Count(Counter::CYCLES), IDLE_CYCLES_START.into())?;
        }
        self.proof.armed_at = self.timer.clock.now();
        // A second try is for a counter that wraps just now.
        for _ in 0..2 {
            self.block.store_now(Pmovsclr, mask(CounterSet::CYCLES))?;
            self.held = self.block.hold_cycles()?;
            if !self.held.wrapped {
                break;
            }
        }
        if self.proof.was_silent { Ok(cycles) } else { self.event_health() }
    }

    #[inline]
    fn start(&mut self) -> BusResult<(), B> {
        self.note_start()?;
        self.block.open_gate(mask(self.gate()))
    }

    #[inline]
    fn stop(&mut self) -> BusResult<(), B> {
        if self.phase.may_be_counting() {
            self.held = self.close(mask(self.gate()))?;
        }
        Ok(())
    }

    /// Leaves out the cycles between arming and the work, as the gate does for events.
    #[inline(always)]
    fn bracket<T>(&mut self, work: impl FnOnce() -> T) -> (T, BusResult<(), B>) {
        if let Err(error) = self.note_start() {
            return (work(), Err(error));
        }
        let gate = mask(self.gate());
        let started = self.block.cycles();
        let opened = self.block.open_gate(gate);
        let output = work();
        let ended = self.close(gate);
        let held = started.and_then(|started| ended.map(|it| self.hold_as_if_gated(started, it)));
        (output, opened.and(held))
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        if self.path == Path::Pairs {
            if self.try_pairs(into)? {
                return Ok(());
            }
        } else if self.path == Path::Singles && N > USUAL_COUNTERS / 2 + 1 {
            into.cycles = self.block.cycles()?.into();
            unroll!(lane, value in into.events, [0 1 2 3 4 5 6 7] => {
                *value = self.read_lane(lane, false)?;
            });
            into.overflow = self.block.flags()?;
            into.control = self.block.load(Pmcr)? as u32;
            return Ok(());
        }
        self.any_snapshot(into)
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> BusResult<(), B> {
        self.block.store_now(Pmovsclr, mask(self.layout.flags_of(counters)))?;
        self.held.wrapped &= !counters.contains(Counter::CYCLES);
        if self.interrupts { self.block.clear_debug_event() } else { Ok(()) }
    }

    fn check(&mut self) -> BusResult<Health, B> {
        let (hardware, gate) = (self.layout.hardware, self.gate());
        let expected = match self.phase {
            Phase::Stopped => hardware - gate,
            Phase::Running => hardware,
            Phase::Released | Phase::Disturbed => return Ok(LOST),
        };
        let intact = self.block.trace_is_enabled()?
            && self.is_enabled_as_armed()?
            && self.block.load(Pmcntenset)? & mask(hardware) == mask(expected)
            && DWT_CTRL::PROFILING.read(self.block.dwt_control()?) == 0
            && self.selections_stand()?;
        if !intact {
            return Ok(LOST);
        }
        let health = match self.watch_cycles()? {
            Health::Counting => self.event_health()?,
            still => still,
        };
        // Last, so that they also cover a reset during the reads above.
        let intact = self.proof.witness.stands(&mut self.block)? && self.is_enabled_as_armed()?;
        Ok(if intact { health } else { LOST })
    }

    fn release(&mut self) -> BusResult<(), B> {
        if self.phase == Phase::Released { Ok(()) } else { self.give_back() }
    }

    fn self_test(&mut self) -> Result<(), Error<B::Error>> {
        const STEPS: u64 = 3;
        let layout = self.layout;
        let result = expect_count(self, [events::SW_INCR], STEPS..=STEPS, |pmu| {
            (0..STEPS).try_for_each(|_| pmu.increment(CounterSet::of(Counter::FIRST)))
        });
        self.layout = layout;
        result
    }

    clock_from_timer!();

    /// CPUID.
    fn identification(&self) -> [u32; 2] {
        [self.cpuid, 0]
    }
}
