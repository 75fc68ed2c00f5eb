//! The sampler on the models, through the ring and the decoder.

#[path = "support/captures.rs"]
mod captures;
#[path = "sampler/outside.rs"]
mod outside;
#[path = "sampler/truth.rs"]
mod truth;

use std::cell::Cell;
use std::num::NonZeroU32;

use captures::{Capture, TestClock, ring};
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as READS, CYCLE, MAC_ACTIVE, NPU_ACTIVE};
use ethosu_pmu::{EthosU, events as npu_events};
use pmu_mock::{Action, Cci400Model, Commands, EthosUModel, PmuV3Model};
use pmu_profile::capture::TrackError;
use pmu_profile::capture::decode::{Decoder, Item};
use pmu_profile::{Drain, Options, Sampler, SamplerError, Tap};
use pmu_traits::Count::{AtLeast, Exact, Unavailable};
use pmu_traits::{
    Clock, CommandStream, Count, Counters, Error, Outcome, Reason, RegisterAccess, Sampled, Shared,
};

const LOST: Count = Unavailable(Reason::StateLost);
const MILLISECOND: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();

/// The nanoseconds after which a sample checks the whole set-up.
const CHECK_PERIOD: u64 = 250_000_000;

type NpuSampler<'a> = Sampler<EthosU<pmu_mock::Bus<'a, pmu_mock::EthosU>>, TestClock, 2>;

fn npu_sampler(model: &EthosUModel) -> (NpuSampler<'_>, pmu_profile::Recorder<TestClock>) {
    let recorder = ring::<4096, _>(TestClock::new(), Options::default());
    let npu = EthosU::probe(model.bus()).unwrap();
    (Sampler::new(npu, [NPU_ACTIVE, READS], recorder).unwrap(), recorder)
}

