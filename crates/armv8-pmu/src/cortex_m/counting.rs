//! [`PmuCounters`] for the Armv8.1-M PMU.

use pmu_traits::access::SystemRegister::{Count, Pmcntenset, Pmcr, Pmovsclr, Type};
use pmu_traits::driver::{Phase, cold, expect_count, keep_rolled, start_value};
use pmu_traits::wrap::Width;
use pmu_traits::{
    Capabilities, Clock, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters, Reason,
    RegisterAccess, Sampled, Snapshot, unroll,
};

use super::block::{at, join, out_of_line};
use super::cycles::IDLE_CYCLES_START;
use super::registers::{DWT_CTRL, PMU_AUTHSTATUS, PMU_CTRL};
use super::{BusResult, Event, PMU_DEVICE, Pmu, events};
use crate::bank::{Bank, Witness};
use crate::layout::{EVEN_COUNTERS, Offer, flags_of_pairs, halves, mask};

/// In a field of PMU_AUTHSTATUS: implemented, and not allowed.
const DEBUG_DISABLED: u32 = 0b10;

/// The event counters of every core so far, and the most that are used. The fast paths read them
/// without asking which are in use.
pub(super) const USUAL_COUNTERS: usize = 8;

/// How to take a snapshot. The first two need running counters and [`USUAL_COUNTERS`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Path {
    Pairs,
    Singles,
    /// As `General`, and the stopped pairs may be used for another `bracket`.
    Bracket,
    General,
}

