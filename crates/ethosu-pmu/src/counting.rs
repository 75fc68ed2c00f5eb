//! [`PmuCounters`] for the NPU.

use pmu_traits::driver::{self, cold, counter_moves, ensure_fit, expect_count, start_value};
use pmu_traits::ledger::USUAL_EVENTS;
use pmu_traits::source::Adopted;
use pmu_traits::wrap::{Rate, Width};
use pmu_traits::{
    Capabilities, CommandStream, Counter, CounterSet, CounterSpec, Error, Health, PmuCounters,
    Reason, RegisterAccess, Sampled, Selection, Snapshot, unroll,
};

use crate::compatibility::Refusal;
use crate::device::{BusResult, LOST, NpuResult, Role};
use crate::registers::{CMD, PMCR, PMEVTYPER, control};
use crate::setup::Setup;
use crate::{EthosU, Event, Product, Register, Status, events};

/// Where the cycle counter starts: 19 hours' worth at 1 GHz. A reset takes it below that, which
/// shows even if someone has since restored the whole configuration.
const CYCLES_HIGH_AT_START: u32 = 0x4000;

/// CMD reads back its run bit, so these are the only bits that are safe to write back.
const POWER_BITS: u32 = CMD::CLOCK_MAY_STOP::SET.value | CMD::POWER_MAY_DROP::SET.value;

/// The bits of PMCR that hold what is written.
pub(crate) const PMCR_SETTINGS: u32 = PMCR::ENABLE::SET.value | PMCR::OBEY_MASK::SET.value;

/// The most of an event in one cycle, and whether the device vouches for it.
#[inline(never)]
fn facts_of(identity: crate::Identity, code: u32) -> (u32, bool) {
    (identity.peak_per_cycle(code), identity.vouches_for(code))
}

impl<B: RegisterAccess> EthosU<B> {
    /// Visits each configuration register with the value that it should hold.
    #[inline(always)]
    fn each_setting(
        &mut self,
        mut visit: impl FnMut(&mut Self, Register, u32) -> BusResult<(), B>,
    ) -> BusResult<(), B> {
        visit(self, Register::PmccntrCfg, self.setup.window)?;
        visit(self, Register::PmcaxiChan, self.setup.axi_channel)?;
        unroll!(index below 4, [0 1 2 3] => {
            if let Some(counter) = Counter::event(index) {
                visit(self, Register::Pmevtyper(counter), self.setup.selector(counter))?;
            }
        });
        if self.is_u85() {
            unroll!(index below 8, [4 5 6 7] => {
                if let Some(counter) = Counter::event(index) {
                    visit(self, Register::Pmevtyper(counter), self.setup.selector(counter))?;
                }
            });
            visit(self, Register::Pmclut, self.setup.lut)?;
        }
        Ok(())
    }

