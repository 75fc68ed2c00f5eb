//! SysTick as a clock.
//!
//! SysTick gives the time only modulo its period, and its pending bit cannot tell one wrap from
//! many. The cycle counter gives the time modulo 2^32. Where the two agree, no period was missed.
//! COUNTFLAG proves no more than the pending bit, and reading it would take it from an RTOS.

use core::cell::{Cell, RefCell};
use core::num::NonZeroU32;

use critical_section::Mutex;
use pmu_traits::driver::{read, write};
use pmu_traits::{Clock, Error, RegisterAccess};
use tock_registers::register_bitfields;

use super::BusResult;
use super::block::{Block, DWT, at};
use super::cycles::IDLE_CYCLES_START;
use super::registers::{DEMCR, DWT_CTRL};

const SYST_CSR: usize = 0xE010;
const SYST_RVR: usize = 0xE014;
const SYST_CVR: usize = 0xE018;
const SCB_ICSR: usize = 0xED04;
const DWT_CYCCNT: usize = DWT + at::DWT_CYCCNT;
const DWT_UNLOCK: u32 = 0xC5AC_CE55;

register_bitfields![u32,
    CSR [
        ENABLE OFFSET(0) NUMBITS(1) [],
        TICKINT OFFSET(1) NUMBITS(1) [],
        CLKSOURCE OFFSET(2) NUMBITS(1) [],
    ],
    ICSR [
        PENDSTSET OFFSET(26) NUMBITS(1) [],
    ],
];

/// Each wrap of the cycle counter moves it 256 cycles against a period of this length.
const OWN_PERIOD: NonZeroU32 = NonZeroU32::new((1 << 24) - 1).unwrap();
/// The least that a wrap must move it by, to stand out from the time that a reading takes.
const LEAST_SHIFT: u32 = 64;

/// Whether the cycle counter ever pauses while SysTick runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pauses {
    /// It does not, so any disagreement between the two is a gap.
    Never,
    /// It may: on many chips in `WFI` and `WFE`, and in Secure state if counting is forbidden there.
    ///
    /// A pause looks the same as interrupts that stay masked for a multiple of 2^32 cycles and less
    /// than two periods more, so the clock then misses that multiple.
    Sometimes,
}

/// Cycles of the core's clock, from SysTick, checked against the DWT's cycle counter. A reference
/// to it is a [`Clock`], for a [`Timing`](crate::Timing) and for a ring.
///
/// Call [`start`](Self::start) once, and [`tick`](Self::tick) in each SysTick exception. It keeps
/// the right time while interrupts are masked, if it is read at least every 2^32 cycles.
///
/// # Gaps
///
/// When it cannot tell how much time has passed, it jumps ahead by [`GAP`](Self::GAP) ticks, so that
/// no count across the gap is proved exact by it. Timestamps jump too, and [`gaps`](Self::gaps)
/// counts that. The causes are 2^32 cycles with no reading, a write to the cycle counter or to
/// SysTick, and a pause that [`Pauses`] does not allow or that comes before a missed tick. Every
/// reading is a gap until it is started, and after SysTick's period has changed.
///
/// # Limits
///
/// - It misses a multiple of 2^32 cycles with no reading, if that is also a multiple of the period
///   to within the few cycles of a reading. The first is near 2^48 cycles for its own period, and
///   is 125 × 2^32 for a period of 32,000.
/// - Without a cycle counter that runs, it misses whole periods once interrupts are masked for more
///   than one. That is so on a Cortex-M0 or M23, and after a debugger clears `DEMCR.TRCENA`.
/// - It stops with SysTick: while a debugger halts the core, and in a sleep that stops the core's
///   clock. So does the core's PMU, but an NPU or a CCI may count on.
/// - A tickless RTOS rewrites SysTick, and needs another timer.
#[derive(Debug)]
pub struct SysTickClock<B> {
    hz: NonZeroU32,
    timer: Mutex<RefCell<Timer<B>>>,
    /// Apart from the timer, so that an NMI that finds it in use can still read them.
    ticks_and_gaps: Mutex<Cell<(u64, u32)>>,
}

/// Starts a [`SysTickClock`], defines the `SysTick` handler that it needs, and gives a
/// `Result` of it as an [`FnClock`](crate::FnClock). It takes the arguments of
/// [`SysTickClock::new`], which must be constants, with an [`Mmio`](crate::Mmio) as the bus.
///
/// Firmware that has a `SysTick` handler of its own uses the type.
#[macro_export]
macro_rules! systick_clock {
    ($bus:expr, $core_hz:expr, $pauses:expr $(,)?) => {{
        static SYSTICK_CLOCK: $crate::cortex_m::SysTickClock<$crate::Mmio> =
            $crate::cortex_m::SysTickClock::new($bus, $core_hz, $pauses);
        #[unsafe(export_name = "SysTick")]
        extern "C" fn tick() {
            SYSTICK_CLOCK.tick();
        }
        let now = || $crate::Clock::now(&mut &SYSTICK_CLOCK);
        SYSTICK_CLOCK.start().map(|()| $crate::FnClock::new($core_hz, now))
    }};
}

