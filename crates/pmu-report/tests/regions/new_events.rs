//! Regions whose events change while they are recorded.

use ethosu_pmu::EthosU;
use ethosu_pmu::events::{CYCLE, MAC_ACTIVE, NPU_ACTIVE};
use pmu_mock::{EthosUModel, ModelClock};
use pmu_profile::{Inferences, Keep, Regions};
use pmu_report::export::{Exporter, Summary};
use pmu_traits::Count::Exact;
use pmu_traits::{Placement, PmuEvent, RegisterAccess, Shared};

use crate::boards::{Board, M33, U55, leak, ring};
use crate::host::Host;

type Npu = <U55 as Board<2>>::Pmu;
type Clock = ModelClock<'static, pmu_mock::EthosU>;

fn pass(model: &EthosUModel, cycles: u64) {
    model.run(cycles, &[(MAC_ACTIVE, cycles / 2)]);
}

#[test]
fn self_time_leaves_out_the_calls_from_before_the_change() {
    let (model, pmu) = (leak(U55::model()), leak(Shared::new()));
    let regions: &Regions<Shared<Npu, 2>, 2, 4, 4, Clock> = leak(Regions::new());
    let recorder = ring::<1024, _>(model, Keep::Newest);
    pmu.start(U55::counters(model)).unwrap();
    regions.count(pmu);
    regions.record_spans(recorder);
    regions.measure("outer", || {
        regions.measure("before", || pass(model, 50_000));
        pmu.reconfigure(&[CYCLE, MAC_ACTIVE], Placement::Packed).unwrap();
        regions.measure("after", || pass(model, 7000));
    });

    let host = Host::drain(&recorder);
    let [outer, before, after] = ["outer", "before", "after"].map(|name| host.time(name).unwrap());
    assert!(before[1].exact().unwrap() >= 50_000);
    assert_eq!(outer[2], outer[1] - before[1] - after[1]);
}

#[test]
fn calls_before_the_first_stream_join_the_rows_of_the_adopted_events() {
    const CMD: usize = 0x008;
    const PMCR: usize = 0x180;
    const PMCNTENSET: usize = 0x184;
    const PMEVTYPER: usize = 0x380;

    let model = leak(U55::model());
    let hooks: &Inferences<Npu, 3, Clock> = leak(Inferences::new());
    let regions: &Regions<_, 3, 4, 4, Clock> = leak(Regions::new());
    let recorder = ring::<1024, _>(model, Keep::Newest);
    let npu = EthosU::probe_beside_driver(model.bus()).unwrap();
    hooks.start(npu, &[CYCLE, NPU_ACTIVE, MAC_ACTIVE], recorder).unwrap();
    model.poke(CMD, 0);
    regions.count(hooks);
    regions.record_spans(recorder);
    let stream = || {
        let event = MAC_ACTIVE.descriptor().code;
        for (offset, value) in [(PMCR, 1), (PMEVTYPER, event), (PMCNTENSET, 1 << 31 | 1)] {
            model.bus().write(offset, value).unwrap();
        }
        hooks.begin().unwrap();
        model.start_inference(0x1000, 64, u64::MAX);
        pass(model, 600);
        model.finish_inference();
        hooks.end().unwrap();
    };
    for _ in 0..2 {
        regions.measure("add", || pass(model, 1000));
        regions.measure("ethos-u", stream);
    }

    let host = Host::drain(&recorder);
    assert_eq!(host.figures("add"), [[2, 0, 0, 0, 0, 0].map(Exact); 2]);
    assert_eq!(host.beats("ethos-u"), [2, 600, 600].map(Exact));
}

#[test]
fn the_summary_names_the_device_only_where_regions_count_two() {
    let (npu, cpu) = (leak(U55::model()), leak(M33::model()));
    let recorder = ring::<1024, _>(npu, Keep::Newest);
    let (on_npu, on_cpu) = (leak(Shared::new()), leak(Shared::new()));
    on_npu.start(U55::counters(npu)).unwrap();
    on_cpu.start(M33::counters(cpu)).unwrap();
    let heading = || {
        let mut text = Vec::new();
        Summary::default().finish(&Host::drain(&recorder).report, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        text.lines().find(|line| line.starts_with("Regions")).unwrap().to_owned()
    };

    let regions: &Regions<_, 2, 4, 4, Clock> = leak(Regions::new());
    regions.count(on_npu);
    regions.record_spans(recorder);
    regions.measure("step", || pass(npu, 1000));
    assert!(!heading().contains("Device"));

    let regions: &Regions<_, 1, 4, 4, Clock> = leak(Regions::new());
    regions.count(on_cpu);
    regions.record_spans(recorder);
    regions.measure("step", || pass(npu, 1000));
    assert!(heading().contains("Device"));
}
