//! The metrics of a CCI, for each of its interfaces.

use core::num::NonZeroU32;

use cci_pmu::events::{self, *};
use cci_pmu::{Event, Master, Model, Slave, SlaveEvent};
use pmu_traits::{PmuEvent, Unit};

use crate::MetricUnit::{Bytes, MegabytesPerSecond, PerSecond};
use crate::{Metric, Preset, Term};

const CCI_400_SLAVES: [Slave; 5] = [Slave::S0, Slave::S1, Slave::S2, Slave::S3, Slave::S4];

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
///
/// A CCI-500 or CCI-550 counts beats, which are given as bytes. With no cycle counter, its stalls
/// are cycles in a second and not shares.
pub fn metrics(
    model: Model,
    transaction_bytes: Option<NonZeroU32>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let older = (!model.is_5xx()).then(|| cci_400(model, transaction_bytes)).into_iter().flatten();
    let newer = model.is_5xx().then(|| cci_5xx(model)).into_iter().flatten();
    older.chain(newer).map(|metric| {
        let port = metric.numerator.events().find_map(|event| event.interface());
        Metric { port, ..metric }
    })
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
    let stalls =
        stalls(model).map(|(name, event)| Metric::share(name, Preset::Stalls, event, CYCLES));
    slaves.chain(stalls)
}

fn cci_5xx(model: Model) -> impl Iterator<Item = Metric<Event>> + Clone {
    use cci5xx::*;
    const READ: [&str; 2] = ["read_bytes", "read_bandwidth"];
    const WRITE: [&str; 2] = ["write_bytes", "write_bandwidth"];
    let slaves = Slave::ALL
        .into_iter()
        .flat_map(|port| [(SI_RRQ_HS_RVAL.on(port), READ), (SI_W_DATA_BEAT.on(port), WRITE)]);
    let masters = Master::ALL.into_iter().flat_map(|port| {
        [(MI_R_DATA_BEAT_ANY.on(port), READ), (MI_W_DATA_BEAT_ANY.on(port), WRITE)]
    });
    let traffic = slaves
        .chain(masters)
        .chain([(CCI_SNOOP_CD_HS, ["snoop_bytes", "snoop_bandwidth"])])
        .filter(move |(beats, _)| beats.exists_on(model))
        .flat_map(|(beats, names)| in_bytes(beats, names, BEAT_BYTES));
    let snoops = Slave::ALL.map(|port| {
        let (hits, reads) = (SI_RRQ_HS_RLAST_SNOOP.on(port), SI_RRQ_HS_ARVALID.on(port));
        Metric::share("reads_served_by_snoops", Preset::Snoops, hits, reads)
    });
    let stalls = stalls(model).map(|(name, event)| {
        Metric::new(name, Preset::Stalls, PerSecond, Term::Event(event), None)
    });
    traffic.chain(snoops).chain(stalls)
}

fn stalls(model: Model) -> impl Iterator<Item = (&'static str, Event)> + Clone {
    events::of(model)
        .filter(|event| event.descriptor().unit == Unit::Cycles && !event.is_cycles())
        .filter_map(|event| Some((event.descriptor().name?, event)))
}

/// The bytes and the bandwidth of an event that moves `factor` bytes.
fn in_bytes(
    event: Event,
    [bytes, bandwidth]: [&'static str; 2],
    factor: u32,
) -> [Metric<Event>; 2] {
    [(bytes, Bytes), (bandwidth, MegabytesPerSecond)].map(|(name, unit)| Metric {
        factor,
        ..Metric::new(name, Preset::Traffic, unit, Term::Event(event), None)
    })
}

fn traffic(
    requests: Event,
    [rate, bytes, bandwidth]: [&'static str; 3],
    transaction_bytes: Option<NonZeroU32>,
) -> impl Iterator<Item = Metric<Event>> + Clone {
    let sized = transaction_bytes.into_iter().flat_map(move |size| {
        in_bytes(requests, [bytes, bandwidth], size.get())
            .map(|metric| Metric { assumed: true, ..metric })
    });
    [Metric::new(rate, Preset::Traffic, PerSecond, Term::Event(requests), None)]
        .into_iter()
        .chain(sized)
}
