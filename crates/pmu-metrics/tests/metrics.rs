//! Formulas against figures worked out by hand, and presets against the drivers.

use core::num::NonZeroU32;
use core::time::Duration;

use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED, STALL_SLOT_FRONTEND};
use cci_pmu::events::{CYCLES_BY_64, SI_RRQ_HS_ANY, SI_RRQ_STALL_TT_FULL};
use cci_pmu::{Model, Slave};
use ethosu_pmu::events::*;
use ethosu_pmu::{EthosU, Identity, Ports, Product};
use pmu_metrics::{Events, Metric, Preset, cci, cpu, layers, npu};
use pmu_mock::EthosUModel;
use pmu_traits::Count::{AtLeast, Exact};
use pmu_traits::{Count, Counters, Counts, Placement, PmuCounters, PmuEvent};

/// The first metric called `name` that has a value in a millisecond of these counts.
fn shown<E: PmuEvent, const N: usize>(
    metrics: impl Iterator<Item = Metric<E>>,
    name: &str,
    counts: [(E, Count); N],
) -> String {
    let (counts, time) = (Counts::<E, N>::new(counts), Some(Duration::from_millis(1)));
    let value = metrics.filter(|own| own.name == name).find_map(|own| own.of(&counts, time));
    value.map_or("absent".into(), |value| value.to_string())
}

fn u55() -> impl Iterator<Item = Metric<ethosu_pmu::Event>> {
    npu::metrics_of_product(Product::U55)
}

#[test]
fn a_result_has_the_weakest_kind_of_its_inputs() {
    let utilisation =
        |active, all| shown(u55(), "utilisation", [(NPU_ACTIVE, active), (CYCLE, all)]);
    assert_eq!(utilisation(Exact(2), Exact(3)), "66.67%");
    assert_eq!(utilisation(AtLeast(2), Exact(3)), "at least 66.66%");
    assert_eq!(utilisation(Exact(u64::MAX / 2), Exact(u64::MAX)), "50.00%");
    let scaled = Exact(1).extrapolate(1, 4);
    assert_eq!(utilisation(scaled, Exact(8)), "about 50.00% (estimated, 25.0% coverage)");
    assert!(utilisation(Exact(2), AtLeast(3)).starts_with("unavailable"));
    assert!(utilisation(Exact(0), Exact(0)).starts_with("unavailable"));
    assert!(utilisation(Exact(1001), Exact(1000)).starts_with("about 100.00%"));
    assert!(utilisation(Exact(1100), Exact(1000)).starts_with("unavailable"));
}

#[test]
fn a_metric_without_its_inputs_is_absent() {
    assert_eq!(shown(u55(), "utilisation", [(CYCLE, Exact(4))]), "absent");
    assert_eq!(shown(u55(), "utilisation", [(CYCLE, Exact(4)), (NPU_IDLE, Exact(1))]), "75.00%");
    let window = ethosu_pmu::Event::cycles_between(NPU_ACTIVE, NPU_IDLE);
    assert_eq!(shown(u55(), "utilisation", [(window, Exact(4)), (NPU_ACTIVE, Exact(4))]), "absent");
    let narrowed = [(SRAM_RD_DATA_BEAT_RECEIVED.excluding(Ports::P0), Exact(4))];
    assert_eq!(shown(npu::metrics_of_product(Product::U85), "read_bytes", narrowed), "absent");
}

#[test]
fn beats_have_each_products_size() {
    let beats = [(AXI1_RD_DATA_BEAT_RECEIVED, Exact(1000))];
    assert_eq!(shown(u55(), "read_bandwidth", beats), "8.000 MB/s");
    assert_eq!(shown(npu::metrics_of_product(Product::U65), "read_bytes", beats), "16000 bytes");
}

#[test]
fn a_sum_over_an_unknown_number_of_ports_is_no_share() {
    let counts = [(SRAM_RD_TRAN_REQ_STALLED, Exact(150)), (NPU_ACTIVE, Exact(100))];
    let shown = shown(npu::metrics_of_product(Product::U85), "read_request_stalls", counts);
    assert_eq!(shown, "1.500 per cycle");
}