#[test]
fn intervals_add_up_to_the_truth_across_wraps() {
    let model = EthosUModel::u55();
    let (mut sampler, recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    for _ in 0..20 {
        model.infer(1_000_000_000, &[(READS, 700_000_001)]);
        sampler.sample();
    }
    model.infer(5, &[(READS, 3)]);
    sampler.stop().unwrap();

    let capture = Capture::of(&recorder);
    let totals = [20_000_000_005, 20_000_000_005, 14_000_000_023].map(Exact);
    assert_eq!(capture.runs[0].totals, totals);
    assert_eq!(capture.column(2).into_iter().sum::<Count>(), totals[2]);
    assert_eq!((capture.statistics.samples, capture.statistics.lost_samples), (22, 0));
    assert_eq!(capture.runs[0].source.device, "ethos-u55");
    let codes: Vec<_> = capture.runs[0].source.columns.iter().map(|it| it.event.code).collect();
    assert_eq!(codes[1..], [0x23, 0x82]);
    assert!(model.running().is_empty() && model.commands() == Commands::NONE);
}

#[test]
fn a_late_sample_is_a_lower_bound_and_the_next_is_exact() {
    let model = EthosUModel::u55();
    let (mut sampler, recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    for reads in [(1 << 32) + 5, 9] {
        model.occur(READS, reads);
        sampler.sample();
    }
    sampler.stop().unwrap();
    let capture = Capture::of(&recorder);
    assert_eq!(capture.column(2), [AtLeast(5), Exact(9), Exact(0)]);
    assert_eq!(capture.runs[0].totals[2], AtLeast(14));
}

#[test]
fn start_and_stop_are_idempotent_and_a_stopped_sampler_leaves_the_device_alone() {
    let model = EthosUModel::u55();
    let (mut sampler, recorder) = npu_sampler(&model);
    let accesses = model.accesses();
    sampler.sample();
    sampler.stop().unwrap();
    assert_eq!((model.accesses(), recorder.samples()), (accesses, 0));

    sampler.start().unwrap();
    model.occur(READS, 4);
    sampler.start().unwrap();
    sampler.stop().unwrap();
    let accesses = model.accesses();
    sampler.stop().unwrap();
    sampler.sample();
    assert_eq!((model.accesses(), recorder.samples()), (accesses, 2));
    assert_eq!(Capture::of(&recorder).runs[0].totals[2], Exact(4));
}

#[test]
fn events_change_between_runs_and_not_during_one() {
    let model = EthosUModel::u55();
    let (mut sampler, recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    assert_eq!(sampler.set_events(&[MAC_ACTIVE]), Err(SamplerError::Running));
    sampler.stop().unwrap();
    let refused = sampler.set_events(&[npu_events::SRAM_ENABLED_CYCLES]);
    assert!(matches!(refused, Err(SamplerError::Pmu(Error::UnsupportedEvent { .. }))));
    sampler.set_events(&[CYCLE, MAC_ACTIVE]).unwrap();
    sampler.start().unwrap();
    model.infer(50, &[(MAC_ACTIVE, 30)]);
    drop(sampler);

    let runs = Capture::of(&recorder).runs;
    let codes: Vec<_> = runs[1].source.columns.iter().map(|it| it.event.code).collect();
    assert_eq!((codes, &runs[1].totals[..]), (vec![0x11, 0x30], &[Exact(50), Exact(30)][..]));
}

#[test]
fn a_reset_in_mid_run_is_reported_and_sampling_goes_on() {
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    recorder.clock().pass(CHECK_PERIOD);
    // Only the first of these is checked before the reset.
    for reads in [10, 3] {
        model.occur(READS, reads);
        sampler.sample();
    }
    model.apply(Action::Reset);
    model.advance(10);
    sampler.sample();
    sampler.sample();
    model.occur(READS, 7);
    sampler.stop().unwrap();

    let capture = Capture::of(&recorder);
    assert_eq!(capture.column(2), [Exact(10), LOST, LOST, Exact(7)]);
    assert_eq!([capture.runs[0].totals[2], capture.runs[1].totals[2]], [AtLeast(10), Exact(7)]);
}

#[test]
fn a_bus_error_is_in_the_capture_and_is_returned_by_stop() {
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    recorder.clock().pass(CHECK_PERIOD);
    model.before_access(4, Action::FailOnce);
    sampler.sample();
    assert!(matches!(sampler.stop(), Err(Error::Bus { .. })));
    assert_eq!(Capture::of(&recorder).column(2), [Unavailable(Reason::StateLost)]);
    assert!(model.running().is_empty());
}

#[test]
fn a_plain_sample_that_meets_a_bus_error_is_taken_again_with_a_check() {
    let model = EthosUModel::u55();
    let (mut sampler, recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    model.occur(READS, 6);
    model.before_access(4, Action::FailOnce);
    sampler.sample();
    assert_eq!((model.cancel(), Capture::of(&recorder).column(2)), (None, vec![Exact(6)]));
    assert_eq!(sampler.stop(), Ok(()));
}

#[test]
fn a_bus_error_at_any_access_of_start_is_returned_and_leaves_the_npu_free() {
    let model = EthosUModel::u55();
    let (mut sampler, _) = npu_sampler(&model);
    let (before, power) = (model.accesses(), model.peek(0x008));
    sampler.start().unwrap();
    let in_start = model.accesses() - before;
    sampler.stop().unwrap();
    for access in 0..in_start {
        model.before_access(access, Action::FailOnce);
        assert!(matches!(sampler.start(), Err(Error::Bus { .. })), "access {access}");
        assert!(!sampler.is_running() && model.running().is_empty());
        assert_eq!((model.peek(0x008), sampler.stop()), (power, Ok(())));
    }
}

#[test]
fn a_run_may_start_anywhere_in_the_ring_while_time_stands_still() {
    /// The model's own cycle counter moves when it is read twice.
    struct Simulator<'a>(pmu_mock::Bus<'a, pmu_mock::EthosU>, &'a Cell<u32>);
    impl RegisterAccess for Simulator<'_> {
        type Error = pmu_mock::BusError;

        fn read(&mut self, offset: usize) -> Result<u32, Self::Error> {
            if offset == 0x1A0 { Ok(self.1.get()) } else { self.0.read(offset) }
        }

        fn write(&mut self, offset: usize, value: u32) -> Result<(), Self::Error> {
            self.0.write(offset, value)
        }
    }

    let (model, cycles) = (EthosUModel::u55(), Cell::new(0));
    let recorder = ring::<256, _>(TestClock::new(), Options::default());
    let npu = EthosU::probe(Simulator(model.bus(), &cycles)).unwrap();
    let mut sampler = Sampler::new(npu, [READS], recorder).unwrap();
    for samples in 0..100 {
        cycles.set(0);
        sampler.start().unwrap();
        cycles.set(10);
        model.infer(10, &[(READS, 5)]);
        (0..samples % 3).for_each(|_| sampler.sample());
        sampler.stop().unwrap();
        assert_eq!(Capture::of(&recorder).runs.last().unwrap().totals[1], Exact(5));
    }
}

#[test]
fn a_full_ring_still_gets_the_check_at_the_end_of_a_run() {
    let model = EthosUModel::u55();
    let options = Options { keep: pmu_profile::Keep::Oldest, ..Options::default() };
    let recorder = ring::<256, _>(TestClock::new(), options);
    let mut sampler = Sampler::new(EthosU::probe(model.bus()).unwrap(), [READS], recorder).unwrap();
    sampler.start().unwrap();
    for _ in 0..50 {
        model.infer(10, &[(READS, 5)]);
        sampler.sample();
    }
    model.poke(0x380, 0x30);
    sampler.stop().unwrap();
    let capture = Capture::of(&recorder);
    // An earlier check vouched for the first 18 intervals, and this one spoils the rest.
    let counts = capture.column(1);
    let (checked, spoilt) = counts.split_at(18);
    assert_eq!((checked, spoilt.last()), (&[Exact(5); 18][..], Some(&LOST)));
    assert!(spoilt.iter().all(|&count| count == LOST));
    assert_eq!(
        (capture.runs[0].outcome, capture.runs[0].totals[1]),
        (Outcome::CutShort, AtLeast(90))
    );
}

#[test]
fn the_rest_of_a_broken_inference_is_not_an_inference() {
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    sampler.begin_inference(MILLISECOND).unwrap();
    recorder.clock().pass(CHECK_PERIOD);
    model.before_access(4, Action::FailOnce);
    (0..2).for_each(|_| sampler.sample());
    assert!(sampler.end_inference().is_err());
    let runs = Capture::of(&recorder).runs;
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.inference)), [true, false]);
}

