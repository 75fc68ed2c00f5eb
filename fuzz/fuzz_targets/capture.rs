//! Captures, from the decoder to every format. Inputs are plain files, changed record by record.
#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use pmu_capture::decode::{DecodeError, Decoder, Item, Statistics};
use pmu_capture::format::MAX_RECORD_WORDS;
use pmu_fuzz::analysis::{self, DATABASE};
use pmu_fuzz::{Cuts, bytes_of, capture, words_of};
use pmu_report::input::Options;

fuzz_target!(|file: &[u8]| {
    let decoded = decode([file]);
    assert_eq!(decoded, decode(Cuts([0, file.len() as u8, 130]).pieces(file)));
    let Ok((_, statistics)) = decoded else { return };
    let records = statistics.samples + statistics.spans + statistics.hits;
    assert!(8 * records <= file.len() as u64);

    analysis::check(file, &Options::default(), &DATABASE);
    if (file.len() / 4).is_multiple_of(13) {
        let ring = capture::ring(file.len().next_power_of_two().max(512) / 4, &words_of(file));
        pmu_fuzz::check_dump(0, &bytes_of(&ring));
    }
});

/// Gives some numbers from each item.
fn decode<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<(Vec<[u64; 2]>, Statistics), DecodeError> {
    let (mut decoder, mut marks, mut seen) = (Decoder::new(), Vec::new(), [0; 3]);
    let mut take = |item: Item<'_>| match item {
        Item::Sample(sample) => {
            seen[0] += 1;
            marks.push([sample.time, sample.run.into()]);
        }
        Item::Span(span) => {
            seen[1] += 1;
            marks.push([span.start, span.end]);
        }
        Item::Hit(hit) => {
            seen[2] += 1;
            marks.push([hit.record.address, hit.frames.len() as u64]);
        }
        Item::Run(run) => {
            // A run that a host has judged has totals and no samples.
            assert!(run.start <= run.end);
            marks.push([run.end, run.samples]);
        }
        _ => {}
    };
    pieces.into_iter().try_for_each(|piece| decoder.push(piece, &mut take))?;
    let statistics = decoder.finish(&mut take)?;
    assert_eq!(seen, [statistics.samples, statistics.spans, statistics.hits]);
    Ok((marks, statistics))
}

fuzz_mutator!(|file: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut records = capture::records(&words_of(&file[..size]));
    // Some damage is left unsealed.
    if records.is_empty() || random.u8(..16) == 0 {
        return fuzzer_mutate(file, size, max_size);
    }
    let (one, other) = (random.usize(..records.len()), random.usize(..records.len()));
    let place = random.usize(..records[one].len());
    match random.u8(..10) {
        0 => records.insert(other, records[one].clone()),
        1 => drop(records.remove(one)),
        2 => records.swap(one, other),
        3 | 4 => records[one][place] ^= 1 << random.u8(..32),
        5 | 6 => {
            let edge = random.choice([0, 1, u32::MAX, 1 << 31, u32::MAX >> 1]).unwrap();
            records[one][place..].iter_mut().take(random.usize(1..=2)).for_each(|it| *it = edge);
        }
        _ => {
            let mut bytes = bytes_of(&records[one]);
            let size = bytes.len();
            bytes.resize(4 * MAX_RECORD_WORDS, 0);
            let size = fuzzer_mutate(&mut bytes, size, 4 * MAX_RECORD_WORDS);
            records[one] = words_of(&bytes[..size.next_multiple_of(4).max(8)]);
        }
    }
    records.iter_mut().for_each(|record| capture::seal(record));
    store(&records, &mut file[..max_size])
});

fuzz_crossover!(|first: &[u8], second: &[u8], file: &mut [u8], seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let [first, second] = [first, second].map(|file| capture::records(&words_of(file)));
    let (start, end) = (random.usize(..=first.len()), random.usize(..=second.len()));
    store(&[&first[..start], &second[end..]].concat(), file)
});

fn store(records: &[Vec<u32>], file: &mut [u8]) -> usize {
    let bytes = bytes_of(&records.concat());
    let size = bytes.len().min(file.len());
    file[..size].copy_from_slice(&bytes[..size]);
    size
}
