//! [`PmuCounters`] for the NPU.

use pmu_traits::driver::{self, Phase, counter_moves, ensure_fit, expect_count};
use pmu_traits::wrap::{Rate, Width};
use pmu_traits::{
    Capabilities, CommandStream, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters,
    PmuEvent, Reason, RegisterAccess, Snapshot, unroll,
};

use crate::device::NpuResult;
use crate::registers::{CMD, PMCCNTR_CFG, PMCR, PMEVTYPER, control};
use crate::setup::Setup;
use crate::{EthosU, Event, Product, Register, compatibility, events};

/// Where the cycle counter starts: 19 hours' worth at 1 GHz. A reset takes it below that, which
/// shows even if someone has since restored the whole configuration.
const CYCLES_HIGH_AT_START: u32 = 0x4000;

/// CMD reads back its run bit, so these are the only bits that are safe to write back.
const POWER_BITS: u32 = CMD::CLOCK_MAY_STOP::SET.value | CMD::POWER_MAY_DROP::SET.value;

impl<B: RegisterAccess> EthosU<B> {
    #[inline(always)]
    fn can_count(&self, event: &Event, on_cycle_counter: bool) -> bool {
        let has_edge = |half| self.identity.implements(PMEVTYPER::EVENT.read(half));
        event.exists_on(self.identity.product())
            && self.identity.implements(event.code)
            && (event.window() == 0
                || on_cycle_counter
                    && has_edge(PMCCNTR_CFG::START.read(event.window()))
                    && has_edge(PMCCNTR_CFG::STOP.read(event.window())))
    }

    /// A start or stop event that never comes would leave a count that looks right.
    fn require_known_edges(&self, window: u32) -> NpuResult<(), B> {
        let edges = [PMCCNTR_CFG::START, PMCCNTR_CFG::STOP];
        let codes = edges.map(|edge| PMEVTYPER::EVENT.read(edge.read(window)));
        match codes.into_iter().find(|&code| !self.identity.vouches_for(code)) {
            None => Ok(()),
            Some(value) => Err(Error::InvalidSetting {
                setting: "the start or stop event",
                value,
                remedy: "this NPU may not implement it; check its manual, then use \
                         `assume_supported` on the result of `cycles_between`",
            }),
        }
    }

    /// Visits each configuration register with the value that it should hold, for as long as
    /// `visit` says to go on. Says whether it always did.
    #[inline(always)]
    fn all_settings(
        &mut self,
        mut visit: impl FnMut(&mut B, usize, u32) -> NpuResult<bool, B>,
    ) -> NpuResult<bool, B> {
        let shift = self.pmu_shift;
        for (offset, value) in self.setup.settings() {
            driver::keep_rolled();
            if !visit(&mut self.bus, shift.wrapping_add(offset), value)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn read_counters<const N: usize, const EIGHT: bool>(
        &mut self,
        into: &mut Snapshot<u32, N>,
    ) -> NpuResult<(), B> {
        into.cycles = self.cycles()?;
        unroll!(counter, value in into.events, [0 1 2 3 4 5 6 7] => {
            if EIGHT || counter.index() < 4 {
                *value = self.get(Register::Pmevcntr(counter))?;
            }
        });
        into.overflow = CounterSet::from_bits(self.get(Register::Pmovsset)?);
        into.control = self.get(Register::Pmcr)?;
        Ok(())
    }

    /// The cycle counter in two accesses. If it carries between them, this is too high.
    #[inline(always)]
    fn cycles_or_more(&mut self) -> NpuResult<u64, B> {
        let low = self.get(Register::Pmccntr)?;
        Ok(u64::from(self.get(Register::PmccntrHi)? as u16) << 32 | u64::from(low))
    }

    fn enabled(&mut self) -> NpuResult<CounterSet, B> {
        Ok(CounterSet::from_bits(self.get(Register::Pmcntenset)?) & self.setup.in_use)
    }

    fn wait_for_a_cycle(&mut self) -> NpuResult<(), B> {
        counter_moves(|| self.get(Register::Pmccntr)).map(drop)
    }

    /// Counts are lower bounds if an idle NPU may give up its clock, or the stream may mask them.
    fn steadiness(&mut self) -> NpuResult<Health, B> {
        let may_stop = CMD::CLOCK_MAY_STOP.is_set(driver::read(&mut self.bus, control::CMD)?);
        Ok(if may_stop || self.setup.obeys_mask() { Health::MayPause } else { Health::Counting })
    }
}

impl<B: RegisterAccess> PmuCounters for EthosU<B> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    const CONTEXT_WORDS: usize = 2;
    const SNAPSHOT_SHOWS_RESET: bool = true;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        let product = self.identity.product();
        Capabilities {
            device: product.name(),
            event_counters: product.event_counters(),
            cycle_counter: true,
            overflow_flags: true,
        }
    }