#[test]
fn inferences_follow_the_c_drivers_order_and_name_their_stream() {
    let model = EthosUModel::u55();
    let recorder = ring::<4096, _>(TestClock::new(), Options::default());
    let npu = EthosU::probe_beside_driver(model.bus()).unwrap();
    let mut sampler = Sampler::new(npu, [NPU_ACTIVE], recorder).unwrap();
    for address in [0x1000, 0x2000] {
        // The driver resets the NPU and holds its power, calls the hook, and only then queues work.
        model.apply(Action::Reset);
        model.advance(10);
        model.poke(0x008, 0);
        sampler.begin_inference(MILLISECOND).unwrap();
        model.start_inference(address, 400, 1000);
        model.advance(500);
        sampler.sample();
        model.advance(500);
        sampler.end_inference().unwrap();
        model.apply(Action::PowerLoss);
        let accesses = model.accesses();
        sampler.sample();
        assert_eq!(model.accesses(), accesses);
    }

    let capture = Capture::of(&recorder);
    for (run, address) in capture.runs.iter().zip([0x1000, 0x2000]) {
        assert_eq!(
            (run.inference, run.stream),
            (true, Some(CommandStream { address, bytes: 400 }))
        );
        assert_eq!(run.totals[1], Exact(1000));
    }
    let [qread, status] = capture.samples[1].context[..] else { panic!("no context") };
    assert_eq!((capture.runs.len(), qread, status & 1), (2, 200, 1));
}