impl<B: RegisterAccess, C: Clock> Pmu<B, C> {
    /// The cycle counter is never gated.
    #[inline]
    pub(super) fn gate(&self) -> CounterSet {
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

    /// Learns whether events count in the present security state.
    fn try_events(&mut self) -> BusResult<(), B> {
        let authentication = self.block.get(at::PMU_AUTHSTATUS)?;
        self.proof.authentication = authentication;
        self.proof.events_count = if self.layout.events == 0 {
            true
        } else if self.pulse.halts {
            !(PMU_AUTHSTATUS::NSNID.read(authentication) == DEBUG_DISABLED
                || PMU_AUTHSTATUS::SNID.read(authentication) == DEBUG_DISABLED)
        } else {
            self.counts_increments()?
        };
        if self.block.get(at::PMU_AUTHSTATUS)? != authentication {
            self.phase = Phase::Disturbed;
        }
        Ok(())
    }

    #[inline]
    fn watch_cycles(&mut self) -> BusResult<Health, B> {
        self.pulse.health(|| self.block.cycles(), PMU_CTRL::DP.is_set(self.proof.control))
    }

    /// Whether events count as well as cycles, as far as arming proved it.
    #[inline(always)]
    fn event_health(&mut self) -> BusResult<Health, B> {
        let unchanged = self.layout.events == 0
            || self.block.get(at::PMU_AUTHSTATUS)? == self.proof.authentication;
        Ok(match self.proof.events_count {
            true if unchanged => Health::Counting,
            // They may count now, and only arming again can prove it.
            false if !unchanged || self.proof.was_silent => Health::LOST,
            _ => Health::Unavailable(Reason::Prohibited),
        })
    }

    /// Whether the event counters in use still have their events, two at a time. It begins with the
    /// last two, so that one test of their number does for all.
    #[inline(always)]
    pub(super) fn paired_selections_stand(&mut self) -> BusResult<bool, B> {
        let in_use = self.layout.event_counters;
        unroll!(pair, _place in [(); USUAL_COUNTERS / 2], [3 2 1 0] => {
            if let Some((low, high)) = halves(pair) && high.index() < in_use {
                let found = join(self.selection(low)?, self.selection(high)?);
                if found != self.layout.code_of(low) | self.layout.code_of(high) << 16 {
                    cold();
                    return Ok(false);
                }
            }
        });
        Ok(true)
    }

    /// The same for the last of an odd number.
    #[inline]
    fn odd_selection_stands(&mut self) -> BusResult<bool, B> {
        let in_use = self.layout.event_counters;
        if in_use.is_multiple_of(2) {
            return Ok(true);
        }
        let Some(last) = Counter::event(in_use - 1) else { return Ok(false) };
        Ok(self.selection(last)? & 0xFFFF == self.layout.code_of(last))
    }

    #[inline]
    fn selection(&mut self, counter: Counter) -> BusResult<u32, B> {
        Ok(self.block.load(Type(counter))? as u32)
    }

    /// Whether cycles move at once, which they do only with TRCENA, and events are as free to count
    /// as when they were armed.
    #[inline(always)]
    pub(super) fn is_plainly_alive(&mut self) -> BusResult<bool, B> {
        Ok(self.block.cycles()? != self.block.cycles()?
            && self.block.get(at::PMU_AUTHSTATUS)? == self.proof.authentication)
    }

    /// Whether the core and the set-up are as armed, and `enabled` are the counters of the
    /// measurement that run. It leaves out the last of an odd number of selections.
    #[inline(always)]
    pub(super) fn is_as_armed(&mut self, enabled: CounterSet) -> BusResult<bool, B> {
        let ours = self.layout.hardware.bits();
        Ok(self.block.core_mark()? == self.proof.core_mark
            && agree(self.block.load(Pmcntenset)? as u32, enabled.bits(), ours)
            && DWT_CTRL::PROFILING.read(self.block.dwt_control()?) == 0
            && self.paired_selections_stand()?
            // Last, so that they also cover a reset during the reads before them.
            && self.proof.witness.stands(&mut self.block)?
            && self.is_enabled_as_armed()?)
    }

    /// The health as far as the set-up decides it.
    #[inline]
    fn setup_health(&mut self) -> BusResult<Health, B> {
        let enabled = match self.phase {
            Phase::Running => self.layout.hardware,
            Phase::Stopped => self.proof.ungated,
            Phase::Released | Phase::Disturbed => return Ok(Health::LOST),
        };
        if self.odd_selection_stands()? && self.is_as_armed(enabled)? {
            return Ok(Health::Counting);
        }
        cold();
        Ok(Health::LOST)
    }

    /// The health of a PMU that is not plainly alive.
    #[inline]
    fn diagnose(&mut self) -> BusResult<Health, B> {
        if self.phase == Phase::Released {
            return Ok(Health::LOST);
        }
        if !self.block.trace_is_enabled()? {
            return Ok(Health::Unavailable(Reason::TraceDisabled));
        }
        // This spares the wait for cycles that cannot move.
        if !self.is_enabled_as_armed()? {
            return Ok(Health::LOST);
        }
        let health = match self.watch_cycles()? {
            Health::Counting => self.event_health()?,
            still => still,
        };
        // Last, since a reset changes the counter too and must not pass for a sign of life.
        Ok(health.worse(out_of_line(self, Self::setup_health)?))
    }

    #[inline]
    fn is_enabled_as_armed(&mut self) -> BusResult<bool, B> {
        let settable = (PMU_CTRL::E::SET + PMU_CTRL::DP::SET + PMU_CTRL::FZO::SET).value;
        Ok(agree(self.block.load(Pmcr)? as u32, self.proof.control, settable))
    }

    #[inline(always)]
    fn read_value(&mut self, counter: Counter, chained: bool) -> BusResult<u32, B> {
        Ok(match halves(counter) {
            Some(pair) if chained => self.block.read_pair(pair, Width::BITS_16)? as u32,
            _ => (self.block.load(Count(counter))? as u16).into(),
        })
    }

    /// Says whether the snapshot stands: no upper half moved, and no pair or cycle count wrapped.
    #[inline(always)]
    fn try_pairs<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<bool, B> {
        let (cycles, mut values) = (self.block.cycles()?, [0; USUAL_COUNTERS / 2]);
        unroll!(counter, value in values, [0 1 2 3] => {
            if let Some((low, high)) = halves(counter) && counter.index() < N {
                let upper = self.block.load(Count(high))? as u32;
                *value = join(self.block.load(Count(low))? as u32, upper);
                if self.block.load(Count(high))? as u32 != upper {
                    return Ok(false);
                }
            }
        });
        unroll!(counter, value in into.events, [0 1 2 3] => {
            *value = values.get(counter.index()).copied().unwrap_or(0);
        });
        into.cycles = cycles.into();
        let raised = self.block.flags()? - EVEN_COUNTERS;
        (into.overflow, into.control) = (raised, self.block.load(Pmcr)? as u32);
        Ok(raised.is_empty())
    }

    /// Reads any event counters and the flags. It is inline so that the compiler sees that it
    /// cannot fail on a target.
    #[inline(always)]
    pub(super) fn read_any<const N: usize>(
        &mut self,
        into: &mut Snapshot<u32, N>,
    ) -> BusResult<(), B> {
        let mut values = [0; N];
        for (counter, value) in Counter::events().zip(&mut values).take(self.layout.events) {
            keep_rolled();
            *value = self.read_value(counter, self.layout.chained)?;
        }
        let flags = self.block.flags()?;
        into.events = values;
        into.overflow = if self.layout.chained { flags_of_pairs(flags) } else { flags };
        Ok(())
    }

    #[inline(always)]
    fn any_snapshot<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        let runs = |pmu: &Self| pmu.phase.may_be_counting();
        into.cycles = if runs(self) { self.block.cycles()? } else { self.held.value }.into();
        self.read_any(into)?;
        if !runs(self) {
            let wrapped = if self.held.wrapped { CounterSet::CYCLES } else { CounterSet::EMPTY };
            into.overflow = (into.overflow - CounterSet::CYCLES) | wrapped;
        }
        into.control = self.block.load(Pmcr)? as u32;
        Ok(())
    }
}

