//! Decides which of the database's command streams each inference ran.

use std::collections::BTreeMap;

use super::database::{Database, Stream};
use super::pool::Pool;
use super::{LayersError, Options};

/// Copies after the last operation are not in the database. This leaves room for a few.
const TRAILING_BYTES: u32 = 256;

/// QBASE, if the capture has it, and a place in [`Database::streams`].
pub(super) type Candidate = (Option<u64>, usize);

/// The most bytes that the stream can have.
pub(super) fn longest(stream: &Stream) -> u32 {
    stream.bytes() + TRAILING_BYTES
}

/// The streams that may be the one at `address` with a length of `bytes`. There are none if the
/// pass is to be left out.
pub(super) fn candidates(
    database: &Database,
    options: &Options,
    address: Option<u64>,
    bytes: Option<u32>,
) -> Result<Vec<usize>, LayersError> {
    let streams = database.streams();
    let mut places: Vec<usize> = (0..streams.len()).collect();
    if let Some(address) = address.filter(|_| !options.streams.is_empty()) {
        places.retain(|&place| options.streams.contains(&(streams[place].id, address)));
    }
    let Some(bytes) = bytes.filter(|_| !places.is_empty()) else {
        return Ok(if places.len() == 1 { places } else { Vec::new() });
    };
    let lengths: Vec<_> = places.iter().map(|&place| streams[place].bytes()).collect();
    if lengths.contains(&bytes) {
        places.retain(|&place| streams[place].bytes() == bytes);
    } else {
        places
            .retain(|&place| (streams[place].bytes()..=longest(&streams[place])).contains(&bytes));
    }
    if places.is_empty() {
        return Err(LayersError::DoesNotFit(format!(
            "the NPU ran a command stream of {bytes} bytes{}, and the database's have {} bytes",
            address.map(|address| format!(" at {address:#x}")).unwrap_or_default(),
            list(lengths),
        )));
    }
    Ok(places)
}

/// Keeps one candidate for each address.
pub(super) fn choose(
    database: &Database,
    options: &Options,
    pools: &mut BTreeMap<Candidate, Pool>,
) -> Result<(), LayersError> {
    let streams = database.streams();
    // The streams of one model lie as far apart in memory as in its file.
    let base = |&(address, place): &Candidate| address?.checked_sub(streams[place].file_offset?);
    let explains_all = |base_address: &u64| {
        pools.keys().filter_map(|key| key.0).all(|address| {
            pools.keys().any(|key| key.0 == Some(address) && base(key) == Some(*base_address))
        })
    };
    let mut bases: Vec<u64> = pools.keys().filter_map(base).filter(explains_all).collect();
    bases.sort_unstable();
    bases.dedup();
    if let [only] = bases[..] {
        pools.retain(|key, _| key.0.is_none() || base(key) == Some(only));
    }

    for &(address, place) in pools.keys() {
        let Some(address) = address else { continue };
        let bytes = streams[place].bytes();
        // Firmware may load different streams into one buffer.
        let alike = |other: usize| streams[other].bytes().abs_diff(bytes) <= TRAILING_BYTES;
        let rivals = pools.keys().filter(|key| key.0 == Some(address) && alike(key.1));
        let ids: Vec<_> = rivals.map(|key| streams[key.1].id).collect();
        let copies: Vec<_> =
            pools.keys().filter(|key| key.1 == place).filter_map(|key| key.0).collect();
        let doubt = if ids.len() > 1 {
            format!("the stream at {address:#x} is as long as the database's streams {}", list(ids))
        } else if copies.len() > 1 && options.streams.is_empty() {
            let copies = list(copies.iter().map(|address| format!("{address:#x}")));
            let id = streams[place].id;
            format!("the streams at {copies} are all as long as the database's stream {id}")
        } else {
            continue;
        };
        return Err(LayersError::Ambiguous(format!(
            "{doubt}; give each stream's address with --stream ID=ADDRESS"
        )));
    }
    Ok(())
}

pub(super) fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