#[test]
fn first_delays_cover_the_period_evenly() {
    let model = EthosUModel::u55();
    let (mut sampler, _) = npu_sampler(&model);
    let mut tenths = [0; 10];
    for _ in 0..1000 {
        let delay = sampler.begin_inference(MILLISECOND).unwrap();
        assert!((1..=MILLISECOND.get()).contains(&delay));
        tenths[(delay as usize - 1) / 100_000] += 1;
    }
    assert!(tenths.iter().all(|hits| (90..=110).contains(hits)), "{tenths:?}");
}

#[test]
fn paced_sampling_keeps_absolute_deadlines() {
    struct LateDelay(TestClock);
    impl embedded_hal::delay::DelayNs for LateDelay {
        fn delay_ns(&mut self, nanoseconds: u32) {
            self.0.pass(u64::from(nanoseconds) + 300_000);
        }
    }

    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    let mut left = 0..5;
    sampler
        .sample_every(MILLISECOND, &mut LateDelay(*recorder.clock()), || left.next().is_some())
        .unwrap();
    let times: Vec<_> = Capture::of(&recorder).samples.iter().map(|it| it.time / 100_000).collect();
    assert_eq!((times, sampler.is_running()), (vec![0, 13, 23, 33, 43, 53, 53], false));
}

#[test]
fn time_is_whole_across_its_high_word() {
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    let steps = [u64::from(u32::MAX), 1, 7 << 32, 5];
    for step in steps {
        recorder.clock().pass(step);
        sampler.sample();
    }
    let times: Vec<_> = Capture::of(&recorder).samples.iter().map(|it| it.time).collect();
    assert_eq!(times, [0, (1 << 32) - 1, 1 << 32, 8 << 32, (8 << 32) + 5]);
}

#[test]
fn three_pmus_share_one_ring_and_one_clock() {
    use armv8_pmu::events::INST_RETIRED;
    use cci_pmu::events::SI_RRQ_HS_ANY;

    let (npu, cci, cpu) = (EthosUModel::u55(), Cci400Model::r1(), PmuV3Model::v3());
    let (mut on_npu, mut recorder) = npu_sampler(&npu);
    let requests = SI_RRQ_HS_ANY.on(cci_pmu::Slave::S3);
    let timing = cci_pmu::Timing { clock: cci.clock(), max_interconnect_hz: cci.interconnect_hz() };
    let driver = cci_pmu::Cci::new(cci.bus(), cci_pmu::Model::Cci400R1, timing).unwrap();
    let mut on_cci = Sampler::new(driver, [requests], recorder).unwrap();
    let mut driver = armv8_pmu::PmuV3::probe(cpu.bus()).unwrap();
    driver.set_chaining(false);
    let mut on_cpu = Sampler::new(driver, [INST_RETIRED], recorder).unwrap();
    on_npu.start().unwrap();
    on_cci.start().unwrap();
    on_cpu.start().unwrap();
    for _ in 0..100 {
        recorder.clock().pass(100_000_000);
        npu.infer(50_000_000, &[(READS, 45_000_000)]);
        cci.run(50_000_000, &[(requests, 49_000_000)]);
        cpu.run(50_000_000, &[(INST_RETIRED, 90_000_000)]);
        on_npu.sample();
        on_cci.sample();
        on_cpu.sample();
    }
    drop((on_npu, on_cci, on_cpu));

    let capture = Capture::of(&recorder);
    let totals: Vec<_> =
        capture.runs.iter().map(|run| (&*run.source.device, *run.totals.last().unwrap())).collect();
    let expected =
        [("ethos-u55", 4_500_000_000), ("cci-400-r1", 4_900_000_000), ("pmuv3", 9_000_000_000)];
    assert_eq!(totals, expected.map(|(device, total)| (device, Exact(total))));
    for (device, _) in expected {
        let own = capture.samples.iter().filter(|sample| sample.device == device);
        let times = Vec::from_iter(own.map(|sample| sample.time / 100_000_000));
        assert_eq!(times, Vec::from_iter((0..=100).chain([100])));
    }
}