    /// Only the U85's registers are shifted, and a fast path has loaded that already.
    #[inline]
    pub(crate) fn is_u85(&self) -> bool {
        self.pmu_shift != 0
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

    /// The counters, and a word that is zero if no flag is raised and the upper half of the cycles
    /// is still `cycles_high`. That half then needs reading only once, and shows that there was no
    /// reset. No counter but ours can raise a flag.
    #[inline(always)]
    pub(crate) fn glance<const N: usize>(
        &mut self,
        cycles_high: u32,
    ) -> BusResult<(Snapshot<u32, N>, u32), B> {
        let mut now = Snapshot::default();
        let low = self.get(Register::Pmccntr)?;
        unroll!(counter, value in now.events, [0 1 2 3] => {
            *value = self.get(Register::Pmevcntr(counter))?;
        });
        let is_u85 = self.is_u85();
        unroll!(counter, value in now.events, [4 5 6 7] => {
            // Any value will do for a counter that is not there, and this one is at hand.
            *value = if is_u85 { self.get(Register::Pmevcntr(counter))? } else { low };
        });
        let carries = (self.get(Register::PmccntrHi)? ^ cycles_high) << 16;
        now.cycles = u64::from(cycles_high) << 32 | u64::from(low);
        Ok((now, carries | self.get(Register::Pmovsset)?))
    }

    /// The cycle counter in two accesses. If it carries between them, this is too high.
    #[inline]
    pub(crate) fn cycles_or_more(&mut self) -> BusResult<u64, B> {
        let low = self.get(Register::Pmccntr)?;
        Ok(u64::from(self.get(Register::PmccntrHi)? as u16) << 32 | u64::from(low))
    }

    #[inline]
    pub(crate) fn enabled(&mut self) -> BusResult<CounterSet, B> {
        Ok(CounterSet::from_bits(self.get(Register::Pmcntenset)?) & self.setup.in_use)
    }

    /// Arm's FVPs seem to count 1,000 cycles at a time, which takes far more reads than one cycle.
    fn wait_for_a_step(&mut self) -> NpuResult<(), B> {
        const ROUNDS: usize = 128;
        for _ in driver::rolled(0..ROUNDS) {
            if counter_moves(|| self.get(Register::Pmccntr))? {
                break;
            }
        }
        Ok(())
    }

    /// Writes the set-up and the counters' first values, and leaves the counters stopped.
    // Unless it is optimised before it is inlined, each write makes the compiler load the base again.
    #[inline]
    pub(crate) fn program(&mut self) -> BusResult<(), B> {
        // Enable first: until then, no other PMU write is certain to have any effect.
        self.set(Register::Pmcr, self.setup.pmcr)?;
        let all = self.counters.bits();
        self.set(Register::Pmcntenclr, all)?;
        // Arm's handler takes any interrupt for the end of the job, and fails the inference.
        self.set(Register::Pmintclr, all)?;
        self.set(Register::Pmccntr, 0)?;
        self.set(Register::PmccntrHi, CYCLES_HIGH_AT_START)?;
        self.set(Register::Pmovsclr, all)?;
        self.cycle_floor = self.cycles_or_more()?;

        // One step lets `check` tell an empty measurement from a PMU that never counts. Its absence
        // is not judged yet, since a simulator's time may stand still between accesses.
        // The step must not wait for a start event.
        self.set(Register::PmccntrCfg, 0)?;
        self.set(Register::Pmcntenset, CounterSet::CYCLES.bits())?;
        if self.get(Register::Pmccntr)? == self.cycle_floor as u32 {
            counter_moves(|| self.get(Register::Pmccntr))?;
        }
        self.set(Register::Pmcntenclr, all)?;
        self.each_setting(
            #[inline(always)]
            |npu, register, value| {
                if let Register::Pmevtyper(counter) = register {
                    npu.set(Register::Pmevcntr(counter), start_value(Width::BITS_32) as u32)?;
                }
                npu.set(register, value)
            },
        )
    }

    /// The bits in which `pmcr` and the configuration registers differ from the set-up.
    #[inline]
    pub(crate) fn changes(&mut self, pmcr: u32) -> BusResult<u32, B> {
        let mut changes = pmcr & PMCR_SETTINGS ^ self.setup.pmcr;
        self.each_setting(
            #[inline(always)]
            |npu, register, value| npu.get(register).map(|found| changes |= found ^ value),
        )?;
        Ok(changes)
    }

    #[inline]
    pub(crate) fn clock_may_stop(&mut self) -> BusResult<bool, B> {
        Ok(CMD::CLOCK_MAY_STOP.is_set(self.read_at(control::CMD)?))
    }

    /// Counts are lower bounds if an idle NPU may give up its clock, or the stream may mask them.
    #[inline]
    pub(crate) fn steadiness(&mut self, pmcr: u32) -> BusResult<Health, B> {
        let may_stop = self.clock_may_stop()?;
        Ok(if may_stop | PMCR::OBEY_MASK.is_set(pmcr) {
            cold();
            Health::MayPause
        } else {
            Health::Counting
        })
    }
}

impl<B: RegisterAccess> PmuCounters for EthosU<B> {
    type Event = Event;
    type Value = u32;
    type BusError = B::Error;

    #[inline(always)]
    fn capabilities(&self) -> Capabilities {
        let product = self.identity.product();
        Capabilities {
            device: product.name(),
            event_counters: product.event_counters(),
            cycle_counter: true,
            overflow_flags: true,
            clock_hz: None,
        }
    }

