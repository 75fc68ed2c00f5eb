//! A ring in memory that changes between any two reads, and the search for rings in a dump.
#![no_main]

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use pmu_capture::RingReader;
use pmu_capture::decode::Decoder;
use pmu_capture::format::MAX_RECORD_WORDS;
use pmu_fuzz::capture::{self, CLAIM, CONTROL_WORDS, HEAD};
use pmu_fuzz::memory::{Change, Memory, Unreadable};
use pmu_fuzz::{analysis, bytes_of};

const BASE: u64 = 0x2000_0000;
const RING_KIND: u32 = 1;

#[derive(Arbitrary, Debug)]
enum Case {
    Live {
        firmware: Firmware,
        spare_words: u8,
        failing_output: Option<u8>,
        changes: Vec<Change>,
    },
    /// Its `chance` keeps this slow case rare.
    Dump {
        chance: u8,
        base: Option<u64>,
        skip: u8,
        cores: Vec<(Firmware, Vec<Change>)>,
    },
}

fuzz_target!(|case: Case| match case {
    Case::Live { firmware, spare_words, failing_output, changes } => {
        live(&firmware, MAX_RECORD_WORDS + usize::from(spare_words), failing_output, changes);
    }
    Case::Dump { chance: ..32, base, skip, cores } => dump(base.unwrap_or(BASE), skip, cores),
    Case::Dump { .. } => {}
});

#[derive(Arbitrary, Debug)]
struct Firmware {
    size: u8,
    /// Where a ring that has long been running stands, counted back from the wrap of positions.
    before_wrap: Option<u8>,
    /// The kind and length of each record, and whether a reader may come after it.
    records: Vec<(u8, u8, bool)>,
}

impl Firmware {
    fn words(&self) -> usize {
        128 << (self.size % 3)
    }

    /// Each word after a header has the record's number, and a length that no header can have.
    fn records(&self) -> impl Iterator<Item = Vec<u32>> {
        (1..).zip(&self.records).map(|(number, &(kind, length, _))| {
            let mut record = vec![number << 8; 2 + usize::from(length) % (self.words() / 2 - 2)];
            record[0] = (RING_KIND + 1 + u32::from(kind % 8)) << 12;
            capture::seal(&mut record);
            record
        })
    }

    /// The memory at the start, with future states in the middle of records and between them.
    fn memory(&self) -> Memory {
        let mut words = capture::ring(self.words(), &[]);
        words[HEAD..=CLAIM].fill(u32::from(self.before_wrap.unwrap_or(0)).wrapping_neg());
        let mut memory = Memory { base: BASE, words: words.clone(), ..Memory::default() };
        for (record, &(.., pauses)) in self.records().zip(&self.records) {
            let head = words[HEAD];
            words[CLAIM] = head.wrapping_add(record.len() as u32);
            for (position, word) in (head as usize..).zip(record) {
                words[CONTROL_WORDS + position % self.words()] = word;
            }
            memory.future.extend(pauses.then(|| words.clone()));
            words[HEAD] = words[CLAIM];
            memory.future.extend(pauses.then(|| words.clone()));
        }
        memory.future.push_back(words);
        memory
    }
}

fn live(
    firmware: &Firmware,
    buffer_words: usize,
    failing_output: Option<u8>,
    changes: Vec<Change>,
) {
    let is_honest = |it: &Change| matches!(it, Change::Nothing | Change::Run | Change::Failure);
    let is_honest = changes.iter().all(is_honest);
    let mut memory = Memory { changes: changes.into(), ..firmware.memory() };
    let (mut reader, mut buffer) = (RingReader::new(BASE), vec![0; buffer_words]);
    let (mut output, mut emitted, mut is_last) = (Vec::new(), 0, false);
    while !is_last {
        (is_last, memory.words_read) = (memory.changes.is_empty(), 0);
        let passed = reader.poll(&mut memory, &mut buffer, |words| {
            let mut records = capture::records(words);
            records.iter_mut().for_each(|record| capture::seal(record));
            assert_eq!(records.concat(), words, "only whole records are passed on");
            emitted += 1;
            if failing_output.is_some_and(|failing| emitted == u32::from(failing)) {
                return Err(Unreadable);
            }
            output.extend(records);
            Ok(())
        });
        assert!(passed.unwrap_or(0) <= reader.words());
        assert!(memory.words_read <= 100 + buffer_words * (reader.words() + 1));
    }

    let mut decoder = Decoder::new();
    let decoded = decoder.push(&bytes_of(&output.concat()), &mut analysis::check_item);
    let decoded = decoded.and_then(|()| decoder.finish(&mut analysis::check_item));
    assert!(decoded.is_ok() || output.is_empty() || !is_honest);
    if is_honest {
        // Records come in order, none twice, and a ring record owns up to any that are missing.
        const GAP: u32 = 1 << 9;
        // A reader that attaches just after positions wrap cannot know of the records before that.
        let (mut written, mut told_of_gap) = (firmware.records(), firmware.before_wrap.is_some());
        for record in output {
            if record[0] >> 12 & 0xF == RING_KIND {
                told_of_gap |= record[4] & GAP != 0;
            } else {
                let missing = written.position(|own| own == record).expect("a false record");
                assert!(std::mem::take(&mut told_of_gap) || missing == 0);
            }
        }
    }
}

fn dump(base: u64, skip: u8, cores: Vec<(Firmware, Vec<Change>)>) {
    let mut image = vec![0; skip.into()];
    for (firmware, changes) in cores {
        let mut memory = firmware.memory();
        changes.into_iter().for_each(|change| drop(memory.apply(change)));
        image.extend(bytes_of(&memory.words));
    }
    pmu_fuzz::check_dump(base, &image);
}
