use proptest::prelude::*;

use super::foreign::{data_event, log_entry, record, sample, sample_data};
use super::*;

/// Five samples, with their sizes: all but the third have four counters.
fn five_samples(format: Format) -> Vec<Vec<u8>> {
    let encode = |number: u32| {
        let data = sample_data(number, if number == 3 { 8 } else { 4 });
        match format {
            // Such times have the valid bit set, so words that are out of step pass for records.
            Format::Records => data_event(0, number, 0x0800_0000 + number, &data).concat(),
            Format::Log => log_entry(1, 0, number.into(), &data),
        }
    };
    (1..=5).map(encode).collect()
}

/// The number of the sample that holds each byte.
fn owners(samples: &[Vec<u8>]) -> Vec<u32> {
    samples.iter().zip(1..).flat_map(|(bytes, number)| vec![number; bytes.len()]).collect()
}

#[test]
fn a_file_cut_at_any_offset_yields_the_samples_before_the_cut() {
    for format in [Format::Records, Format::Log] {
        let samples = five_samples(format);
        let (file, owners) = (samples.concat(), owners(&samples));
        for cut in 1..file.len() {
            assert_eq!(numbers(format, &file[..cut]), run_of(1..=owners[cut] - 1));
            let Damage { dropped_records, truncated_bytes, .. } =
                decode(format, &file[..cut]).damage;
            let unused = owners[..cut].iter().filter(|&&owner| owner == owners[cut]).count();
            assert_eq!(16 * dropped_records + truncated_bytes, unused as u64);
            assert_eq!(numbers(format, &file[cut..]), run_of(owners[cut - 1] + 1..=5));
        }
    }
}

#[test]
fn damage_at_any_offset_costs_only_the_sample_that_it_hits() {
    for format in [Format::Records, Format::Log] {
        let samples = five_samples(format);
        let file = samples.concat();
        for (offset, owner) in owners(&samples).into_iter().enumerate() {
            let (before, after) = (&file[..offset], &file[offset + 1..]);
            let flipped = (0..8).map(|bit| vec![file[offset] ^ 1 << bit]);
            let resized =
                [vec![], vec![0xA5, file[offset]], [&[0; 21][..], &[file[offset]]].concat()];
            for middle in flipped.chain(resized) {
                let damaged = [before, &middle, after].concat();
                let decoded = decode(format, &damaged);
                let whole = decode(format, &file).samples;
                for (sample, number) in whole.iter().zip(1..).filter(|&(_, number)| number != owner)
                {
                    let found =
                        decoded.samples.iter().any(|other| json(&[*other]) == json(&[*sample]));
                    assert!(found, "{format:?}: {middle:x?} at {offset} cost sample {number}");
                }
                // With no checksum, a changed value or identifier is still a sample or an event.
                let is_told = !decoded.damage.is_none() || !decoded.events.is_empty();
                assert!(decoded.samples.len() == 5 || decoded.samples.len() == 4 && is_told);
                assert_eq!(Format::detect(&damaged), Some(format));
            }
        }
    }
}

#[test]
fn dropped_torn_and_damaged_records_are_counted_apart() {
    let mut samples = [1, 2, 3, 4].map(|number| sample(number, number));
    samples[0][5][15] |= 0x04;
    samples[1][2][7] ^= 0x80;
    samples[2][0][15] &= !0x08;
    let stream = samples.concat().concat();
    assert_eq!(numbers(Format::Records, &stream), [4]);
    let expected =
        Damage { dropped_records: 15, torn_records: 2, damaged_records: 1, ..Damage::default() };
    assert_eq!(decode(Format::Records, &stream).damage, expected);
}

#[test]
fn an_interrupted_sample_is_kept_even_when_its_context_comes_round() {
    for split in 1..6 {
        let interrupted = sample(1, 100);
        let others: Vec<_> = (2..=10).flat_map(|number| sample(number, 100 + number)).collect();
        let stream = [&interrupted[..split], &others, &interrupted[split..]].concat().concat();
        assert_eq!(numbers(Format::Records, &stream), [run_of(2..=10), vec![1]].concat());
        let decoded = decode(Format::Records, &stream);
        assert_eq!((decoded.samples[9].time, decoded.damage), (100, Damage::default()));
    }
}

