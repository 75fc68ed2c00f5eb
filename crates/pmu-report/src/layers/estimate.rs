//! Turns the pools of samples into figures for each layer.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use pmu_traits::{Count, Coverage};

use super::attribution::Npu;
use super::bound::{self, BEATS, Bound};
use super::database::{Database, Stream};
use super::pool::Pool;
use super::{LayerCost, MAX_LEAD};

/// With fewer samples than this, a layer's rates say little.
const SAMPLES_FOR_A_VERDICT: u64 = 10;

/// What one layer has gathered from the streams that it is in.
#[derive(Clone, Debug, Default)]
struct Sum {
    cycles: f64,
    margin: f64,
    low: f64,
    high: f64,
    samples: u64,
    passes: u64,
    countable: bool,
    /// By hardware code: the samples, and the events.
    events: BTreeMap<u32, (u64, Count)>,
}

/// The operations that may be executing while QREAD is at `position`.
fn executing(stream: &Stream, position: usize, lead: Option<usize>) -> RangeInclusive<usize> {
    let oldest = position.saturating_sub(lead.unwrap_or(MAX_LEAD));
    // QREAD has nowhere to go from the end of the stream.
    let waits = lead.is_none() || position + 1 == stream.operations.len();
    oldest..=if waits { position } else { oldest }
}

/// The layer that is charged while QREAD is at `position`.
fn charged(stream: &Stream, position: usize, lead: Option<usize>) -> usize {
    stream.operations[position.saturating_sub(lead.unwrap_or(0))].layer
}

fn add_pool(sums: &mut [Sum], stream: &Stream, pool: &Pool, lead: Option<usize>) {
    // For each layer, the positions that are charged to it, that surely are its, and that may be.
    let mut positions = BTreeMap::<usize, [Vec<usize>; 3]>::new();
    for position in 0..stream.operations.len() {
        positions.entry(charged(stream, position, lead)).or_default()[0].push(position);
        let operations = &stream.operations[executing(stream, position, lead)];
        let mut layers: Vec<_> = operations.iter().map(|operation| operation.layer).collect();
        layers.sort_unstable();
        layers.dedup();
        for &layer in &layers {
            let [_, sure, possible] = positions.entry(layer).or_default();
            sure.extend((layers.len() == 1).then_some(position));
            possible.push(position);
        }
    }

    let even = pool.phases_are_even() == Some(true);
    // Passes that are cut from a longer run can be counted only if none slips between two samples.
    let countable = !pool.continuous || pool.samples() >= 4 * pool.passes;
    let events: Vec<_> =
        pool.events.iter().map(|(code, pool)| (code, pool, pool.shares())).collect();
    for (layer, positions) in positions {
        let [own, sure, possible] = positions.each_ref().map(|at| pool.estimate(at, even));
        let sum = &mut sums[layer];
        sum.cycles += own.cycles;
        sum.margin += own.margin;
        sum.low += (sure.cycles - sure.margin).min(own.cycles - own.margin).max(0.0);
        sum.high += (possible.cycles + possible.margin).min(pool.cycles as f64);
        sum.samples += own.samples;
        sum.countable = countable && (sum.countable || sum.passes == 0);
        sum.passes += pool.passes;
        for (code, event, shares) in &events {
            let (samples, share) = positions[0]
                .iter()
                .fold((0, 0.0), |sum, &at| (sum.0 + shares[at].0, sum.1 + shares[at].1));
            let total = sum.events.entry(**code).or_insert((0, Count::Exact(0)));
            *total = (total.0 + samples, total.1 + part_of(event.scaled_to(pool.passes), share));
        }
    }
}

fn part_of(whole: Count, share: f64) -> Count {
    let (value, coverage) = match whole {
        Count::Exact(value) => (value, Coverage::FULL),
        Count::Estimated { value, coverage } => (value, coverage),
        _ => return whole,
    };
    Count::Estimated { value: (value as f64 * share) as u64, coverage }
}

/// The cost of each layer whose stream was sampled, or else an entry without samples.
pub(super) fn costs(
    database: &Database,
    npu: Npu,
    pools: &[(&Stream, &Pool)],
    lead: Option<usize>,
) -> Vec<LayerCost> {
    let mut sums = vec![Sum::default(); database.layers().len()];
    pools.iter().for_each(|(stream, pool)| add_pool(&mut sums, stream, pool, lead));
    // A layer that Vela split between two streams runs once for a pass through each.
    let mut streams = vec![0; sums.len()];
    for stream in database.streams().iter().filter(|&own| pools.iter().any(|pool| pool.0 == own)) {
        let layers: std::collections::BTreeSet<_> =
            stream.operations.iter().map(|operation| operation.layer).collect();
        layers.into_iter().for_each(|layer| streams[layer] += 1);
    }

    let mut left = pools.iter().fold(0, |sum: u64, (_, pool)| sum.saturating_add(pool.cycles));
    let layers = database.layers().iter().zip(sums).zip(streams);
    layers
        .map(|((layer, sum), streams)| {
            let value = (sum.cycles as u64).min(left);
            left -= value;
            let sampled = |code, least| sum.events.get(&code).filter(|event| event.0 >= least);
            let rate = |code| {
                let events = sampled(code, SAMPLES_FOR_A_VERDICT)?.1.even_if_inexact().ok()?;
                Some(events as f64 / sum.cycles.max(1.0))
            };
            let (bound, reason) = match sum.samples {
                ..SAMPLES_FOR_A_VERDICT => (Bound::Unclear, "too few samples".into()),
                _ => bound::judge(npu.product, npu.ports, rate),
            };
            LayerCost {
                layer: layer.clone(),
                cycles: match sum.passes {
                    0 => Count::Unavailable(pmu_traits::Reason::NotMeasured),
                    _ => Count::Estimated { value, coverage: Coverage::FULL },
                },
                margin: sum.margin.ceil() as u64,
                range: sum.low as u64..=sum.high.ceil() as u64,
                samples: sum.samples,
                inferences: sum.countable.then(|| sum.passes / streams),
                bytes: BEATS.map(|event| {
                    Some(sampled(bound::code(event), 1)?.1 * npu.product.beat_bytes())
                }),
                bound,
                reason,
            }
        })
        .collect()
}

/// The lead with which the measurements are far closer to Vela's estimates than they are now.
pub(super) fn likelier_lead(pools: &[(&Stream, &Pool)], database: &Database) -> Option<usize> {
    let distance = |lead| {
        let mut sums = vec![Sum::default(); database.layers().len()];
        pools.iter().for_each(|(stream, pool)| add_pool(&mut sums, stream, pool, Some(lead)));
        let pairs = sums.iter().zip(database.layers()).filter(|(sum, _)| sum.passes != 0);
        let pairs: Vec<_> = pairs
            .map(|(sum, layer)| Some((sum.cycles, (layer.vela_cycles? as f64) * sum.passes as f64)))
            .collect::<Option<_>>()?;
        let (measured, expected) = pairs.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        Some(pairs.iter().map(|pair| (pair.0 / measured - pair.1 / expected).abs()).sum::<f64>())
    };
    let distances = (0..=MAX_LEAD).map(|lead| Some((distance(lead)?, lead)));
    let distances: Vec<_> = distances.collect::<Option<_>>()?;
    let (best, lead) = *distances.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    (best < distances[0].0 / 2.0).then_some(lead)
}