    // Inlined and free of early exits, so that the compiler settles constant events by itself.
    #[inline(always)]
    fn configure(&mut self, cycles: Option<Event>, events: &[Event]) -> NpuResult<(), B> {
        let mut refused = cycles.as_ref().filter(|cycles| !self.can_count(cycles, true));
        let mut shaped = cycles.is_some_and(|cycles| cycles.is_shaped());
        unroll!(index below events.len(), [7 6 5 4 3 2 1 0] => {
            if let Some(event) = events.get(index) {
                refused = if self.can_count(event, false) { refused } else { Some(event) };
                shaped |= event.is_shaped();
            }
        });
        let product = self.identity.product();
        if let Some(refused) = refused {
            let event = refused.descriptor();
            return Err(match refused.families {
                0 => Error::UnknownEvent(event),
                _ => Error::UnsupportedEvent { device: product.name(), event },
            });
        }
        ensure_fit(events.len(), product.event_counters())?;
        if let Some(gated) = cycles.filter(|cycles| cycles.window() != 0 && !cycles.assumed) {
            self.require_known_edges(gated.window())?;
        }
        if shaped {
            compatibility::require(self.identity, cycles, events)?;
        }
        self.setup.choose(cycles, events);
        if shaped {
            self.setup.shape(events);
        }
        Ok(())
    }

    #[inline(always)]
    fn spec(&self, counter: Counter) -> CounterSpec {
        if counter == Counter::CYCLES {
            return CounterSpec { width: Width::BITS_48, peak: None, confirmed: true };
        }
        let code = PMEVTYPER::EVENT.read(self.setup.selector(counter));
        let peak = Rate::per_tick(self.identity.peak_per_cycle(code));
        CounterSpec {
            width: Width::BITS_32,
            peak: self.setup.cycles_run_free().then_some(peak),
            confirmed: self.setup.assumed.contains(counter) || self.identity.vouches_for(code),
        }
    }

    #[inline]
    fn arm(&mut self) -> NpuResult<Health, B> {
        if self.holds_power {
            self.taken_from_cmd |= driver::read(&mut self.bus, control::CMD)? & POWER_BITS;
        }
        self.phase = Phase::Stopped;
        if self.holds_power {
            // Written even if it reads zero: after a reset, CMD does not show the true state.
            driver::write(&mut self.bus, control::CMD, 0)?;
        }
        // Enable first: until then, no other PMU write is certain to have any effect.
        self.set(Register::Pmcr, self.setup.pmcr)?;
        let counters = self.identity.product().event_counters();
        let all = (CounterSet::first_events(counters) | CounterSet::CYCLES).bits();
        self.set(Register::Pmcntenclr, all)?;
        // Arm's handler takes any interrupt for the end of the job, and fails the inference.
        self.set(Register::Pmintclr, all)?;
        self.set(Register::Pmcr, self.setup.pmcr | PMCR::ZERO_EVENTS::SET.value)?;
        self.set(Register::Pmccntr, 0)?;
        self.set(Register::PmccntrHi, CYCLES_HIGH_AT_START)?;
        self.set(Register::Pmovsclr, all)?;
        self.cycle_floor = self.cycles_or_more()?;

        // One step lets `check` tell an empty measurement from a PMU that never counts. Its absence
        // is not judged yet, since a simulator's time may stand still between accesses.
        // The step must not wait for a start event.
        self.set(Register::PmccntrCfg, 0)?;
        self.set(Register::Pmcntenset, CounterSet::CYCLES.bits())?;
        self.wait_for_a_cycle()?;
        self.set(Register::Pmcntenclr, all)?;
        self.all_settings(|bus, offset, value| driver::write(bus, offset, value).map(|()| true))?;
        self.steadiness()
    }