#[test]
fn samples_with_one_timestamp_are_told_apart_by_context() {
    let pairs = sample(1, 5).into_iter().zip(sample(2, 5));
    let stream: Vec<u8> = pairs.flat_map(|(one, other)| [one, other].concat()).collect();
    assert_eq!(numbers(Format::Records, &stream), [1, 2]);
}

#[test]
fn other_events_of_component_0_are_not_samples() {
    let two_values = record(0x0300_0000, 1, 7, 8);
    let four_values = [record(0x0102_0000, 1, 1, 2), record(0x0202_0001, 1, 3, 4)].concat();
    let (empty, short) = (record(0, 1, 0, 0), record(0x0303_0000, 1, 0x03_0201, 0));
    let mut stream = [two_values, sample(1, 1).concat(), four_values, empty, short].concat();
    let mut expected = vec![(0, bytes_of(&[7, 8])), (0, bytes_of(&[1, 2, 3, 4]))];
    expected.extend([(0, vec![]), (0, vec![1, 2, 3])]);
    for (id, length) in [(0, 24), (0, 47), (0, 49), (0, 56), (0, 256), (1, 48), (0x100, 80)] {
        stream.extend(data_event(id.into(), 3, 1, &vec![0xC3; length]).concat());
        expected.push((id, vec![0xC3; length]));
    }
    assert_eq!(numbers(Format::Records, &stream), [1]);
    let decoded = decode(Format::Records, &stream);
    assert_eq!((decoded.events, decoded.damage), (expected, Damage::default()));
}

#[test]
fn endless_and_unfinished_events_are_given_up() {
    let mut stream = data_event(0, 0, 0, &[1; 800]).concat();
    (1..=1000).for_each(|time| stream.extend(&sample(1, time)[0]));
    let mut decoder = Decoder::new(Format::Records);
    decoder.push(&stream, |item| panic!("{item:?}"));
    assert_eq!(decoder.damage().damaged_records, 1);
    assert!(decoder.damage().dropped_records > 1000);
}

#[test]
fn time_is_extended_and_the_clock_is_picked_up() {
    let times = [0xF000_0000, 0x1_0000_0005, 0xFFFF_FFF0, 0x1_C000_0000, 0x2_8000_0000_u64];
    let mut stream = record(0x0300_FF00, 0, 1, 25);
    times.iter().for_each(|&time| stream.extend(sample(1, time as u32).concat()));
    let decoded = decode(Format::Records, &stream);
    assert_eq!(decoded.samples.iter().map(|sample| sample.time).collect::<Vec<_>>(), times);
    assert_eq!(decoded.clock_hz, NonZeroU32::new(25));
    stream.extend(record(0x0300_FF03, 0, 50, 0));
    assert_eq!(decode(Format::Records, &stream).clock_hz, NonZeroU32::new(50));
}

#[test]
fn a_log_gives_its_own_times_and_steps_over_unknown_entries() {
    let log = [
        log_entry(2, 0xFF00, 0, &bytes_of(&[1, 400])),
        log_entry(9, 0, 0, &[7; 5]),
        log_entry(1, 0, 5 << 32 | 6, &sample_data(1, 8)),
        log_entry(3, 0, 0, &[0; 16]),
    ];
    let decoded = decode(Format::Log, &log.concat());
    assert_eq!(numbers(Format::Log, &log.concat()), [1]);
    assert_eq!((decoded.samples[0].time, decoded.clock_hz), (5 << 32 | 6, NonZeroU32::new(400)));
    assert_eq!((decoded.events.len(), decoded.damage.skipped_bytes), (2, 21));
}

#[test]
fn a_sample_is_passed_on_with_its_last_byte() {
    let mut decoder = Decoder::new(Format::Records);
    decoder.push(&[record(0x0300_FF01, 0, 0, 0), sample(1, 1).concat()].concat(), |_| {});
    assert_eq!(decoder.samples(), 1);
}

