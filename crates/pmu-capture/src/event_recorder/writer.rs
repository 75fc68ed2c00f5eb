//! A ring on the target, laid out as Arm's recorder lays it out.
//!
//! The writer masks interrupts for a whole event, so it never meets a locked slot and never splits
//! an event. It still locks and toggles each slot, because a debugger reads while it writes.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU32, fence};

use pmu_traits::Clock;

use super::id;
use super::layout::{MAX_SLOTS, PROTOCOL, SIGNATURE, crc, status};
use super::record::{InfoWord, TOGGLE, lap_of, sample_records};
use crate::{Exclusive, exclusively};

type Slot = [AtomicU32; 4];

/// A timer of the firmware's own, which any reset restarts.
const TIME_SOURCE: u32 = 3;
const RECORDING: u32 = 1;
/// The filter's word for the detail level of components 0 to 31.
const DETAIL_FILTER: usize = 24;

/// The RAM of a ring: its status, its filter and `SLOTS` records. It starts as zeros.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Memory<const SLOTS: usize> {
    pub(super) status: [AtomicU32; status::TALLIED_WORDS],
    pub(super) filter: [AtomicU32; 32],
    pub(super) slots: [Slot; SLOTS],
}

impl<const SLOTS: usize> Memory<SLOTS> {
    /// All zeros, so it takes no flash.
    pub const fn new() -> Self {
        Self {
            status: [const { AtomicU32::new(0) }; status::TALLIED_WORDS],
            filter: [const { AtomicU32::new(0) }; 32],
            slots: [const { [const { AtomicU32::new(0) }; 4] }; SLOTS],
        }
    }

