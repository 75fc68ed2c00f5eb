//! More events than counters, on the models.

use ethosu_pmu::EthosU;
use ethosu_pmu::events::{AXI0_RD_DATA_BEAT_RECEIVED as BEATS, CYCLE};
use pmu_mock::EthosUModel;
use pmu_profile::{Multiplexer, measure_repeated};
use pmu_traits::{Clock, Count, FnClock};

fn cycle_clock(model: &EthosUModel) -> impl Clock {
    FnClock::from_closure(std::num::NonZeroU32::MAX, || model.cycles() as u64)
}

#[test]
fn events_that_fit_are_exact_unless_profiling_is_off() {
    let model = EthosUModel::u55();
    let mut npu = EthosU::probe(model.bus()).unwrap();
    let mut multiplexer = Multiplexer::new(&mut npu, [CYCLE, BEATS], cycle_clock(&model)).unwrap();
    multiplexer.start().unwrap();
    for _ in 0..9 {
        model.occur(BEATS, 1 << 30);
        multiplexer.rotate().unwrap();
        multiplexer.start().unwrap();
    }
    let rotated = multiplexer.stop().unwrap();
    drop(multiplexer);
    let mut runs = 0;
    let ((), repeated) = measure_repeated(&mut npu, [CYCLE, BEATS], || {
        runs += 1;
        model.occur(BEATS, 5);
    })
    .unwrap();

    assert_eq!(runs, 1);
    if pmu_profile::ENABLED {
        assert_eq!([rotated[BEATS], repeated[BEATS]], [9 << 30, 5].map(Count::Exact));
        assert!(rotated.all_exact() && repeated.all_exact());
    } else {
        let off = Count::Unavailable(pmu_traits::Reason::NotMeasured);
        assert_eq!((rotated[BEATS], repeated[BEATS], model.writes()), (off, off, 0));
    }
}

#[cfg(not(feature = "off"))]
mod groups {
    use std::cell::Cell;
    use std::num::NonZeroU32;

    use ethosu_pmu::Event;
    use ethosu_pmu::events::*;
    use pmu_mock::Action;
    use pmu_profile::RepeatError;
    use pmu_traits::Count::{Estimated, Exact, Unavailable};
    use pmu_traits::{Error, PmuEvent, Reason};

    use super::*;

    /// Two groups on a U55, with cycles in the middle and a duplicate at the end.
    const EVENTS: [Event; 8] = [
        BEATS,
        MAC_ACTIVE,
        AO_ACTIVE,
        CYCLE,
        WD_ACTIVE,
        AXI0_WR_DATA_BEAT_WRITTEN,
        AXI1_RD_DATA_BEAT_RECEIVED,
        BEATS,
    ];
    const FIRST: Event = BEATS;
    const SECOND: Event = AXI1_RD_DATA_BEAT_RECEIVED;

    fn work(model: &EthosUModel) {
        model.run(1_000_000, &[(FIRST, 300_000), (SECOND, 70_000)]);
    }

    /// The value to the nearest thousand, and the coverage to the nearest per cent.
    fn rounded(count: Count) -> (u64, u32) {
        let Estimated { value, coverage } = count else { panic!("{count} is no estimate") };
        ((value + 500) / 1000, (coverage.parts_per_million() + 5000) / 10_000)
    }

