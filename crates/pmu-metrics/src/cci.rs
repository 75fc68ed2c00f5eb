//! The metrics of a CCI, for each of its interfaces.

use core::num::NonZeroU32;

use cci_pmu::events::{self, *};
use cci_pmu::{Event, Model, Slave, SlaveEvent};
use pmu_traits::{PmuEvent, Unit};

use crate::MetricUnit::{Bytes, MegabytesPerSecond, PerSecond};
use crate::{Metric, Preset, Term};

/// A CCI-400's interfaces, in the order of the source field of an event's id.
const CCI_400_PORTS: [&str; 8] = ["S0", "S1", "S2", "S3", "S4", "M0", "M1", "M2"];
const CCI_400_SLAVES: [Slave; 5] = [Slave::S0, Slave::S1, Slave::S2, Slave::S3, Slave::S4];
const SOURCE_SHIFT: u32 = 5;

/// Requests, and the names of their rate, bytes and bandwidth.
const REQUESTS: [(SlaveEvent, [&str; 3]); 3] = [
    (SI_RRQ_HS_ANY, ["read_rate", "read_bytes", "read_bandwidth"]),
    (SI_WRQ_HS_ANY, ["write_rate", "write_bytes", "write_bandwidth"]),
    (
        SI_RRQ_HS_INNER_OR_OUTERSHAREABLE,
        ["shareable_read_rate", "shareable_read_bytes", "shareable_read_bandwidth"],
    ),
];

/// The metrics of every interface of `model`. Filter them by `port` for a preset that fits.
///
/// A CCI-400 counts requests and not data, so it has metrics in bytes only if the bytes in a
/// transaction are stated, and those are estimates. A stall's metric has the name of its event.
pub fn metrics(
    model: Model,
    transaction_bytes: Option<NonZeroU32>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let is_cci_400 = matches!(model, Model::Cci400R0 | Model::Cci400R1);
    is_cci_400.then(|| cci_400(model, transaction_bytes)).into_iter().flatten()
}

fn cci_400(
    model: Model,
    transaction_bytes: Option<NonZeroU32>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let slaves = CCI_400_SLAVES.into_iter().flat_map(move |slave| {
        let traffic = REQUESTS
            .into_iter()
            .flat_map(move |(event, names)| traffic(event.on(slave), names, transaction_bytes));
        let (hits, reads) = (SI_R_DATA_LAST_HS_SNOOP, SI_RRQ_HS_INNER_OR_OUTERSHAREABLE);
        let snoops =
            Metric::share("snoop_hit_rate", Preset::Snoops, hits.on(slave), reads.on(slave));
        traffic.chain([snoops])
    });
    let stalls = events::of(model)
        .filter(|event| event.descriptor().unit == Unit::Cycles && !event.is_cycles())
        .filter_map(|event| {
            Some(Metric::share(event.descriptor().name?, Preset::Stalls, event, CYCLES))
        });
    slaves.chain(stalls).map(|metric| {
        let source = metric.numerator.events().map(|event| event.descriptor().code >> SOURCE_SHIFT);
        let port = source.take(1).find_map(|source| CCI_400_PORTS.get(source as usize).copied());
        Metric { port, ..metric }
    })
}

fn traffic(
    requests: Event,
    [rate, bytes, bandwidth]: [&'static str; 3],
    transaction_bytes: Option<NonZeroU32>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let metric = |name, unit| Metric::new(name, Preset::Traffic, unit, Term::Event(requests), None);
    let sized = transaction_bytes.map(|size| {
        [metric(bytes, Bytes), metric(bandwidth, MegabytesPerSecond)].map(|metric| Metric {
            factor: size.get(),
            assumed: true,
            ..metric
        })
    });
    [metric(rate, PerSecond)].into_iter().chain(sized.into_iter().flatten())
}
