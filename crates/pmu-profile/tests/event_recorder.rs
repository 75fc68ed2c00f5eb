//! The Event Recorder sampler on the NPU models, read back through the ring reader.

use std::num::NonZeroU32;

use ethosu_pmu::events::*;
use ethosu_pmu::{Counter, Error, EthosU, Event, FnClock, Ports};
use pmu_capture::TargetMemory;
use pmu_capture::event_recorder::{Decoder, Format, Item, Memory, Ring, RingReader, id, scan};
use pmu_mock::{Action, Bus, EthosUModel};
use pmu_profile::{ENABLED, EventRecorderSampler};

const SLOTS: usize = 256;
const EVENTS: [Event; 4] =
    [CYCLE, NPU_ACTIVE, AXI0_RD_DATA_BEAT_RECEIVED, AXI1_RD_DATA_BEAT_RECEIVED];

type Sampler<'a, const COUNTERS: usize> =
    EventRecorderSampler<EthosU<Bus<'a, pmu_mock::EthosU>>, FnClock, SLOTS, COUNTERS>;

#[derive(Debug, PartialEq)]
enum Entry {
    /// Cycles, and each counter's event and count.
    Sample(u64, Vec<[u32; 2]>),
    Notice(u16),
}

/// A copy of a ring's memory at address 0.
struct Dump(Vec<u32>);

impl TargetMemory for Dump {
    type Error = ();

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), ()> {
        words.copy_from_slice(&self.0[address as usize / 4..][..words.len()]);
        Ok(())
    }
}

fn recorded(memory: &Memory<SLOTS>) -> Vec<Entry> {
    let mut dump = Dump(memory.words().collect());
    let image: Vec<_> = dump.0.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (mut decoder, mut entries) = (Decoder::new(Format::Records), Vec::new());
    let mut keep = |item: Item<'_>| match item {
        Item::Sample(sample) => {
            entries.push(Entry::Sample(sample.cycles, sample.counters().into()))
        }
        Item::Event(event) if event.id < id::INITIALISED => entries.push(Entry::Notice(event.id)),
        Item::Event(_) => {}
    };
    let decode = |records: &[u8]| {
        decoder.push(records, &mut keep);
        Ok(())
    };
    RingReader::new(scan(&image, 0).unwrap()).finish(&mut dump, decode).unwrap();
    decoder.finish(keep);
    entries
}

fn set_up<'a, const COUNTERS: usize>(
    model: &'a EthosUModel,
    events: &[Event],
) -> Result<
    (Sampler<'a, COUNTERS>, &'static Memory<SLOTS>),
    Error<impl std::fmt::Debug + use<COUNTERS>>,
> {
    let memory: &Memory<SLOTS> = Box::leak(Box::default());
    let clock: FnClock = FnClock::new(NonZeroU32::MIN, || 0);
    let writer = Box::leak(Box::new(Ring::new(memory))).open(clock);
    let npu = EthosU::probe(model.bus()).unwrap();
    let product = npu.identity().product();
    Sampler::new(npu, events, |event| event.ordinal(product), writer)
        .map(|sampler| (sampler, memory))
}

/// A sample of [`EVENTS`] on a busy NPU.
fn counted(cycles: u32, first_port: u32, second_port: u32) -> Entry {
    Entry::Sample(
        cycles.into(),
        vec![[1, cycles], [5, cycles], [40, first_port], [62, second_port]],
    )
}

/// With the `off` feature, nothing is recorded at all.
fn assert_recorded<const N: usize>(memory: &Memory<SLOTS>, expected: [Entry; N]) {
    assert_eq!(recorded(memory), expected[..if ENABLED { N } else { 0 }]);
}

#[test]
fn each_counter_has_its_own_event_and_counts_from_the_start_of_its_inference() {
    let model = EthosUModel::u55();
    let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
    sampler.begin_inference().unwrap();
    model.infer(1000, &[(EVENTS[2], 30), (EVENTS[3], 40)]);
    sampler.sample().unwrap();
    model.infer(500, &[(EVENTS[2], 3)]);
    sampler.end_inference().unwrap();
    sampler.begin_inference().unwrap();
    model.infer(70, &[(EVENTS[3], 7)]);
    drop(sampler);
    let zero = || counted(0, 0, 0);
    let expected =
        [zero(), counted(1000, 30, 40), counted(1500, 33, 40), zero(), counted(70, 0, 7)];
    assert_recorded(memory, expected);
}

#[test]
fn start_and_stop_are_idempotent_and_a_stopped_sampler_leaves_the_npu_alone() {
    let model = EthosUModel::u55();
    let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
    sampler.start().unwrap();
    model.infer(100, &[(EVENTS[2], 1)]);
    sampler.start().unwrap();
    assert_eq!(sampler.is_running(), ENABLED);
    sampler.stop().unwrap();
    let accesses = model.accesses();
    sampler.stop().and(sampler.sample()).unwrap();
    assert_eq!(model.accesses(), accesses);
    assert_recorded(memory, [counted(0, 0, 0), counted(100, 1, 0)]);
}