#[test]
fn other_files_are_neither_format() {
    let elf = [&b"\x7fELF\x01\x01\x01"[..], &[0; 57]].concat();
    for file in [&[][..], &[0; 64], &[0xFF; 64], &elf, b"hijkhijkhijkhijkxyzxyzxyzxyzxyz\n"] {
        assert_eq!(Format::detect(file), None);
    }
    assert_eq!(Format::detect(&record(0x0300_FF00, 0, 1, 0)), Some(Format::Records));
}

fn any_magnitude() -> impl Strategy<Value = u64> {
    let powers = (0..20_u32, 0..2_u64).prop_map(|(power, less)| 10_u64.pow(power) - less);
    prop_oneof![
        powers,
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift),
        Just(u64::MAX)
    ]
}

fn assert_json_is_decimal(cycles: u64, words: [u32; 19]) {
    let [time, qread, status, pairs @ ..] = words;
    let data = [&cycles.to_le_bytes()[..], &bytes_of(&words[1..])].concat();
    let list = |first| format!("{:?}", pairs[first..].iter().step_by(2).collect::<Vec<_>>());
    let [events, counts] = [0, 1].map(|first| list(first).replace('[', "[ ").replace(']', " ]"));
    assert_eq!(
        json(&decode(Format::Log, &log_entry(1, 0, time.into(), &data)).samples),
        format!(
            "{{ \"timestamp\": {time}, \"qread\": {qread}, \"status\": {status}, \"cycleCount\": \
             {cycles}, \"eventConfig\": {events}, \"eventCount\": {counts} }}\n"
        )
    );
}

#[test]
fn the_longest_line_and_every_group_of_four_digits_are_right() {
    assert_json_is_decimal(u64::MAX, [u32::MAX; 19]);
    for four in 0..10_000 {
        assert_json_is_decimal(u64::from(four) * 1_0001_0001_0001, [four; 19]);
    }
}

proptest! {
    #[test]
    fn json_numbers_are_decimal(cycles in any_magnitude(), words in [any_magnitude(), any_magnitude()]) {
        assert_json_is_decimal(cycles, core::array::from_fn(|place| words[place % 3 % 2] as u32));
    }

    #[test]
    fn noise_between_samples_and_the_size_of_pieces_change_nothing(
        noise in prop::collection::vec(any::<u8>(), 0..300),
        piece in 1..200_usize,
        format in prop::sample::select(vec![Format::Records, Format::Log]),
    ) {
        let file = five_samples(format).join(&noise[..]);
        prop_assert_eq!(numbers(format, &file), run_of(1..=5));
        prop_assert_eq!(decode_in_pieces(format, &file, piece), decode(format, &file));
    }
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn arms_streams_give_arms_json() {
    for name in ["plain", "mixed"] {
        let stream = reference(&format!("{name}/stream.bin"));
        assert_eq!(Format::detect(&stream[..16]), Some(Format::Records));
        let decoded = decode(Format::Records, &stream);
        assert_eq!(json(&decoded.samples).as_bytes(), reference(&format!("{name}/expected.jsonl")));
        assert_eq!(
            (decoded.damage, decoded.clock_hz),
            (Damage::default(), NonZeroU32::new(32_000_000))
        );
        assert!(decoded.samples.is_sorted_by_key(|sample| sample.time));
    }
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn eventlists_own_log_is_read() {
    let log = reference("eventlist.log");
    assert_eq!(Format::detect(&log[..16]), Some(Format::Log));
    let Decoded { events, damage, .. } = decode(Format::Log, &log);
    assert_eq!(
        events.iter().map(|(id, _)| *id).collect::<Vec<_>>(),
        [0xF000, 0xFF00, 0xFE00, 0xFE00]
    );
    assert_eq!([&events[2].1[..], &events[3].1].concat(), b"hello world\n");
    assert!(damage.is_none());
}
