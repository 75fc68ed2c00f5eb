//! The SysTick clock, on a model of SysTick beside the model of the DWT and the PMU.

use std::cell::Cell;

use armv8_pmu::cortex_m::events::CPU_CYCLES;
use armv8_pmu::cortex_m::{Dwt, Pauses, Pmu, SysTickClock};
use armv8_pmu::{Clock, Count, Error, PmuCounters, RegisterAccess, Timing};
use pmu_mock::{BusError, CortexMConfig, CortexMModel};

const WRAP: u64 = 1 << 32;
/// A millisecond at 32 MHz.
const RTOS_PERIOD: u64 = 32_000;

type Ours<'a> = SysTickClock<&'a Core>;

/// Each access takes a cycle.
struct Core {
    model: CortexMModel,
    asleep: Cell<u64>,
    control: Cell<u32>,
    period: Cell<u64>,
    /// When SysTick was cleared, and when its exception was last taken.
    cleared: Cell<u64>,
    taken: Cell<u64>,
}

impl Core {
    fn new(config: CortexMConfig) -> Self {
        let (model, zero) = (CortexMModel::new(config), || Cell::new(0));
        let (control, period) = (Cell::new(0), Cell::new(1));
        Self { model, asleep: zero(), control, period, cleared: zero(), taken: zero() }
    }

    /// With SysTick running, as an RTOS leaves it.
    fn with_tick(config: CortexMConfig, period: u64) -> Self {
        Self { control: 7.into(), period: period.into(), ..Self::new(config) }
    }

    fn clock(&self, pauses: Pauses) -> Ours<'_> {
        let clock = SysTickClock::new(self, CortexMModel::CORE_HZ, pauses);
        clock.start().unwrap();
        clock
    }

    fn time(&self) -> u64 {
        self.model.cycles() as u64 + self.asleep.get()
    }

    fn phase(&self) -> u64 {
        (self.time() - self.cleared.get()) % self.period.get()
    }

    fn until_wrap(&self) -> u64 {
        self.period.get() - self.phase()
    }

    fn is_pending(&self) -> bool {
        self.time() - self.phase() > self.taken.get().max(self.cleared.get())
    }

    fn unmask(&self, clock: &Ours<'_>) {
        if self.is_pending() {
            self.taken.set(self.time());
            clock.tick();
        }
    }

    /// Runs for about `cycles`, and takes each tick.
    fn run(&self, clock: &Ours<'_>, cycles: u64) {
        let end = self.time() + cycles;
        while self.time() < end {
            self.unmask(clock);
            self.model.advance(self.until_wrap().min(end.saturating_sub(self.time())));
        }
        self.unmask(clock);
    }

    fn wait_for_interrupt(&self) {
        self.asleep.update(|asleep| asleep + self.until_wrap());
    }

    /// How far `clock` falls behind during `work`. A reading ends a cycle after SysTick is read.
    fn lag(&self, mut clock: &Ours<'_>, work: impl FnOnce()) -> i64 {
        let before = clock.now().wrapping_sub(self.time());
        work();
        before.wrapping_sub(clock.now().wrapping_sub(self.time())) as i64
    }
}

impl RegisterAccess for &Core {
    type Error = BusError;

    fn read(&mut self, offset: usize) -> Result<u32, BusError> {
        self.model.advance(1);
        // Keeps the model from adding a cycle to the second of two reads of the cycle counter.
        self.model.bus().read(0xED00)?;
        Ok(match offset {
            0xE010 => self.control.get(),
            0xE014 => self.period.get() as u32 - 1,
            0xE018 => (self.until_wrap() % self.period.get()) as u32,
            0xED04 => u32::from(self.is_pending()) << 26,
            _ => self.model.bus().read(offset)?,
        })
    }

    fn write(&mut self, offset: usize, value: u32) -> Result<(), BusError> {
        self.model.advance(1);
        match offset {
            0xE010 => self.control.set(value),
            0xE014 => self.period.set(u64::from(value) + 1),
            0xE018 => self.cleared.set(self.time()),
            _ => self.model.bus().write(offset, value)?,
        }
        Ok(())
    }
}

/// With its own period and with an RTOS's.
fn cores() -> [Core; 2] {
    [Core::new(CortexMConfig::M7), Core::with_tick(CortexMConfig::M55, RTOS_PERIOD)]
}

#[test]
fn it_keeps_time_while_interrupts_are_masked_for_less_than_a_wrap() {
    for (core, pauses) in
        cores().iter().flat_map(|it| [(it, Pauses::Never), (it, Pauses::Sometimes)])
    {
        let (clock, period) = (core.clock(pauses), core.period.get());
        for masked in [0, 1, period / 2, period, period + 1, 5 * period / 2, WRAP - 100] {
            // The wrap falls at each access of a reading.
            for early in 0..12 {
                core.run(&clock, period + core.until_wrap() - early);
                assert_eq!(core.lag(&clock, || core.model.advance(masked)), 0);
                core.unmask(&clock);
                let then_unmasked = || {
                    core.model.advance(masked);
                    core.run(&clock, 3 * period);
                };
                assert_eq!(core.lag(&clock, then_unmasked), 0, "{masked} cycles, {early} early");
            }
        }
        assert_eq!(clock.gaps(), 0);
    }
}