#[derive(Debug)]
struct Timer<B> {
    bus: B,
    pauses: Pauses,
    /// `None` until it is started.
    period: Option<NonZeroU32>,
    last: Reading,
    /// Whether the wrap for which `tick` will next be called has been counted.
    has_counted_wrap: bool,
}

#[derive(Clone, Copy, Debug)]
struct Reading {
    /// Ticks since SysTick last reached zero, which pends its exception.
    phase: u32,
    /// The cycle counter just before that was read, and how far it moved until just after.
    cycles: u32,
    spread: u32,
}

impl<B: RegisterAccess> SysTickClock<B> {
    /// The ticks that a gap adds: enough for a 32-bit counter to have wrapped many times.
    pub const GAP: u64 = 1 << 36;

    /// A clock on the bus that starts at [`BASE`](super::BASE), for a core that runs at `core_hz`.
    pub const fn new(bus: B, core_hz: NonZeroU32, pauses: Pauses) -> Self {
        let last = Reading { phase: 0, cycles: 0, spread: 0 };
        let timer = Timer { bus, pauses, period: None, last, has_counted_wrap: false };
        let ticks_and_gaps = Mutex::new(Cell::new((0, 0)));
        Self { hz: core_hz, timer: Mutex::new(RefCell::new(timer)), ticks_and_gaps }
    }

    /// Starts the cycle counter and SysTick, with a period of 2^24 − 1 cycles, and leaves both
    /// running. Either is only read if it runs already, so call this after an RTOS has started its
    /// tick, and before the first measurement.
    ///
    /// It refuses a tick that does not interrupt, that counts the external reference clock, or whose
    /// period nearly divides 2^32.
    pub fn start(&self) -> BusResult<(), B> {
        critical_section::with(|section| {
            let timer = self.timer.borrow(section).try_borrow_mut();
            timer.map_err(|_| Error::Unavailable(pmu_traits::Reason::ReadFailed))?.start()
        })
    }

    /// Call it once in each SysTick exception: from the handler, or from an RTOS's tick hook.
    pub fn tick(&self) {
        self.advance(true);
    }

    /// How many gaps there have been.
    pub fn gaps(&self) -> u32 {
        critical_section::with(|section| self.ticks_and_gaps.borrow(section).get().1)
    }

    #[inline]
    fn advance(&self, is_tick: bool) -> u64 {
        critical_section::with(|section| {
            let totals = self.ticks_and_gaps.borrow(section);
            if let Ok(mut timer) = self.timer.borrow(section).try_borrow_mut() {
                let (elapsed, is_proved) = timer.elapsed(is_tick).unwrap_or((0, false));
                let (ticks, gaps) = totals.get();
                totals.set(match is_proved {
                    true => (ticks.saturating_add(elapsed), gaps),
                    false => (ticks.saturating_add(elapsed + Self::GAP), gaps.saturating_add(1)),
                });
            }
            totals.get().0
        })
    }
}

impl<B: RegisterAccess> Clock for &SysTickClock<B> {
    fn now(&mut self) -> u64 {
        self.advance(false)
    }

    fn hz(&self) -> NonZeroU32 {
        self.hz
    }
}

impl<B: RegisterAccess> Timer<B> {
    fn start(&mut self) -> BusResult<(), B> {
        let refuse = |setting, value, remedy| Error::InvalidSetting { setting, value, remedy };
        let ticking = CSR::ENABLE::SET + CSR::TICKINT::SET + CSR::CLKSOURCE::SET;
        if !CSR::ENABLE.is_set(read(&mut self.bus, SYST_CSR)?) {
            write(&mut self.bus, SYST_RVR, OWN_PERIOD.get() - 1)?;
            write(&mut self.bus, SYST_CVR, 0)?;
            write(&mut self.bus, SYST_CSR, ticking.value)?;
        }
        let control = read(&mut self.bus, SYST_CSR)?;
        if !ticking.matches_all(control) {
            return Err(refuse("SYST_CSR", control, "make SysTick interrupt, on the core's clock"));
        }
        let reload = read(&mut self.bus, SYST_RVR)?;
        let period = NonZeroU32::MIN.saturating_add(reload);
        // 2^32 modulo the period.
        let shift = period.get().wrapping_neg() % period;
        if shift.min(period.get() - shift) < LEAST_SHIFT {
            let remedy = "this period hides a wrap of the cycle counter; change it by a few cycles";
            return Err(refuse("SYST_RVR", reload, remedy));
        }
        self.start_cycle_counter()?;
        self.has_counted_wrap = self.is_pending()?;
        (self.last, self.period) = (self.read(period)?, Some(period));
        Ok(())
    }