    /// Its words in order, for firmware that sends its own dump.
    pub fn words(&self) -> impl Iterator<Item = u32> {
        self.cells().map(|word| word.load(Relaxed))
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &AtomicU32> {
        self.status.iter().chain(&self.filter).chain(self.slots.as_flattened())
    }
}

impl<const SLOTS: usize> Default for Memory<SLOTS> {
    fn default() -> Self {
        Self::new()
    }
}

/// A ring of `SLOTS` records, for samples of 4 or 8 `COUNTERS`. Declare it with
/// [`event_recorder!`](crate::event_recorder!). With 32-bit pointers, it is Arm's info block.
#[derive(Debug)]
#[repr(C)]
pub struct Ring<const SLOTS: usize, const COUNTERS: usize> {
    protocol: u32,
    slot_count: u32,
    slots: &'static [Slot; SLOTS],
    filter: &'static [AtomicU32; 32],
    /// The status is the start of it.
    pub(super) memory: &'static Memory<SLOTS>,
    time_source: u32,
}

/// Declares the firmware's one Event Recorder [`Ring`], under the symbol that Arm's tools look for.
///
/// A sample takes 6 slots with the 4 counters of a U55 or U65, and 10 with the 8 of a U85.
/// Attributes, such as a `link_section` in uncached RAM, apply to the ring's [`Memory`].
///
/// ```
/// pmu_capture::event_recorder!(static EVENTS: 1024 slots, 4 counters);
/// ```
#[macro_export]
macro_rules! event_recorder {
    (
        $(#[$attribute:meta])*
        $visibility:vis static $name:ident: $slots:tt slots, $counters:tt counters
    ) => {
        #[unsafe(export_name = "EventRecorderInfo")]
        $visibility static $name: $crate::event_recorder::Ring<$slots, $counters> = {
            $(#[$attribute])*
            static EVENT_RECORDER_MEMORY: $crate::event_recorder::Memory<$slots> =
                $crate::event_recorder::Memory::new();
            $crate::event_recorder::Ring::new(&EVENT_RECORDER_MEMORY)
        };
    };
}

impl<const SLOTS: usize, const COUNTERS: usize> Ring<SLOTS, COUNTERS> {
    /// A ring in `memory`.
    pub const fn new(memory: &'static Memory<SLOTS>) -> Self {
        const {
            assert!(COUNTERS == 4 || COUNTERS == 8, "a sample has 4 or 8 counters");
            assert!(
                SLOTS.is_power_of_two()
                    && SLOTS >= sample_records(COUNTERS)
                    && SLOTS <= MAX_SLOTS as usize,
                "a ring has a power of two of slots, from one sample's worth to 2^20"
            );
        }
        let Memory { slots, filter, .. } = memory;
        let slot_count = SLOTS as u32;
        Self { protocol: PROTOCOL, slot_count, slots, filter, memory, time_source: TIME_SOURCE }
    }

    /// Initialises the recorder and starts it, with `clock` as the time of all its records.
    ///
    /// Records stay if the ring is open already, or if its memory has survived a reset.
    pub fn open<C: Clock>(&'static self, clock: C) -> Writer<C, SLOTS, COUNTERS> {
        // Only a host needs the info block, so it would otherwise be optimised away.
        let info_crc = crc(core::hint::black_box(self).info());
        let hz = clock.hz().get();
        let mut writer = Writer { memory: self.memory, clock };
        let starts = exclusively(|_| writer.initialise(info_crc.into(), hz));
        writer.event(id::INITIALISED, [starts, hz]);
        writer.event(id::STARTED, [0; 2]);
        writer
    }

    pub(super) fn info(&self) -> [u32; 6] {
        let [ring, filter, status] = [
            self.slots.as_ptr().addr(),
            self.filter.as_ptr().addr(),
            self.memory.status.as_ptr().addr(),
        ]
        .map(|address| address as u32);
        [self.protocol, self.slot_count, ring, filter, status, self.time_source]
    }
}

/// What a sample holds besides its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readings<const COUNTERS: usize> {
    /// Cycles since the start of the run.
    pub cycles: u64,
    /// QREAD and STATUS.
    pub context: [u32; 2],
    /// Each counter's event, as its position in Arm's C enum; zero for none.
    pub events: [u16; COUNTERS],
    /// Each counter's count since the start of the run.
    pub counts: [u32; COUNTERS],
}

/// Writes to a [`Ring`], from any task or interrupt of one core. Copies share the ring.
#[derive(Clone, Copy, Debug)]
pub struct Writer<C, const SLOTS: usize, const COUNTERS: usize> {
    memory: &'static Memory<SLOTS>,
    clock: C,
}

impl<C: Clock, const SLOTS: usize, const COUNTERS: usize> Writer<C, SLOTS, COUNTERS> {
    const SAMPLE_RECORDS: usize = sample_records(COUNTERS);

    /// Records a sample, unless a debugger has stopped the recorder or filtered samples out.
    #[inline(always)]
    pub fn sample(&mut self, _: Exclusive<'_>, readings: &Readings<COUNTERS>) {
        let Memory { status, filter, .. } = self.memory;
        let state = status[status::STATE].load(Relaxed);
        if state & filter[DETAIL_FILTER].load(Relaxed) & RECORDING == 0 {
            return;
        }
        store(&status[status::STATE], state & !0xFF00 | state.wrapping_add(0x100) & 0xFF00);
        let context = (state >> 8 & 7) << 16;
        let time = self.clock.now();
        let Readings { cycles, context: words, events, counts } = *readings;
        let records = Self::SAMPLE_RECORDS;
        self.append(time, records, move |position| {
            let counter = position.wrapping_sub(sample_records(0));
            let values = match (events.get(counter), counts.get(counter)) {
                (Some(&event), Some(&count)) => [event.into(), count],
                _ if position == 0 => [cycles as u32, (cycles >> 32) as u32],
                _ => words,
            };
            (context + InfoWord::of_sample(position, records), values)
        });
    }

    /// Records an event of two values, whatever the filter says. Arm's script takes any event of
    /// component 0 for a sample, so use another.
    pub fn event(&mut self, id: u16, values: [u32; 2]) {
        exclusively(|_| {
            let time = self.clock.now();
            self.append(time, 1, |_| (InfoWord::FIRST | InfoWord::LAST | u32::from(id), values));
            add(&self.memory.status[status::OTHER_RECORDS], 1);
        });
    }

    /// `record` gives each record's identifying bits and values.
    #[inline(always)]
    fn append(&self, time: u64, records: usize, record: impl Fn(usize) -> (u32, [u32; 2])) {
        let Memory { status, slots, .. } = self.memory;
        let index = add(&status[status::INDEX], records as u32);
        fence(Release);
        let first = index as usize & (SLOTS - 1);
        if let Some(slots) = slots.get(first..first + records) {
            fill(slots, Self::lap_bits(index), time as u32, record);
        } else {
            let mut wrapping = [(0, [0; 2]); MAX_RECORDS];
            each(&mut wrapping[..], |position, place| {
                if position < records {
                    *place = record(position);
                }
            });
            self.fill_singly(index, time as u32, wrapping.get(..records).unwrap_or_default());
        }
        // Arm's script reads when the latest time changes, so that comes after the records.
        fence(Release);
        add(&status[status::COMPLETED], records as u32);
        store(&status[status::TIME_WRAPS], (time >> 32) as u32);
        store(&status[status::LATEST_TIME], time as u32);
    }

    fn fill_singly(&self, mut index: u32, time: u32, records: &[(u32, [u32; 2])]) {
        for &record in records {
            if let Some(slot) = self.memory.slots.get(index as usize & (SLOTS - 1)) {
                fill(core::slice::from_ref(slot), Self::lap_bits(index), time, |_| record);
            }
            index = index.wrapping_add(1);
        }
    }

    /// Every slot is written once in each lap, so its toggle follows from the lap.
    fn lap_bits(index: u32) -> u32 {
        let lap = lap_of(index, const { SLOTS.ilog2() });
        !lap << 31 | InfoWord::VALID | lap << 20
    }

    /// Gives the number of starts since the memory was last cleared.
    fn initialise(&self, info_crc: u32, hz: u32) -> u32 {
        let Memory { status, filter, .. } = self.memory;
        let state = status[status::STATE].load(Relaxed);
        let is_warm = status[status::SIGNATURE].load(Relaxed) == SIGNATURE
            && state >> 16 == info_crc
            && status[status::SAMPLE_RECORDS].load(Relaxed) == Self::SAMPLE_RECORDS as u32;
        if is_warm {
            self.abandon_unfinished();
        } else {
            store(&status[status::SIGNATURE], 0);
            fence(Release);
            self.memory.cells().for_each(|word| store(word, 0));
        }
        filter.iter().for_each(|word| store(word, u32::MAX));
        let context = if is_warm { state & 0xFF00 } else { 0 };
        store(&status[status::STATE], info_crc << 16 | context | RECORDING);
        store(&status[status::CLOCK_HZ], hz);
        store(&status[status::TALLY_MARK], status::TALLY);
        store(&status[status::SAMPLE_RECORDS], Self::SAMPLE_RECORDS as u32);
        let starts = add(&status[status::INITIALISATIONS], 1).wrapping_add(1);
        fence(Release);
        store(&status[status::SIGNATURE], SIGNATURE);
        starts
    }

    /// Leaves the slots of an event that a reset cut short invalid, with this lap's toggle.
    fn abandon_unfinished(&self) {
        let Memory { status, slots, .. } = self.memory;
        let [claimed, completed, abandoned] =
            [&status[status::INDEX], &status[status::COMPLETED], &status[status::ABANDONED]]
                .map(|word| word.load(Relaxed));
        let unfinished = claimed.wrapping_sub(completed).wrapping_sub(abandoned);
        for back in 1..=unfinished.min(Self::SAMPLE_RECORDS as u32) {
            let index = claimed.wrapping_sub(back);
            for word in slots.get(index as usize & (SLOTS - 1)).into_iter().flatten().rev() {
                store(word, Self::lap_bits(index) & TOGGLE);
                fence(Release);
            }
        }
        add(&status[status::ABANDONED], unfinished);
    }
}

const MAX_RECORDS: usize = sample_records(8);

/// Locks all of `slots`, writes them, and unlocks them, so that an event needs only two barriers.
#[inline(always)]
fn fill(slots: &[Slot], lap_bits: u32, time: u32, record: impl Fn(usize) -> (u32, [u32; 2])) {
    let toggled = |word: u32| word & !TOGGLE | lap_bits & TOGGLE;
    let shared = lap_bits | time >> 31 << 28;
    each(slots, |_, [.., info]| store(info, lap_bits ^ (TOGGLE | InfoWord::LOCKED)));
    fence(Release);
    each(slots, |position, [timestamp, first, second, _]| {
        let (_, values) = record(position);
        store(timestamp, toggled(time));
        store(first, toggled(values[0]));
        store(second, toggled(values[1]));
    });
    fence(Release);
    each(slots, |position, [.., info]| {
        let (bits, [first, second]) = record(position);
        store(info, shared.wrapping_add(bits) | first >> 31 << 29 | second >> 31 << 30);
    });
}

/// Visits up to [`MAX_RECORDS`] items, unrolled at every level of optimisation.
#[inline(always)]
fn each<T>(items: impl IntoIterator<Item = T>, mut visit: impl FnMut(usize, T)) {
    let mut items = items.into_iter();
    macro_rules! at {
        ($($position:literal)*) => {
            $(if let Some(item) = items.next() {
                visit($position, item);
            })*
        };
    }
    at!(0 1 2 3 4 5 6 7 8 9);
}

#[inline(always)]
fn store(word: &AtomicU32, value: u32) {
    word.store(value, Relaxed);
    #[cfg(test)]
    super::tests::note_store(word, value);
}

/// Gives the old value. Interrupts are masked, so it needs no atomic instruction.
fn add(word: &AtomicU32, amount: u32) -> u32 {
    let old = word.load(Relaxed);
    store(word, old.wrapping_add(amount));
    old
}