#[test]
fn a_hidden_wrap_of_the_cycle_counter_is_a_gap() {
    for core in cores() {
        let clock = core.clock(Pauses::Never);
        for (wraps, more) in (1..125).flat_map(|n| [0, 1000, 40_000, WRAP / 2].map(|it| (n, it))) {
            let gaps = clock.gaps();
            core.model.advance(wraps * WRAP + more);
            core.run(&clock, 50_000);
            assert_eq!(clock.gaps(), gaps + 1, "{wraps} wraps and {more} cycles");
        }
    }
}

#[test]
fn a_count_across_a_gap_is_not_exact() {
    fn cycles(
        mut pmu: impl PmuCounters<Event = armv8_pmu::cortex_m::Event>,
        work: impl FnOnce(),
    ) -> Count {
        pmu.count([CPU_CYCLES]).unwrap().measure(work).unwrap().1[CPU_CYCLES]
    }
    let core = Core::with_tick(CortexMConfig::M55, RTOS_PERIOD);
    let clock = core.clock(Pauses::Never);
    let timing = Timing { clock: &clock, max_core_hz: CortexMModel::CORE_HZ };
    for masked in [1000, 100 * RTOS_PERIOD, WRAP + 1000, 3 * WRAP + 1000] {
        let work = || {
            core.model.advance(masked);
            core.unmask(&clock);
        };
        let on_dwt = cycles(Dwt::probe(&core, timing).unwrap(), work);
        for count in [on_dwt, cycles(Pmu::probe(&core, timing).unwrap(), work)] {
            match count {
                Count::Exact(count) => assert!((masked..masked + 100).contains(&count), "{count}"),
                Count::AtLeast(count) => assert!(masked > WRAP && count < masked + 100),
                _ => panic!("{count}"),
            }
        }
    }
}

#[test]
fn sleep_is_a_gap_unless_it_is_allowed() {
    for (pauses, gaps) in [(Pauses::Sometimes, 0), (Pauses::Never, 10)] {
        let core = Core::with_tick(CortexMConfig::M33, RTOS_PERIOD);
        let clock = core.clock(pauses);
        let idle = || {
            for busy in 0..10 {
                core.run(&clock, busy * 5000);
                core.wait_for_interrupt();
                core.unmask(&clock);
            }
        };
        assert_eq!(core.lag(&clock, idle), -gaps * Ours::GAP as i64);
    }
}

#[test]
fn where_sleep_is_allowed_a_hidden_wrap_shows_after_two_periods() {
    let core = Core::with_tick(CortexMConfig::M33, RTOS_PERIOD);
    let clock = core.clock(Pauses::Sometimes);
    for gaps in 1..100 {
        core.model.advance(WRAP + 2 * RTOS_PERIOD + u64::from(gaps) * 1001);
        core.unmask(&clock);
        assert_eq!(clock.gaps(), gaps);
    }
}

#[test]
fn a_reading_between_the_exception_and_its_tick_counts_the_wrap_once() {
    let core = Core::with_tick(CortexMConfig::M33, RTOS_PERIOD);
    let clock = core.clock(Pauses::Sometimes);
    for busy in [0, 50, 20_000] {
        let preempted = || {
            core.model.advance(busy);
            core.wait_for_interrupt();
            core.taken.set(core.time());
            core.model.advance(100);
            (&clock).now();
            clock.tick();
        };
        assert_eq!(core.lag(&clock, preempted), 0);
    }
}

#[test]
fn without_a_cycle_counter_it_bridges_one_period() {
    let config = CortexMConfig { cycle_counter: false, ..CortexMConfig::M33 };
    let core = Core::with_tick(config, RTOS_PERIOD);
    let clock = core.clock(Pauses::Never);
    assert_eq!(core.lag(&clock, || core.run(&clock, 10 * RTOS_PERIOD)), 0);
    assert_eq!(core.lag(&clock, || core.model.advance(RTOS_PERIOD + 1000)), 0);
}

#[test]
fn it_never_stands_still_when_it_does_not_know_the_period() {
    let core = Core::with_tick(CortexMConfig::M55, RTOS_PERIOD);
    let mut clock = &SysTickClock::new(&core, CortexMModel::CORE_HZ, Pauses::Sometimes);
    assert_eq!([clock.now(), clock.now()], [Ours::GAP, 2 * Ours::GAP]);
    clock.start().unwrap();
    core.period.set(400_000);
    clock.now();
    clock.start().unwrap();
    assert_eq!((core.lag(clock, || core.run(clock, 1_000_000)), clock.gaps()), (0, 3));
}

#[test]
fn a_tick_that_proves_nothing_is_refused_and_left_alone() {
    for (control, period, refused) in
        [(0b101, 32_000, "SYST_CSR"), (0b011, 32_000, "SYST_CSR"), (0b111, 32_768, "SYST_RVR")]
    {
        let core = Core { control: control.into(), ..Core::with_tick(CortexMConfig::M55, period) };
        let refusal = SysTickClock::new(&core, CortexMModel::CORE_HZ, Pauses::Never).start();
        assert!(
            matches!(refusal, Err(Error::InvalidSetting { setting, .. }) if setting == refused)
        );
        assert_eq!(
            (core.control.get(), core.period.get(), core.model.writes()),
            (control, period, 0)
        );
    }
}
