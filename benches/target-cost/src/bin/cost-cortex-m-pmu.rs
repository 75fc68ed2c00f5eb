//! Costs of the Armv8.1-M PMU and the DWT, on registers made of RAM. Each line of output is a key
//! and a figure.
#![no_std]
#![no_main]

use core::cell::{Cell, RefCell};
use core::convert::Infallible;
use core::num::NonZeroU32;

use armv8_pmu::cortex_m::events::{CPU_CYCLES, INST_RETIRED};
use armv8_pmu::cortex_m::{Dwt, Event, Pmu};
use armv8_pmu::{Counters, Mmio, Placement, PmuCounters, RegisterAccess, Snapshot, Timing};
use pmu_mock::CortexMModel;
use target_cost::cortex_m::{report, report_above, start_timing};
use target_cost::{RamClock, RamDevice, snapshot};

static BUS: RamDevice<0x3C00> = RamDevice::new();

const TIMING: Timing<RamClock> =
    Timing { clock: RamClock, max_core_hz: NonZeroU32::new(400_000_000).unwrap() };

#[cortex_m_rt::entry]
fn main() -> ! {
    start_timing();
    BUS.set(0x3E00, 0x00A0_5F08);
    BUS.set(0x3FBC, 0x4770_0A06);
    let pairs = pmu_snapshot::<5>("armv8m_snapshot_instructions");
    assert_eq!(pairs.events[..4], [0x2_0001, 0x4_0003, 0x6_0005, 0x8_0007]);
    let singles = pmu_snapshot::<9>("armv8m_unchained_snapshot_instructions");
    assert_eq!(singles.events[..8], [1, 2, 3, 4, 5, 6, 7, 8]);
    dwt_snapshot();
    whole_calls::<OnPmu, 5>("armv8m_measure_instructions", "armv8m_poll_instructions");
    whole_calls::<OnDwt, 1>("dwt_measure_instructions", "dwt_poll_instructions");
    semihosting::process::exit(0)
}

fn bus() -> Mmio {
    // SAFETY: the block reaches past DEMCR, and is only accessed through cells.
    unsafe { Mmio::new(BUS.base()) }
}

fn cycles_and_events<P: PmuCounters<Event = Event>, const N: usize>(pmu: P) -> Counters<P, N> {
    let mut events = [INST_RETIRED.assume_supported(); N];
    events[0] = CPU_CYCLES;
    Counters::placed(pmu, &events, Placement::Separate).unwrap()
}

fn pmu_snapshot<const N: usize>(key: &str) -> Snapshot<u32, N> {
    let mut counters = cycles_and_events::<_, N>(Pmu::probe(bus(), TIMING).unwrap());
    counters.begin().unwrap();
    // The upper halves are not part of the count.
    (0..8).for_each(|counter| BUS.set(0x3000 + 4 * counter, 0xDEAD_0001 + counter as u32));
    BUS.set(0x307C, 100);
    // The low halves' flags, which are raised for most of a real run.
    BUS.set(0x3C80, 0x55);
    let mut taken = Snapshot::default();
    report(key, || snapshot(&mut counters, &mut taken));
    assert!(taken.cycles == 100 && !taken.state_lost());
    taken
}

fn dwt_snapshot() {
    let mut counters = Counters::new(Dwt::probe(bus(), TIMING).unwrap(), [CPU_CYCLES]).unwrap();
    counters.begin().unwrap();
    BUS.set(0x1004, 100);
    let mut taken = Snapshot::default();
    report("dwt_snapshot_instructions", || snapshot(&mut counters, &mut taken));
    assert!(taken.cycles == 100 && !taken.state_lost());
}

/// A driver, on any bus.
trait Driver {
    fn probe(bus: impl RegisterAccess) -> impl PmuCounters<Event = Event>;
}

struct OnPmu;
struct OnDwt;

impl Driver for OnPmu {
    fn probe(bus: impl RegisterAccess) -> impl PmuCounters<Event = Event> {
        Pmu::probe(bus, TIMING).unwrap()
    }
}

impl Driver for OnDwt {
    fn probe(bus: impl RegisterAccess) -> impl PmuCounters<Event = Event> {
        Dwt::probe(bus, TIMING).unwrap()
    }
}

/// RAM neither counts nor clears a bit when it is written, so these calls would fail their checks
/// on it. Each runs once on the model, and is then timed on a replay of what it read there.
fn whole_calls<D: Driver, const N: usize>(measure_key: &str, poll_key: &str) {
    let (model, tape) = (CortexMModel::m55(), RefCell::new(Tape { words: [0; 512], length: 0 }));
    let position = || tape.borrow().length;
    let mut counters = cycles_and_events::<_, N>(D::probe(Recording(&model, &tape)));
    let at_measure = position();
    measure(&mut counters);
    let at_begin = position();
    counters.begin().unwrap();
    let at_poll = position();
    counters.poll().unwrap();
    let at_end = position();
    drop(counters);

    let words = tape.borrow().words;
    let at = |position| words[position..].as_ptr();
    let next = Cell::new(at(0));
    let mut counters = cycles_and_events::<_, N>(D::probe(Replay { next: &next, writes: bus() }));
    let start = at(at_measure);
    report_above(
        measure_key,
        || next.set(start),
        || {
            next.set(start);
            measure(&mut counters);
        },
    );
    next.set(start);
    measure(&mut counters);
    assert_eq!(next.get(), at(at_begin));

    counters.begin().unwrap();
    let start = at(at_poll);
    report_above(
        poll_key,
        || next.set(start),
        || {
            next.set(start);
            counters.poll().unwrap();
        },
    );
    next.set(start);
    assert!(counters.read().unwrap().all_exact() && next.get() == at(at_end));
}

#[inline(never)]
fn measure<P: PmuCounters, const N: usize>(counters: &mut Counters<P, N>) {
    assert!(counters.measure(|| ()).is_ok_and(|((), counts)| counts.all_exact()));
}

struct Tape {
    words: [u32; 512],
    length: usize,
}

struct Recording<'a>(&'a CortexMModel, &'a RefCell<Tape>);

impl RegisterAccess for Recording<'_> {
    type Error = Infallible;

    fn read(&mut self, offset: usize) -> Result<u32, Infallible> {
        let (word, tape) = (self.0.bus().read(offset).unwrap(), &mut *self.1.borrow_mut());
        tape.words[tape.length] = word;
        tape.length += 1;
        Ok(word)
    }

    fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
        self.0.bus().write(offset, value).unwrap();
        Ok(())
    }
}

/// A read costs a few more instructions than on [`Mmio`], so the figures are upper bounds.
struct Replay<'a> {
    next: &'a Cell<*const u32>,
    writes: Mmio,
}

impl RegisterAccess for Replay<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn read(&mut self, _offset: usize) -> Result<u32, Infallible> {
        let word = self.next.replace(self.next.get().wrapping_add(1));
        // SAFETY: given the same words, a driver makes the same reads, and the tape holds them all.
        Ok(unsafe { word.read_volatile() })
    }

    #[inline(always)]
    fn write(&mut self, offset: usize, value: u32) -> Result<(), Infallible> {
        self.writes.write(offset, value)
    }

    #[inline(always)]
    fn barrier(&mut self) {
        self.writes.barrier();
    }
}