#[test]
fn a_gated_interconnect_gives_a_reason_and_not_zeros() {
    let cci = Cci400Model::r1();
    cci.apply(Action::Gate);
    let timing = cci_pmu::Timing { clock: cci.clock(), max_interconnect_hz: cci.interconnect_hz() };
    let driver = cci_pmu::Cci::new(cci.bus(), cci_pmu::Model::Cci400R1, timing).unwrap();
    let recorder = ring::<1024, _>(cci.clock(), Options::default());
    let requests = cci_pmu::events::SI_RRQ_HS_ANY.on(cci_pmu::Slave::S0);
    let mut sampler = Sampler::new(driver, [requests], recorder).unwrap();
    sampler.start().unwrap();
    cci.occur(requests, 50);
    sampler.stop().unwrap();
    let capture = Capture::of(&recorder);
    assert_eq!(capture.column(1), [Unavailable(Reason::Prohibited)]);
    assert_eq!(capture.runs[0].totals[1], Unavailable(Reason::Prohibited));
}

#[test]
fn a_tap_samples_a_shared_pmu_without_disturbing_its_spans() {
    let model = EthosUModel::u55();
    let shared = Shared::new();
    let npu = EthosU::probe(model.bus()).unwrap();
    shared.start(Counters::new(npu, [CYCLE, NPU_ACTIVE, READS]).unwrap()).unwrap();
    let recorder = ring::<4096, _>(TestClock::new(), Options::default());
    let refused = Sampler::new(Tap::new(&shared).unwrap(), [MAC_ACTIVE], recorder).err();
    assert!(matches!(refused, Some(SamplerError::Pmu(Error::UnsupportedEvent { .. }))));

    let span = shared.begin().unwrap();
    model.occur(READS, 11);
    let mut sampler = Sampler::new(Tap::new(&shared).unwrap(), [READS, CYCLE], recorder).unwrap();
    sampler.start().unwrap();
    for _ in 0..10 {
        model.infer(1_000_000_000, &[(READS, 900_000_000)]);
        sampler.sample();
    }
    sampler.stop().unwrap();
    assert_eq!(
        Capture::of(&recorder).runs[0].totals,
        [Exact(10_000_000_000), Exact(9_000_000_000)]
    );
    assert_eq!(span.end().unwrap()[READS], Exact(9_000_000_011));
}

#[test]
fn a_ring_that_is_too_small_or_too_busy_is_refused() {
    let model = EthosUModel::u85();
    let npu = || EthosU::probe(model.bus()).unwrap();
    let recorder = ring::<128, _>(TestClock::new(), Options::default());
    let refused = Sampler::new(npu(), [NPU_ACTIVE; 8], recorder).err();
    assert_eq!(refused, Some(TrackError::RingTooSmall { needed: 134, words: 128 }.into()));

    let sampler = || Sampler::new(npu(), [NPU_ACTIVE], recorder);
    let mut sixteen: Vec<_> = (0..16).map(|_| sampler().unwrap()).collect();
    assert_eq!(sampler().err(), Some(TrackError::TooManySources.into()));
    sixteen.remove(3);
    assert!(sampler().is_ok());
}

