//! Every interval against the models' truth, under wraps, resets and bus errors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each step is some work and then a sample, with an action before one of the sample's accesses.
fn check_against_truth<P: Sampled, D: pmu_mock::Device>(
    model: &pmu_mock::Model<D>,
    pmu: P,
    event: P::Event,
    clock: impl Clock + Copy,
    steps: &[(u64, Option<(u64, Action)>)],
) -> Result<(), TestCaseError> {
    let recorder = ring::<8192, _>(clock, Options::default());
    let mut sampler = Sampler::new(pmu, [event], recorder).unwrap();
    // For each sample, the truth before and after the call that took it.
    let mut truths = Vec::new();
    let mut bracket = |call: &mut dyn FnMut()| {
        let before = model.truth(event).unwrap();
        call();
        truths.resize(recorder.samples() as usize, (before, model.truth(event).unwrap()));
    };
    bracket(&mut || sampler.start().unwrap());
    for &(events, action) in steps {
        model.occur(event, events);
        if let Some((access, action)) = action {
            // Enabling takes software, which cannot run while a sample has interrupts masked.
            model.before_access(if action == Action::ResetAndEnable { 0 } else { access }, action);
        }
        bracket(&mut || sampler.sample());
        model.cancel();
    }
    bracket(&mut || drop(sampler.stop()));

    let capture = Capture::of(&recorder);
    prop_assert_eq!(capture.samples.len(), truths.len());
    let untroubled = steps.iter().all(|&(events, action)| action.is_none() && events < 1 << 26);
    for (sample, pair) in capture.samples.iter().skip(1).zip(truths.windows(2)) {
        let possible = pair[1].0.saturating_sub(pair[0].1)..=pair[1].1 - pair[0].0;
        match sample.counts.as_ref().map(|counts| counts[1]) {
            Some(Exact(count)) => {
                prop_assert!(possible.contains(&count.into()), "{count} {possible:?}")
            }
            Some(AtLeast(count)) => {
                prop_assert!(!untroubled && u128::from(count) <= *possible.end())
            }
            _ => prop_assert!(!untroubled),
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_interval_is_wrong_whatever_happens(
        steps in prop::collection::vec((
            prop_oneof![1..100u64, 1u64 << 25..1 << 26, (1u64 << 32) - 50..(1 << 32) + 50, 1u64 << 30..1 << 34],
            prop::option::weighted(0.15, (0..14u64, prop::sample::select(&[
                Action::Burst(90),
                Action::Reset,
                Action::ResetAndEnable,
                Action::PowerLoss,
                Action::FailOnce,
            ][..]))),
        ), 1..14),
    ) {
        let npu = EthosUModel::u55();
        check_against_truth(&npu, EthosU::probe(npu.bus()).unwrap(), READS, TestClock::new(), &steps)?;

        let cci = Cci400Model::r1();
        let timing = cci_pmu::Timing { clock: cci.clock(), max_interconnect_hz: cci.interconnect_hz() };
        let driver = cci_pmu::Cci::new(cci.bus(), cci_pmu::Model::Cci400R1, timing).unwrap();
        let requests = cci_pmu::events::SI_RRQ_HS_ANY.on(cci_pmu::Slave::S1);
        check_against_truth(&cci, driver, requests, cci.clock(), &steps)?;

        let cpu = PmuV3Model::v3();
        let mut driver = armv8_pmu::PmuV3::probe(cpu.bus()).unwrap();
        driver.set_chaining(false);
        driver.set_start_value(u32::MAX - 150);
        check_against_truth(&cpu, driver, armv8_pmu::events::INST_RETIRED, TestClock::new(), &steps)?;
    }
}