    #[inline]
    fn start(&mut self) -> NpuResult<(), B> {
        self.phase.start()?;
        self.set(Register::Pmcntenset, self.setup.in_use.bits())?;
        self.bus.barrier();
        Ok(())
    }

    #[inline]
    fn stop(&mut self) -> NpuResult<(), B> {
        if self.phase.may_be_counting() {
            let still_enabled = self.enabled()? == self.setup.in_use;
            // PMCR stays on, so that later writes are not dropped.
            self.set(Register::Pmcntenclr, self.setup.in_use.bits())?;
            self.phase.stop(still_enabled);
        }
        Ok(())
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> NpuResult<(), B> {
        // Two straight paths cost less than one with a test in the middle. Only the U85 is shifted.
        if N <= 4 || self.pmu_shift == 0 {
            self.read_counters::<N, false>(into)
        } else {
            self.read_counters::<N, true>(into)
        }
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> NpuResult<(), B> {
        if counters.contains(Counter::CYCLES) {
            self.cycle_floor = 0;
        }
        self.set(Register::Pmovsclr, counters.bits())
    }

    #[inline]
    fn check(&mut self) -> NpuResult<Health, B> {
        let lost = Ok(Health::Unavailable(Reason::StateLost));
        let settable = (PMCR::ENABLE::SET + PMCR::OBEY_MASK::SET).value;
        let Some(expected) = self.phase.expected(self.setup.in_use) else { return lost };
        if self.get(Register::Pmcr)? & settable != self.setup.pmcr
            || self.enabled()? != expected
            || !self.all_settings(|bus, offset, value| Ok(driver::read(bus, offset)? == value))?
        {
            return lost;
        }
        let cycles = self.cycles_or_more()?;
        if cycles < self.cycle_floor
            && !CounterSet::from_bits(self.get(Register::Pmovsset)?).contains(Counter::CYCLES)
        {
            return lost;
        }
        match self.steadiness()? {
            Health::Counting if cycles == self.cycle_floor => {
                Ok(Health::Unavailable(Reason::Silent))
            }
            health => Ok(health),
        }
    }

    fn release(&mut self) -> NpuResult<(), B> {
        if self.phase == Phase::Released {
            return Ok(());
        }
        let stopped = (self.set(Register::Pmcntenclr, self.setup.in_use.bits()))
            .and_then(|()| self.set(Register::Pmcr, 0));
        // Even if that failed, the NPU gets its leave to sleep back.
        if self.taken_from_cmd != 0 {
            let allowed = driver::read(&mut self.bus, control::CMD)? & POWER_BITS;
            driver::write(&mut self.bus, control::CMD, allowed | self.taken_from_cmd)?;
        }
        self.taken_from_cmd = 0;
        stopped?;
        self.phase = Phase::Released;
        Ok(())
    }

    /// ID and CONFIG.
    #[inline(always)]
    fn identification(&self) -> [u32; 2] {
        self.identity.registers().into()
    }

    #[inline(always)]
    fn context(&mut self, index: usize) -> NpuResult<u32, B> {
        if index == 0 { self.qread() } else { self.status().map(|status| status.0) }
    }

    fn command_stream(&mut self) -> NpuResult<Option<CommandStream>, B> {
        let low = driver::read(&mut self.bus, control::QBASE)?;
        let high = match self.identity.product() {
            Product::U55 => 0,
            _ => driver::read(&mut self.bus, control::QBASE_HI)?,
        };
        let bytes = driver::read(&mut self.bus, control::QSIZE)?;
        let address = u64::from(high) << 32 | u64::from(low);
        Ok((bytes != 0).then_some(CommandStream { address, bytes }))
    }

    fn self_test(&mut self) -> NpuResult<(), B> {
        let setup = core::mem::replace(&mut self.setup, Setup::new(self.identity.product()));
        // The second CYCLE finds the cycle counter taken, and so tries an event counter.
        let result = expect_count(self, [events::CYCLE; 2], 1.., Self::wait_for_a_cycle);
        self.setup = setup;
        result
    }
}