    fn multiplexer(
        model: &EthosUModel,
        clock: impl Clock,
    ) -> Multiplexer<EthosU<pmu_mock::Bus<'_, pmu_mock::EthosU>>, impl Clock, 8> {
        let mut multiplexer =
            Multiplexer::new(EthosU::probe(model.bus()).unwrap(), EVENTS, clock).unwrap();
        multiplexer.start().unwrap();
        multiplexer
    }

    #[test]
    fn coverage_includes_the_time_lost_in_switching() {
        let model = EthosUModel::u55();
        let mut multiplexer = multiplexer(&model, cycle_clock(&model));
        assert_eq!(multiplexer.groups(), 2);
        for _ in 0..4 {
            work(&model);
            // Well after the counters stop, and before they start again.
            model.before_access(30, Action::Advance(250_000));
            multiplexer.rotate().unwrap();
        }
        let counts = multiplexer.stop().unwrap();
        assert_eq!(rounded(counts[FIRST]), (1500, 40));
        assert_eq!(rounded(counts[SECOND]), (350, 40));
        assert_eq!(rounded(counts[CYCLE]), (5000, 80));
        assert_eq!(counts.to_array()[7], counts[FIRST]);
        assert!(model.running().is_empty());
        assert_eq!(multiplexer.stop(), Err(Error::NotStarted));
    }

    #[test]
    fn an_event_without_a_turn_is_unavailable() {
        let model = EthosUModel::u55();
        let mut multiplexer = multiplexer(&model, cycle_clock(&model));
        work(&model);
        let counts = multiplexer.stop().unwrap();
        assert_eq!(counts[FIRST], Exact(300_000));
        assert_eq!(counts[SECOND], Unavailable(Reason::NeverScheduled));
    }

    #[test]
    fn a_coarse_clock_makes_nothing_exact() {
        let (model, time) = (EthosUModel::u55(), Cell::new(0));
        let mut multiplexer =
            multiplexer(&model, FnClock::from_closure(NonZeroU32::MIN, || time.get()));
        work(&model);
        time.set(1);
        multiplexer.rotate().unwrap();
        work(&model);
        let counts = multiplexer.stop().unwrap();
        assert!(counts.iter().all(|(_, count)| count.exact().is_none()), "{counts}");
    }

    #[test]
    fn a_fault_spoils_only_the_events_of_its_turn() {
        for (action, reason) in
            [(Action::Reset, Reason::StateLost), (Action::FailOnce, Reason::ReadFailed)]
        {
            let model = EthosUModel::u55();
            let mut multiplexer = multiplexer(&model, cycle_clock(&model));
            work(&model);
            model.apply(action);
            assert_eq!(multiplexer.rotate().is_err(), action == Action::FailOnce);
            work(&model);
            let counts = multiplexer.stop().unwrap();
            assert_eq!([counts[FIRST], counts[CYCLE]], [Unavailable(reason); 2]);
            assert_eq!(rounded(counts[SECOND]), (140, 50));
        }
    }

    #[test]
    fn a_bad_event_in_the_last_group_is_refused_before_any_write() {
        let model = EthosUModel::u55();
        let mut npu = EthosU::probe(model.bus()).unwrap();
        let mut events = EVENTS;
        events[7] = Event::from_code(0x3FE);
        let refused = Multiplexer::new(&mut npu, events, cycle_clock(&model)).err().unwrap();
        assert!(refused.to_string().contains("0x3fe"), "{refused}");
        let repeated = measure_repeated::<_, (), 8>(&mut npu, events, || panic!("it ran"));
        assert_eq!(repeated, Err(RepeatError::Pmu(refused)));
        assert_eq!(model.writes(), 0);
    }

    #[test]
    fn repeating_counts_each_group_exactly() {
        let (model, mut runs) = (EthosUModel::u55(), 0);
        let (output, counts) =
            measure_repeated(EthosU::probe(model.bus()).unwrap(), EVENTS, || {
                runs += 1;
                work(&model);
                "done"
            })
            .unwrap();
        assert_eq!((output, runs), ("done", 2));
        assert_eq!(counts.to_array(), [300_000, 0, 0, 1_000_000, 0, 0, 70_000, 300_000].map(Exact));
    }

    #[test]
    fn runs_that_differ_are_caught() {
        let (model, runs) = (EthosUModel::u55(), Cell::new(0));
        let mut npu = EthosU::probe(model.bus()).unwrap();
        let slower_each_time = || {
            runs.update(|runs| runs + 1);
            model.advance(runs.get() * 2000);
        };
        let ((), counts) = measure_repeated(&mut npu, EVENTS, slower_each_time).unwrap();
        assert_eq!(rounded(counts[CYCLE]), (3, 100));
        let other_output = measure_repeated(&mut npu, EVENTS, || runs.replace(0));
        assert_eq!(other_output, Err(RepeatError::NotRepeatable { run: 2 }));
    }
}