    fn start_cycle_counter(&mut self) -> BusResult<(), B> {
        let mut dwt = Block::new(&mut self.bus, DWT);
        dwt.change_demcr(DEMCR::TRCENA::SET)?;
        let control = dwt.get(at::DWT_CTRL)?;
        if DWT_CTRL::CYCCNTENA.is_set(control) {
            return Ok(());
        }
        dwt.set(at::DWT_LAR, DWT_UNLOCK)?;
        // A PMU can run it too.
        if dwt.get(at::DWT_CYCCNT)? == dwt.get(at::DWT_CYCCNT)? {
            dwt.set(at::DWT_CYCCNT, IDLE_CYCLES_START)?;
        }
        dwt.set(at::DWT_CTRL, DWT_CTRL::CYCCNTENA::SET.modify(control))?;
        self.bus.barrier();
        Ok(())
    }

    fn is_pending(&mut self) -> BusResult<bool, B> {
        Ok(ICSR::PENDSTSET.is_set(read(&mut self.bus, SCB_ICSR)?))
    }

    #[inline]
    fn read(&mut self, period: NonZeroU32) -> BusResult<Reading, B> {
        let cycles = read(&mut self.bus, DWT_CYCCNT)?;
        let left = read(&mut self.bus, SYST_CVR)?;
        let spread = read(&mut self.bus, DWT_CYCCNT)?.wrapping_sub(cycles);
        let phase = if left == 0 { 0 } else { period.get().saturating_sub(left) };
        Ok(Reading { phase, cycles, spread })
    }

    /// The least that can have passed since the last reading, and whether that is all of it.
    #[inline]
    fn elapsed(&mut self, is_tick: bool) -> Option<(u64, bool)> {
        let period = self.period?;
        if read(&mut self.bus, SYST_RVR).ok()? != period.get() - 1 {
            return None;
        }
        // Before the phase is read, so that the wrap is not later than that.
        let has_wrapped = is_tick || self.is_pending().ok()?;
        let now = self.read(period).ok()?;
        let last = core::mem::replace(&mut self.last, now);
        let (cycles, slack) = (now.cycles.wrapping_sub(last.cycles), now.spread.max(last.spread));
        let is_stopped = cycles | now.spread == 0;
        // Most readings are in the period of the one before.
        if let Some(ticks) = now.phase.checked_sub(last.phase).filter(|_| !has_wrapped)
            && (ticks.abs_diff(cycles) <= slack || is_stopped)
        {
            return Some((ticks.into(), true));
        }
        self.elapsed_with_wraps(last.phase, [cycles, slack], has_wrapped, is_tick)
    }

    /// The same from `last_phase`, when the cycle counter has moved by `cycles`, within `slack`.
    #[cold]
    #[inline(never)]
    fn elapsed_with_wraps(
        &mut self,
        last_phase: u32,
        [cycles, slack]: [u32; 2],
        has_wrapped: bool,
        is_tick: bool,
    ) -> Option<(u64, bool)> {
        let (period, now) = (self.period?, self.last);
        let mut wraps = u32::from(now.phase < last_phase || has_wrapped && !self.has_counted_wrap);
        let ticks = |wraps| {
            u64::from(wraps) * u64::from(period.get()) + u64::from(now.phase)
                - u64::from(last_phase)
        };
        let unexplained = u64::from(cycles.saturating_sub(slack)).saturating_sub(ticks(wraps));
        if unexplained != 0 {
            wraps = wraps.saturating_add((unexplained as u32 - 1) / period + 1);
        }
        // A late tick may find the next one pending, whose wrap the phase has then accounted for.
        self.has_counted_wrap =
            if is_tick { self.is_pending().ok()? } else { self.has_counted_wrap || wraps != 0 };

        let agrees = ticks(wraps).abs_diff(cycles.into()) <= slack.into();
        let is_stopped = cycles == 0 && now.spread == 0;
        let may_have_paused = self.pauses == Pauses::Sometimes && wraps <= 1;
        Some((ticks(wraps), agrees || is_stopped || may_have_paused))
    }
}