#[test]
fn a_neoverse_n2s_extra_stalled_slot_is_taken_off() {
    let slots = |midr, stalled| {
        let counts = [(STALL_SLOT_FRONTEND, Exact(stalled)), (CPU_CYCLES, Exact(100))];
        shown(cpu::metrics(Some(midr)), "frontend_stalled_slots", counts)
    };
    assert_eq!(slots(0x410F_D490, 600), "100.00%");
    assert_eq!(slots(0x410F_D492, 200), "20.00%");
    assert_eq!(slots(0x410F_D493, 200), "40.00%");
    assert_eq!(slots(0x410F_D034, 200), "absent");
    let counts = [(INST_RETIRED, Exact(250)), (CPU_CYCLES, Exact(100))];
    assert_eq!(shown(cpu::metrics(None), "ipc", counts), "2.500 per cycle");
}

#[test]
fn a_ccis_bytes_and_divided_cycles_are_estimates() {
    let metrics = |bytes| cci::metrics(Model::Cci400R1, NonZeroU32::new(bytes));
    let reads = [(SI_RRQ_HS_ANY.on(Slave::S4), Exact(10))];
    assert_eq!(shown(metrics(0), "read_bytes", reads), "absent");
    assert!(shown(metrics(64), "read_bytes", reads).starts_with("about 640 bytes"));
    assert_eq!(shown(metrics(0), "read_rate", reads), "10000 per second");
    let stalls = [(SI_RRQ_STALL_TT_FULL.on(Slave::S0), Exact(64)), (CYCLES_BY_64, Exact(10))];
    assert!(shown(metrics(0), "SI_RRQ_STALL_TT_FULL", stalls).starts_with("about 10.00%"));
}

#[test]
fn no_two_metrics_of_a_port_share_a_name() {
    fn assert_distinct<E: PmuEvent>(metrics: impl Iterator<Item = Metric<E>>) {
        let mut seen = std::collections::BTreeSet::new();
        metrics.for_each(|own| assert!(seen.insert((own.port, own.name)), "{own:?}"));
        assert!(!seen.is_empty());
    }
    Product::ALL.into_iter().map(npu::metrics_of_product).for_each(assert_distinct);
    let models = Model::ALL;
    models.into_iter().map(|own| cci::metrics(own, NonZeroU32::new(64))).for_each(assert_distinct);
    assert_distinct(cpu::metrics(Some(0x410F_D490)));
}

#[test]
fn each_npu_accepts_the_events_of_every_metric_and_of_the_layers_preset() {
    for model in [EthosUModel::u55(), EthosUModel::u65(), EthosUModel::u85()] {
        let mut npu = EthosU::probe(model.bus()).unwrap();
        let identity = npu.identity();
        for group in layers::groups(identity) {
            Counters::<_, 8>::placed(&mut npu, group, Placement::Packed).unwrap();
        }
        for metric in npu::metrics(identity) {
            let events = Events::<_, 8>::of([metric]).unwrap();
            let ((), counts) = npu.count(events.to_array()).unwrap().measure(|| ()).unwrap();
            assert!(metric.of(&counts, Some(Duration::from_secs(1))).is_some(), "{metric}");
        }
    }
}

#[test]
fn presets_fit_the_silicon_and_their_room() {
    let early = Identity::from_registers(0x1000_4201, 7).unwrap();
    let events = Preset::Utilisation.events::<_, 4>(npu::metrics(early)).unwrap();
    assert_eq!(*events, [CYCLE, NPU_IDLE, MAC_ACTIVE]);
    assert_eq!(layers::group(early, 4)[..2], [NPU_IDLE, AXI0_WR_DATA_BEAT_WRITTEN]);
    assert!(Preset::Latency.events::<_, 6>(u55()).is_none());
    assert!(Preset::Cache.events::<_, 6>(u55()).is_none());
}

#[test]
fn each_cortex_m_preset_is_exact_past_16_bits() {
    use armv8_pmu::cortex_m::{Pmu, events as m};
    use pmu_metrics::cortex_m::metrics;
    let model = pmu_mock::CortexMModel::m55();
    let max_core_hz = pmu_mock::CortexMModel::CORE_HZ;
    let timing = armv8_pmu::Timing { clock: model.clock(), max_core_hz };
    let mut pmu = Pmu::probe(model.bus(), timing).unwrap();
    for metric in metrics() {
        let events = metric.preset.events::<_, 5>(metrics()).unwrap();
        let burst = || model.apply(pmu_mock::Action::Burst(1_000_000));
        let ((), counts) = pmu.count(events.to_array()).unwrap().measure(burst).unwrap();
        assert!(counts.iter().all(|(_, count)| count == Exact(1_000_000)), "{counts}");
    }
    let counts = [(m::MVE_INST_RETIRED, Exact(300)), (m::INST_RETIRED, Exact(400))];
    assert_eq!(shown(metrics(), "helium_share", counts), "75.00%");
}