#[test]
fn a_tap_never_writes_to_a_device_that_was_reset() {
    /// Counts the writes to a model.
    struct Watched<'a>(pmu_mock::Bus<'a, pmu_mock::EthosU>, &'a Cell<u32>);
    impl RegisterAccess for Watched<'_> {
        type Error = pmu_mock::BusError;

        fn read(&mut self, offset: usize) -> Result<u32, Self::Error> {
            self.0.read(offset)
        }

        fn write(&mut self, offset: usize, value: u32) -> Result<(), Self::Error> {
            self.1.update(|writes| writes + 1);
            self.0.write(offset, value)
        }
    }

    for reset in [Action::Reset, Action::PowerLoss, Action::ResetAndEnable] {
        let (model, writes) = (EthosUModel::u55(), Cell::new(0));
        let shared = Shared::new();
        let npu = EthosU::probe(Watched(model.bus(), &writes)).unwrap();
        shared.start(Counters::new(npu, [READS]).unwrap()).unwrap();
        let recorder = ring::<4096, _>(TestClock::new(), Options::default());
        let mut sampler = Sampler::new(Tap::new(&shared).unwrap(), [READS], recorder).unwrap();
        sampler.start().unwrap();
        model.occur(READS, 10);
        sampler.sample();

        model.apply(reset);
        writes.set(0);
        for _ in 0..5 {
            model.advance(10);
            sampler.sample();
        }
        assert_eq!((writes.get(), recorder.samples()), (0, 3), "{reset:?}");

        // A span restarts the PMU, and the tap then starts another run.
        shared.measure(|| ()).unwrap();
        sampler.sample();
        model.occur(READS, 7);
        sampler.stop().unwrap();
        let runs = Capture::of(&recorder).runs;
        let runs = Vec::from_iter(runs.iter().map(|run| (run.outcome, run.totals[1])));
        assert_eq!(runs, [(Outcome::CutShort, AtLeast(10)), (Outcome::Whole, Exact(7))]);
    }
}

#[test]
fn a_run_without_a_stop_is_cut_short_and_its_last_samples_are_not_exact() {
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    sampler.start().unwrap();
    // The second sample is late enough to be a checkpoint.
    for (nanoseconds, reads) in [(1000, 1), (CHECK_PERIOD, 2), (1000, 4)] {
        recorder.clock().pass(nanoseconds);
        model.infer(100, &[(READS, reads)]);
        sampler.sample();
    }
    let capture = Capture::of(&recorder);
    assert!(matches!(
        capture.column(2)[..],
        [Exact(1), Exact(2), Count::Estimated { value: 4, .. }]
    ));
    assert_eq!(
        (capture.runs[0].outcome, capture.runs[0].totals[2]),
        (Outcome::CutShort, AtLeast(3))
    );
    assert_eq!(capture.statistics.unchecked, 1);

    sampler.stop().unwrap();
    let capture = Capture::of(&recorder);
    assert_eq!(capture.column(2), [1, 2, 4, 0].map(Exact));
    assert_eq!((capture.runs[0].outcome, capture.runs[0].totals[2]), (Outcome::Whole, Exact(7)));
}

#[test]
fn a_live_reader_gets_each_sample_within_a_second_and_only_after_its_check() {
    const PERIOD: u64 = 10_000_000;
    const CHANGED_AT: u64 = 510 * PERIOD;
    let model = EthosUModel::u55();
    let (mut sampler, mut recorder) = npu_sampler(&model);
    let (mut drain, mut decoder) = (Drain::new(&recorder), Decoder::new());
    let (mut newest, mut newest_exact) = (0, 0);
    sampler.start().unwrap();
    while recorder.now() < 7 * u64::from(TestClock::HZ) {
        if recorder.now() == CHANGED_AT {
            // Other software chooses another event, which only a check of the set-up shows.
            model.poke(0x384, 0x30);
        }
        recorder.clock().pass(PERIOD);
        model.infer(100, &[(READS, 5), (MAC_ACTIVE, 9)]);
        sampler.sample();

        let mut bytes = Vec::new();
        drain.write_to(&mut bytes).unwrap();
        let mut take = |item: Item<'_>| {
            let Item::Sample(sample) = item else { return };
            newest = sample.time;
            match sample.interval.map(|interval| interval.counts[2]) {
                Some(Exact(5)) => newest_exact = sample.time,
                None | Some(Unavailable(Reason::StateLost)) => {}
                Some(other) => panic!("{other} at {}", sample.time),
            }
        };
        decoder.push(&bytes, &mut take).unwrap();
        assert!(recorder.now() - newest <= u64::from(TestClock::HZ) / 4);
    }
    assert!(newest_exact > CHANGED_AT, "a new run follows the failed check");
    assert_eq!(decoder.statistics().lost_samples, 0);
}