#[test]
fn samples_with_the_same_qread_and_status_are_all_kept() {
    let model = EthosUModel::u55();
    let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
    sampler.start().unwrap();
    model.start_inference(0x1000, 4, 1_000_000);
    for _ in 0..3 {
        model.advance(10);
        sampler.sample().unwrap();
    }
    assert_recorded(memory, [0, 10, 20, 30].map(|cycles| counted(cycles, 0, 0)));
}

#[test]
fn unused_counters_have_no_event_and_no_count() {
    let model = EthosUModel::u85();
    model.garbage_at_reset(7);
    let (mut sampler, memory) = set_up::<8>(&model, &[NPU_ACTIVE; 5]).unwrap();
    sampler.start().unwrap();
    model.infer(90, &[(MAC_ACTIVE, 9)]);
    sampler.stop().unwrap();
    let sample = |n: u32| Entry::Sample(n.into(), [vec![[4, n]; 5], vec![[0, 0]; 3]].concat());
    assert_recorded(memory, [sample(0), sample(90)]);
}

#[test]
fn a_wrap_or_lost_state_ends_the_run_in_place_of_a_wrong_count() {
    let wrap = (Action::occur(EVENTS[2], 1 << 32), id::WRAPPED);
    let losses =
        [Action::Reset, Action::ResetAndEnable, Action::ResetAndRestore, Action::PowerLoss];
    let losses = losses.into_iter().chain([Action::DisableCounters, Action::DisableGlobally]);
    for (fault, notice) in losses.map(|fault| (fault, id::STATE_LOST)).chain([wrap]) {
        let model = EthosUModel::u55();
        let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
        sampler.start().unwrap();
        model.apply(fault);
        model.infer(100, &[(EVENTS[2], 1)]);
        sampler.sample().and(sampler.sample()).unwrap();
        model.infer(50, &[(EVENTS[2], 2)]);
        sampler.sample().unwrap();
        model.apply(fault);
        sampler.stop().unwrap();
        let (zero, notice) = (|| counted(0, 0, 0), || Entry::Notice(notice));
        assert_recorded(memory, [zero(), notice(), zero(), counted(50, 2, 0), notice()]);
    }
}

#[test]
fn a_silent_pmu_gives_a_notice_and_no_zeros() {
    let model = EthosUModel::u55();
    model.apply(Action::Silence);
    let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
    sampler.start().unwrap();
    model.infer(100, &[(EVENTS[2], 1)]);
    sampler.sample().unwrap();
    assert_recorded(memory, [counted(0, 0, 0), Entry::Notice(id::STATE_LOST)]);
}

#[test]
fn a_clock_that_may_stop_is_announced() {
    let model = EthosUModel::u55();
    let (mut sampler, memory) = set_up::<4>(&model, &EVENTS).unwrap();
    sampler.start().unwrap();
    model.infer(100, &[(EVENTS[2], 1)]);
    model.apply(Action::Gate);
    sampler.stop().unwrap();
    assert_recorded(memory, [counted(0, 0, 0), Entry::Notice(id::MAY_PAUSE), counted(100, 1, 0)]);
}

#[test]
fn the_cycle_count_is_not_torn_by_a_carry_at_any_access() {
    for access in 0..11 {
        let model = EthosUModel::u55();
        let (mut sampler, memory) = set_up::<4>(&model, &[]).unwrap();
        sampler.start().unwrap();
        let before = 0xFFFF_FFF0 - u64::from(model.counter(Counter::CYCLES) as u32);
        model.advance(before);
        model.before_access(access, Action::Advance(0x20));
        sampler.sample().unwrap();
        let last = recorded(memory).pop();
        let in_range =
            matches!(last, Some(Entry::Sample(n, _)) if (before..=before + 0x21).contains(&n));
        assert_eq!(in_range, ENABLED, "{last:?}");
    }
}

#[test]
fn events_that_the_format_cannot_stand_for_are_refused() {
    let model = EthosUModel::u85();
    let narrowed = SRAM_RD_DATA_BEAT_RECEIVED.excluding(Ports::P0);
    for event in [narrowed, WD_TRANS_WB0] {
        assert!(matches!(set_up::<8>(&model, &[event]), Err(Error::UnsupportedEvent { .. })));
    }
    assert!(set_up::<8>(&model, &[WD_TRANS_WB0.assume_supported()]).is_ok());
    assert!(set_up::<4>(&model, &[NPU_ACTIVE; 5]).is_err());
}
