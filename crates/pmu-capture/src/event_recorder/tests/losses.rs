//! The account of what did not arrive.

use core::sync::atomic::Ordering::Relaxed;

use super::foreign::{log_entry, record, sample, sample_data};
use super::*;

#[test]
fn any_mixture_of_toggle_bits_is_a_torn_record() {
    for flipped in 1..8 {
        let mut records = sample(1, 1);
        (0..3).for_each(|word| records[5][4 * word + 3] ^= (flipped >> word & 1) << 7);
        let damage = decode(Format::Records, &records.concat()).damage;
        assert_eq!(damage, Damage { dropped_records: 5, torn_records: 1, ..Damage::default() });
        assert!(!damage.is_none());
    }
}

#[test]
fn an_unfinished_sample_does_not_take_the_end_of_its_twin() {
    let (unfinished, twin, other) = (sample(1, 7), sample(9, 7), record(0x0300_0A01, 7, 0, 0));
    let stream = [&unfinished[..3], &twin[..3], &[other], &twin[3..]].concat().concat();
    assert_eq!(numbers(Format::Records, &stream), [9]);
    assert_eq!(decode(Format::Records, &stream).damage.dropped_records, 3);
}

#[test]
fn a_last_record_of_impossible_length_is_damaged_and_drops_the_others() {
    for length in [9, 0xFF] {
        let mut records = sample(1, 1);
        records[5][13] = length;
        let expected = Damage { dropped_records: 5, damaged_records: 1, ..Damage::default() };
        assert_eq!(decode(Format::Records, &records.concat()).damage, expected);
    }
}

#[test]
fn stray_bytes_are_one_damaged_stretch_and_a_cut_is_counted_apart() {
    let entry = |number| log_entry(1, 0, 1, &sample_data(number, 4));
    for (format, [first, second]) in [
        (Format::Records, [1, 2].map(|number| sample(number, 1).concat())),
        (Format::Log, [1, 2].map(entry)),
    ] {
        let file = [&first, &[0; 5][..], &second, &first[..7]].concat();
        let expected = Damage {
            damaged_records: 1,
            skipped_bytes: 5,
            truncated_bytes: 7,
            ..Damage::default()
        };
        for piece in [1, usize::MAX] {
            let Decoded { samples, damage, .. } = decode_in_pieces(format, &file, piece);
            assert_eq!((samples.len(), damage), (2, expected));
        }
    }
}

#[test]
fn whole_records_of_a_last_sample_are_dropped_and_not_cut() {
    let damage = decode(Format::Records, &sample(1, 1)[..3].concat()).damage;
    assert_eq!(damage, Damage { dropped_records: 3, ..Damage::default() });
}

#[test]
fn an_entry_that_lost_bytes_is_not_filled_from_the_next() {
    let [first, second] = [1, 2].map(|number| log_entry(1, 0, 1, &sample_data(number, 4)));
    assert_eq!(numbers(Format::Log, &[&first[..60], &second].concat()), [2]);
    // One that is in step is kept, though its data looks like the start of a sample.
    let mimic = log_entry(1, 0x0A01, 1, &first[..16]);
    assert_eq!(decode(Format::Log, &[mimic, second].concat()).events.len(), 1);
}

#[test]
fn other_events_have_the_whole_time_and_their_handler_bit() {
    let records = [sample(1, 0xF000_0000).concat(), record(0x0308_0A01, 5, 0, 0)].concat();
    let log = log_entry(2, 1 << 31 | 0x0A02, 1 << 32 | 5, &[0; 8]);
    for (format, file) in [(Format::Records, records), (Format::Log, log)] {
        let (mut decoder, mut events) = (Decoder::new(format), Vec::new());
        decoder.push(&file, |_| {});
        decoder.finish(|item| {
            if let Item::Event(event) = item {
                events.push((event.time, event.in_handler));
            }
        });
        assert_eq!(events, [(1 << 32 | 5, true)]);
    }
}

#[test]
fn a_ring_with_no_tally_is_exact_until_it_loses_a_record() {
    let mut rig: Rig = Rig::new();
    rig.write(3);
    rig.target.words[9] = 0;
    assert_eq!(rig.reader.poll(&mut rig.target, |_| Ok(())), Ok(20));
    assert_eq!(rig.reader.lost_samples(), LostSamples::Exact(0));
    rig.write(25);
    rig.poll();
    assert_eq!(rig.reader.lost_samples(), LostSamples::Likely(15));
}

#[test]
fn lost_samples_are_only_bounded_if_the_status_does_not_fit_the_records() {
    let faults: [fn(&mut Rig); 3] = [
        // With no tally: an event of another component, and a context that is out of step.
        |rig| {
            rig.target.words[9] = 0;
            *rig.slot(146 % 64, 3) |= 0x0A01;
        },
        |rig| {
            rig.target.words[9] = 0;
            rig.target.words[0] += 0x100;
        },
        // A tally of more other records than there are records.
        |rig| rig.target.words[11] = 152 + 4,
    ];
    for fault in faults {
        let mut rig: Rig = Rig::new();
        rig.write(25);
        fault(&mut rig);
        rig.poll();
        assert_eq!(rig.reader.lost_samples(), LostSamples::AtMost(15));
    }
}

#[test]
fn the_tally_holds_past_half_of_the_index() {
    let mut rig: Rig = Rig::new();
    rig.ring.memory.status[1].store(2 + (6 << 29), Relaxed);
    rig.reader = RingReader::new(rig.layout);
    for lost in [1, 2] {
        rig.write(11);
        rig.poll();
        assert_eq!(rig.reader.lost_samples(), LostSamples::Exact((1 << 29) + lost));
    }
}

#[test]
fn each_late_slot_is_waited_for_afresh() {
    let mut rig: Rig = Rig::new();
    for slot in [2, 14, 26] {
        rig.write(2);
        *rig.slot(slot, 3) ^= 1 << 26;
        (0..4).for_each(|_| drop(rig.poll()));
        *rig.slot(slot, 3) ^= 1 << 26;
        assert_eq!(rig.poll(), run_of(1..=rig.written));
    }
}