    // Inlined, so that the compiler settles constant events by itself.
    #[inline(always)]
    fn configure(&mut self, cycles: Option<Event>, events: &[Event]) -> NpuResult<(), B> {
        let (identity, product) = (self.identity, self.identity.product());
        let mut validate = None;
        for event in events.iter().chain(&cycles) {
            if !(event.exists_on(product) && identity.implements(event.code)) {
                return Err(Refusal::Unsupported(*event).error(product));
            }
            validate = validate.or(event.validate);
        }
        ensure_fit(events.len(), product.event_counters())?;
        let [axi_channel, lut] = match validate {
            Some(validate) => validate(identity, cycles, events).map_err(|it| it.error(product))?,
            None => [0; 2],
        };
        self.setup.choose(cycles, events);
        (self.setup.axi_channel, self.setup.lut) = (axi_channel, lut);
        Ok(())
    }

    #[inline(always)]
    fn spec(&self, counter: Counter) -> CounterSpec {
        if counter == Counter::CYCLES {
            return CounterSpec { width: Width::BITS_48, peak: None, confirmed: true };
        }
        let code = PMEVTYPER::EVENT.read(self.setup.selector(counter));
        let (peak, is_vouched_for) = facts_of(self.identity, code);
        let confirmed = is_vouched_for || self.setup.assumed.contains(counter);
        let peak = self.setup.cycles_run_free().then_some(Rate::per_tick(peak));
        CounterSpec { width: Width::BITS_32, peak, confirmed }
    }

    #[inline]
    fn arm(&mut self) -> NpuResult<Health, B> {
        (self.role, self.running) = (Role::Owner, CounterSet::EMPTY);
        if self.holds_power {
            self.taken_from_cmd |= driver::read(&mut self.bus, control::CMD)? & POWER_BITS;
            // Written even if it reads zero: after a reset, CMD does not show the true state.
            driver::write(&mut self.bus, control::CMD, 0)?;
        }
        driver::call_shared(Self::program, &mut *self)?;
        Ok(self.steadiness(self.setup.pmcr)?)
    }

    #[inline]
    fn start(&mut self) -> NpuResult<(), B> {
        if self.role != Role::Owner {
            cold();
            return if self.role == Role::Listener { Ok(()) } else { Err(Error::NotStarted) };
        }
        self.running = self.running | self.setup.in_use;
        self.set(Register::Pmcntenset, self.setup.in_use.bits())?;
        self.bus.barrier();
        Ok(())
    }

    #[inline]
    fn stop(&mut self) -> NpuResult<(), B> {
        if self.role == Role::Owner {
            let still_enabled = self.enabled()? == self.running;
            // PMCR stays on, so that later writes are not dropped.
            self.set(Register::Pmcntenclr, self.setup.in_use.bits())?;
            self.running = if still_enabled { CounterSet::EMPTY } else { LOST };
        }
        Ok(())
    }

    #[inline(always)]
    fn snapshot_into<const N: usize>(&mut self, into: &mut Snapshot<u32, N>) -> NpuResult<(), B> {
        // Two straight paths cost less than one with a test in the middle.
        if N <= 4 || !self.is_u85() {
            self.read_counters::<N, false>(into)
        } else {
            self.read_counters::<N, true>(into)
        }
    }

    #[inline(always)]
    fn peek<const N: usize>(
        &mut self,
        _: CounterSet,
        cycles_high: u32,
    ) -> NpuResult<Option<Snapshot<u32, N>>, B> {
        let (now, doubts) = self.glance(cycles_high)?;
        Ok((doubts == 0).then_some(now))
    }

    fn clear_overflow(&mut self, counters: CounterSet) -> NpuResult<(), B> {
        if counters.contains(Counter::CYCLES) {
            self.cycle_floor = 0;
        }
        match self.role {
            Role::Listener => Ok(()),
            _ => Ok(self.set(Register::Pmovsclr, counters.bits())?),
        }
    }

