//! The metrics of an Ethos-U.

use ethosu_pmu::events::*;
use ethosu_pmu::{AxiFilter, Event, Identity, Product};

use crate::layers::has_npu_active;
use crate::{Metric, MetricUnit, Preset, Term};

/// A port, or a U85's group of ports: read and write beats, then the stalls of [`PORT_STALLS`].
type Port = (&'static str, [Event; 2], [Event; 3]);

const PORT_STALLS: [&str; 3] = ["read_request_stalls", "write_request_stalls", "write_data_stalls"];

const U55_U65_PORTS: [Port; 2] = [
    (
        "AXI0",
        [AXI0_RD_DATA_BEAT_RECEIVED, AXI0_WR_DATA_BEAT_WRITTEN],
        [AXI0_RD_TRAN_REQ_STALLED, AXI0_WR_TRAN_REQ_STALLED, AXI0_WR_DATA_BEAT_STALLED],
    ),
    (
        "AXI1",
        [AXI1_RD_DATA_BEAT_RECEIVED, AXI1_WR_DATA_BEAT_WRITTEN],
        [AXI1_RD_TRAN_REQ_STALLED, AXI1_WR_TRAN_REQ_STALLED, AXI1_WR_DATA_BEAT_STALLED],
    ),
];

const U85_PORTS: [Port; 2] = [
    (
        "SRAM",
        [SRAM_RD_DATA_BEAT_RECEIVED, SRAM_WR_DATA_BEAT_WRITTEN],
        [SRAM_RD_TRAN_REQ_STALLED, SRAM_WR_TRAN_REQ_STALLED, SRAM_WR_DATA_BEAT_STALLED],
    ),
    (
        "EXT",
        [EXT_RD_DATA_BEAT_RECEIVED, EXT_WR_DATA_BEAT_WRITTEN],
        [EXT_RD_TRAN_REQ_STALLED, EXT_WR_TRAN_REQ_STALLED, EXT_WR_DATA_BEAT_STALLED],
    ),
];

/// The cycles of the MAC unit and the weight decoder, as shares of the active cycles.
const UNITS: [(&str, Preset, Event); 6] = [
    ("mac_activity", Preset::Utilisation, MAC_ACTIVE),
    ("mac_weight_stalls", Preset::Stalls, MAC_STALLED_BY_WD),
    ("mac_weight_stalls", Preset::Stalls, MAC_STALLED_BY_W),
    ("mac_input_stalls", Preset::Stalls, MAC_STALLED_BY_IB),
    ("mac_accumulator_stalls", Preset::Stalls, MAC_STALLED_BY_ACC),
    ("weight_decoder_stalls", Preset::Stalls, WD_STALLED),
];

/// The events are cumulative.
const LATENCIES: [(&str, Event); 6] = [
    ("latency_32_or_more", AXI_LATENCY_32),
    ("latency_64_or_more", AXI_LATENCY_64),
    ("latency_128_or_more", AXI_LATENCY_128),
    ("latency_256_or_more", AXI_LATENCY_256),
    ("latency_512_or_more", AXI_LATENCY_512),
    ("latency_1024_or_more", AXI_LATENCY_1024),
];

/// The metrics of this NPU.
pub fn metrics(identity: Identity) -> impl Iterator<Item = Metric<Event>> + Clone {
    all(identity.product(), Some(identity))
}

/// The metrics of a product whose configuration is unknown. A count that may be summed over several
/// ports or units is given for each cycle, and not as a share.
pub fn metrics_of_product(product: Product) -> impl Iterator<Item = Metric<Event>> + Clone {
    all(product, None)
}

fn all(
    product: Product,
    identity: Option<Identity>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let active = match identity.is_none_or(has_npu_active) {
        true => Term::EventOrDifference(NPU_ACTIVE, CYCLE, NPU_IDLE),
        false => Term::Difference(CYCLE, NPU_IDLE),
    };
    let while_active = move |name, preset, event, lanes: Option<u32>| {
        let unit = if lanes.is_some() { MetricUnit::Percent } else { MetricUnit::PerCycle };
        let metric = Metric::new(name, preset, unit, Term::Event(event), Some(active));
        Metric { lanes: lanes.unwrap_or(1), ..metric }
    };

    let utilisation = Metric {
        numerator: active,
        ..Metric::share("utilisation", Preset::Utilisation, NPU_ACTIVE, CYCLE)
    };
    let units = UNITS.into_iter().filter(move |(.., event)| event.exists_on(product));
    let units = units.map(move |(name, preset, event)| {
        // No source says whether the events of a unit that comes in several copies are summed.
        let is_single = match product {
            Product::U55 => true,
            Product::U65 => identity.is_some_and(|identity| identity.macs_per_cycle() < 512),
            _ => event != WD_STALLED,
        };
        while_active(name, preset, event, is_single.then_some(1))
    });

    let (ports, lanes) = match product {
        Product::U85 => (U85_PORTS, identity.map(|identity| identity.ports())),
        _ => (U55_U65_PORTS, Some((1, 1))),
    };
    let lanes: [_; 2] = lanes.unzip().into();
    let ports = ports.into_iter().zip(lanes).flat_map(move |((port, beats, stalls), lanes)| {
        let stalls = PORT_STALLS.into_iter().zip(stalls);
        let stalls =
            stalls.map(move |(name, event)| while_active(name, Preset::Stalls, event, lanes));
        let metrics = traffic(beats, product.beat_bytes() as u32, active).chain(stalls);
        metrics.map(move |metric| Metric { port: Some(port), ..metric })
    });

    [utilisation].into_iter().chain(units).chain(ports).chain(latencies_of(|event| event))
}

/// The latency metrics of some traffic. Those among [`metrics`] are of command reads.
pub fn latencies(filter: AxiFilter) -> [Metric<Event>; 6] {
    latencies_of(|event| event.filtered(filter))
}

fn latencies_of(form: impl Fn(Event) -> Event) -> [Metric<Event>; 6] {
    let any = form(AXI_LATENCY_ANY);
    LATENCIES.map(|(name, slow)| Metric::share(name, Preset::Latency, form(slow), any))
}

fn traffic(
    [reads, writes]: [Event; 2],
    beat_bytes: u32,
    active: Term<Event>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    use MetricUnit::{Bytes, BytesPerCycle, MegabytesPerSecond};
    [
        ("read_bytes", Bytes, reads, None),
        ("read_bandwidth", MegabytesPerSecond, reads, None),
        ("read_bytes_per_cycle", BytesPerCycle, reads, Some(active)),
        ("write_bytes", Bytes, writes, None),
        ("write_bandwidth", MegabytesPerSecond, writes, None),
        ("write_bytes_per_cycle", BytesPerCycle, writes, Some(active)),
    ]
    .into_iter()
    .map(move |(name, unit, beats, denominator)| Metric {
        factor: beat_bytes,
        ..Metric::new(name, Preset::Traffic, unit, Term::Event(beats), denominator)
    })
}