/// Whether two words agree in the bits that matter. They are usually equal, which is quicker to see.
#[inline(always)]
fn agree(found: u32, expected: u32, matters: u32) -> bool {
    found == expected || {
        cold();
        (found ^ expected) & matters == 0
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
            event_counters: self.counters.clamp(1, USUAL_COUNTERS),
            cycle_counter: true,
            overflow_flags: true,
            clock_hz: Some(self.timer.clock.hz()),
        }
    }

    // Constant events are then checked by the compiler.
    #[inline(always)]
    fn configure(&mut self, _cycles: Option<Event>, events: &[Event]) -> BusResult<(), B> {
        let offer = Offer {
            id_register: self.cpuid,
            event_counters: self.counters,
            may_chain: self.may_chain,
        };
        if self.path == Path::Bracket {
            self.path = Path::General;
        }
        self.layout.choose(events, offer, Self::supports)
    }

    #[inline]
    fn spec(&self, counter: Counter) -> CounterSpec {
        CounterSpec {
            width: if counter == Counter::CYCLES { Width::BITS_32 } else { self.event_width() },
            peak: Some(self.timer.peak(self.layout.peak(counter))),
            confirmed: self.layout.confirmed.contains(counter),
        }
    }

    fn arm(&mut self) -> BusResult<Health, B> {
        let (hardware, gate) = (self.layout.hardware, self.gate());
        let was_off = self.phase == Phase::Released || self.block.load(Pmcr)? & 1 == 0;
        self.take(hardware - CounterSet::CYCLES)?;
        self.try_events()?;
        // First, so that it also vouches for the starting values.
        self.proof.witness = Witness::leave(&mut self.block, &self.layout, self.counters)?;
        let start = start_value(Width::BITS_16) as u32;
        self.selections.replace(&mut self.block, self.layout.codes(), start)?;
        if self.interrupts {
            self.interrupt_on(self.layout.flags_of(CounterSet::first_events(self.layout.events)))?;
        }
        self.proof.ungated = hardware - gate;
        self.block.store_now(Pmcntenset, mask(self.proof.ungated))?;

        self.pulse.forget();
        let cycles = self.watch_cycles()?;
        self.proof.was_silent = cycles != Health::Counting;
        if was_off && !(self.found.ran_cycles() || self.pulse.halts || self.proof.was_silent) {
            self.block.store(Count(Counter::CYCLES), IDLE_CYCLES_START.into())?;
        }
        self.proof.core_mark = self.block.core_mark()?;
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
            let gate = mask(self.gate());
            let enabled = self.block.close_gate(gate)?;
            self.held = self.block.hold_cycles()?;
            self.phase.stop(enabled & gate == gate);
            self.path = Path::General;
        }
        Ok(())
    }

    /// It leaves out the cycles between arming and the work, as the gate does for events, and it
    /// stays programmed.
    #[inline(always)]
    fn bracket<T, const N: usize>(
        &mut self,
        ends: &mut [Snapshot<u32, N>; 2],
        work: impl FnOnce() -> T,
    ) -> (T, BusResult<Health, B>) {
        self.measure_between(ends, work)
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> BusResult<(), B> {
        if self.path == Path::Pairs {
            if self.try_pairs(into)? {
                return Ok(());
            }
        } else if self.path == Path::Singles && N > USUAL_COUNTERS / 2 + 1 {
            into.cycles = self.block.cycles()?.into();
            unroll!(counter, value in into.events, [0 1 2 3 4 5 6 7] => {
                *value = self.read_value(counter, false)?;
            });
            into.overflow = self.block.flags()?;
            into.control = self.block.load(Pmcr)? as u32;
            return Ok(());
        }
        self.any_snapshot(into)
    }

    #[inline(always)]
    fn peek<const N: usize>(
        &mut self,
        in_use: CounterSet,
        _: u32,
    ) -> BusResult<Option<Snapshot<u32, N>>, B> {
        if N > USUAL_COUNTERS / 2 + 1 {
            return pmu_traits::driver::peek(self, in_use, 0);
        }
        let mut now = Snapshot::default();
        let stands = self.path == Path::Pairs && self.try_pairs(&mut now)?;
        // A fifth column is that of the cycles. With them in both places, a reader need not choose.
        if let Some(spare) = now.events.get_mut(USUAL_COUNTERS / 2) {
            *spare = now.cycles as u32;
        }
        Ok((stands && !now.state_lost()).then_some(now))
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> BusResult<(), B> {
        self.block.store_now(Pmovsclr, mask(self.layout.flags_of(counters)))?;
        self.held.wrapped &= !counters.contains(Counter::CYCLES);
        if self.interrupts { self.block.clear_debug_event() } else { Ok(()) }
    }

    #[inline(always)]
    fn check(&mut self) -> BusResult<Health, B> {
        if self.proof.events_count && !self.pulse.halts && self.is_plainly_alive()? {
            return out_of_line(self, Self::setup_health);
        }
        cold();
        out_of_line(self, Self::diagnose)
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

    #[inline]
    fn clock(&mut self) -> Option<u64> {
        Some(self.timer.clock.now())
    }
}

impl<B: RegisterAccess, C: Clock> Sampled for Pmu<B, C> {
    /// CPUID.
    fn identification(&self) -> [u32; 2] {
        [self.cpuid, 0]
    }
}