    #[inline(always)]
    fn check(&mut self) -> NpuResult<Health, B> {
        let is_enabled = self.enabled()? == self.running;
        let pmcr = self.get(Register::Pmcr)?;
        if !is_enabled || self.changes(pmcr)? != 0 {
            cold();
            return Ok(Health::LOST);
        }
        let (cycles, health) = (self.cycles_or_more()?, self.steadiness(pmcr)?);
        if cycles > self.cycle_floor {
            return Ok(health);
        }
        cold();
        let has_wrapped =
            CounterSet::from_bits(self.get(Register::Pmovsset)?).contains(Counter::CYCLES);
        Ok(match health {
            _ if cycles < self.cycle_floor && !has_wrapped => Health::LOST,
            Health::Counting if cycles == self.cycle_floor => Health::Unavailable(Reason::Silent),
            health => health,
        })
    }

    #[inline]
    fn release(&mut self) -> NpuResult<(), B> {
        if self.role != Role::Owner {
            return Ok(());
        }
        let stopped = (self.set(Register::Pmcntenclr, self.setup.in_use.bits()))
            // A flag left raised would interrupt as soon as other software allowed it to.
            .and_then(|()| self.set(Register::Pmovsclr, self.setup.in_use.bits()))
            .and_then(|()| self.set(Register::Pmcr, 0));
        // Even if that failed, the NPU gets its leave to sleep back.
        if self.taken_from_cmd != 0 {
            cold();
            let allowed = driver::read(&mut self.bus, control::CMD)? & POWER_BITS;
            driver::write(&mut self.bus, control::CMD, allowed | self.taken_from_cmd)?;
            self.taken_from_cmd = 0;
        }
        stopped?;
        (self.role, self.running) = (Role::Released, LOST);
        Ok(())
    }

    fn self_test(&mut self) -> NpuResult<(), B> {
        let setup = core::mem::replace(&mut self.setup, Setup::new());
        // The second CYCLE finds the cycle counter taken, and so tries an event counter.
        let result = expect_count(self, [events::CYCLE; 2], 1.., Self::wait_for_a_step);
        self.setup = setup;
        result
    }
}

impl<B: RegisterAccess> Sampled for EthosU<B> {
    const CONTEXT_WORDS: usize = 2;
    const SNAPSHOT_SHOWS_RESET: bool = true;

    /// ID and CONFIG.
    #[inline]
    fn identification(&self) -> [u32; 2] {
        self.identity.registers().into()
    }

    #[inline]
    fn context(&mut self) -> NpuResult<[u32; 2], B> {
        Ok([self.qread()?, self.status()?.0])
    }

    #[inline]
    fn listen<const N: usize>(
        &mut self,
        events: &mut Selection<Event, N>,
    ) -> NpuResult<Option<Adopted>, B> {
        let pmcr = self.get(Register::Pmcr)?;
        Ok(if PMCR::ENABLE.is_set(pmcr) { Some(self.adopt(pmcr, events)?) } else { None })
    }

    #[inline]
    fn begin_usual(&mut self) -> NpuResult<Option<Snapshot<u32, USUAL_EVENTS>>, B> {
        Ok(self.begin_stream()?)
    }

    #[inline]
    fn finish_usual(
        &mut self,
        cycles_high: u32,
        accept: impl FnOnce(&Snapshot<u32, USUAL_EVENTS>) -> bool,
    ) -> NpuResult<bool, B> {
        Ok(self.finish_stream(cycles_high, accept)?)
    }

    /// A reset makes PMCR zero, and must not pass for waiting.
    #[inline]
    fn awaits_start(&mut self) -> bool {
        self.role == Role::Listener
            && self.get(Register::Pmccntr).is_ok_and(|low| low == self.cycle_floor as u32)
            && self.get(Register::Pmcr).is_ok_and(|pmcr| PMCR::ENABLE.is_set(pmcr))
    }

    #[inline]
    fn leave_if_reset(&mut self) {
        if self.role == Role::Owner
            && !self.get(Register::PmccntrHi).is_ok_and(|high| high >= CYCLES_HIGH_AT_START)
        {
            (self.role, self.running) = (Role::Listener, LOST);
        }
    }

    /// Arm's driver fails a job for the same reasons.
    #[inline]
    fn has_failed([_, status]: [u32; 2]) -> bool {
        Status(status).has_fault() || !Status(status).end_reached()
    }

    #[inline]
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
}
