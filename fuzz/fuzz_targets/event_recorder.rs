//! Event Recorder files, rings in changing memory, and the search for a ring.
#![no_main]

use arbitrary::Arbitrary;
use ethosu_pmu::Product;
use libfuzzer_sys::fuzz_target;
use pmu_capture::event_recorder::*;
use pmu_fuzz::memory::{Change, Memory};
use pmu_fuzz::recorder::{self, Data, Part};
use pmu_fuzz::{Cuts, analysis, bytes_of};
use pmu_report::input::Options;

#[derive(Arbitrary, Debug)]
enum Case<'a> {
    File { is_log: bool, cuts: Cuts, parts: Vec<Part<'a>> },
    Report { is_u85: bool, parts: Vec<Part<'a>> },
    Ring { firmware: Firmware, changes: Vec<Change> },
    Search { firmware: Firmware, base: Option<u64>, changes: Vec<Change>, skip: u8 },
}

fuzz_target!(|case: Case<'_>| match case {
    Case::File { is_log, cuts, parts } => {
        file(if is_log { Format::Log } else { Format::Records }, cuts, &parts);
    }
    Case::Report { is_u85, parts } => {
        let npu = Some(if is_u85 { Product::U85 } else { Product::U55 });
        let file = recorder::file(Format::Records, &parts);
        analysis::check(&file, &Options { npu, ..Options::default() }, &analysis::DATABASE);
    }
    Case::Ring { firmware, changes } => ring(&firmware, changes),
    Case::Search { firmware, base, changes, skip } => search(&firmware, base, changes, skip),
});

#[derive(Debug, Default, PartialEq)]
struct Decoded {
    samples: Vec<Sample>,
    events: Vec<(u64, u16, Vec<u8>)>,
    damage: Damage,
}

fn decode<'a>(format: Format, pieces: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    let (mut decoder, mut decoded) = (Decoder::new(format), Decoded::default());
    let mut keep = |item: Item<'_>| match item {
        Item::Sample(sample) => decoded.samples.push(*sample),
        Item::Event(event) => decoded.events.push((event.time, event.id, event.data.into())),
    };
    pieces.into_iter().for_each(|piece| decoder.push(piece, &mut keep));
    decoder.finish(&mut keep);
    assert_eq!(decoder.samples(), decoded.samples.len() as u64);
    Decoded { damage: decoder.damage(), ..decoded }
}

fn is_sample(event: &recorder::Event) -> bool {
    matches!(event.data, Data::Sample { .. })
}

fn file(format: Format, cuts: Cuts, parts: &[Part<'_>]) {
    let bytes = recorder::file(format, parts);
    let detected = Format::detect(&bytes);
    let decoded = decode(format, [&bytes[..]]);
    assert_eq!(decoded, decode(format, cuts.pieces(&bytes)));

    let items = decoded.samples.len() + decoded.events.len();
    let unused = (decoded.damage.skipped_bytes + decoded.damage.truncated_bytes) as usize;
    assert!(items * RECORD_BYTES + unused <= bytes.len());
    if parts.iter().all(|part| matches!(part, Part::Whole(_))) {
        assert_eq!((items, decoded.damage), (parts.len(), Damage::default()));
        if matches!(parts.first(), Some(Part::Whole(event)) if is_sample(event)) {
            assert_eq!(detected, Some(format));
        }
    }
    if let Some(sample) = decoded.samples.last() {
        let mut json = Vec::new();
        sample.append_json(&mut json);
        let Sample { time, cycles, qread, status, .. } = *sample;
        let start = format!(
            r#"{{ "timestamp": {}, "qread": {qread}, "status": {status}, "cycleCount": {cycles}, "#,
            time as u32
        );
        assert!(json.starts_with(start.as_bytes()) && json.ends_with(b" ] }\n"));
    }
}

/// A status block, an info block and the slots, one after another.
#[derive(Arbitrary, Debug)]
struct Firmware {
    size: u8,
    keeps_tally: bool,
    events: Vec<recorder::Event>,
}

const BASE: u32 = 0x2000_0000;
const INFO_WORD: usize = 12;
const FIRST_SLOT_WORD: usize = 20;

impl Firmware {
    fn slots(&self) -> u32 {
        8 << (self.size % 4)
    }

    fn info(&self) -> [u32; 6] {
        [0x0101_0001, self.slots(), BASE + 4 * FIRST_SLOT_WORD as u32, 0, BASE, 3]
    }

    /// The memory at the start, with a future state for each event.
    fn memory(&self) -> Memory {
        let crc = bytes_of(&self.info()).into_iter().fold(0xFFFF, |crc: u16, byte| {
            (0..8).fold(crc ^ u16::from(byte) << 8, |crc, _| crc << 1 ^ (0x1021 * (crc >> 15)))
        });
        let tally = if self.keeps_tally { u32::from_le_bytes(*b"PMUt") } else { 0 };
        let mut words =
            vec![u32::from(crc) << 16, 0, 0, 0, 0, 1000, 0, 1, 0xE1A5_276B, tally, 6, 0];
        words.extend(self.info());
        words.resize(FIRST_SLOT_WORD + 4 * self.slots() as usize, 0);
        let mut memory = Memory { base: BASE.into(), words: words.clone(), ..Memory::default() };
        for event in &self.events {
            for record in event.records() {
                let (lap, slot) = (words[1] / self.slots() % 16, words[1] % self.slots());
                let mut record = record.map(|word| word ^ lap << 31);
                record[3] |= lap << 20;
                words[FIRST_SLOT_WORD + 4 * slot as usize..][..4].copy_from_slice(&record);
                words[1] += 1;
                words[11] += u32::from(!is_sample(event));
            }
            memory.future.push_back(words.clone());
        }
        memory
    }
}

fn ring(firmware: &Firmware, changes: Vec<Change>) {
    let is_honest = changes.iter().all(|it| matches!(it, Change::Nothing | Change::Run));
    let mut memory = Memory { changes: changes.into(), ..firmware.memory() };
    let address = memory.base + 4 * INFO_WORD as u64;
    let Ok(layout) = Layout::confirm(&mut memory, address, &bytes_of(&firmware.info())) else {
        return assert!(!is_honest);
    };
    let (mut reader, mut output) = (RingReader::new(layout), Vec::new());
    let mut is_last = false;
    while !is_last {
        (is_last, memory.words_read) = (memory.changes.is_empty(), 0);
        let before = output.len();
        let emit = |bytes: &[u8]| {
            output.extend(bytes);
            Ok(())
        };
        let result =
            if is_last { reader.finish(&mut memory, emit) } else { reader.poll(&mut memory, emit) };
        assert!(result.is_ok() || !is_honest);
        assert!(output.len() - before <= layout.slots() as usize * RECORD_BYTES);
        assert!(memory.words_read <= 8 * layout.slots() as usize + 200);
        reader.lost_samples();
    }
    let decoded = decode(Format::Records, [&output[..]]);
    assert_eq!((decoded.damage.torn_records, decoded.damage.truncated_bytes), (0, 0));
    if is_honest {
        let passed = (output.len() / RECORD_BYTES) as u64;
        assert_eq!(passed + reader.losses().records(), u64::from(memory.words[1]));
        let written = &firmware.events[..firmware.events.len() - memory.future.len()];
        let samples = written.iter().filter(|event| is_sample(event));
        let lost = (samples.clone().count() - decoded.samples.len()) as u64;
        // A tally is of one width of sample.
        let is_narrow = samples.clone().all(|event| event.records().len() == 6);
        match reader.lost_samples() {
            LostSamples::Exact(count) if is_narrow => assert_eq!(count, lost),
            LostSamples::AtMost(most) => assert!(lost <= most),
            _ => {}
        }
    }
}

fn search(firmware: &Firmware, base: Option<u64>, changes: Vec<Change>, skip: u8) {
    let mut memory = firmware.memory();
    changes.into_iter().for_each(|change| drop(memory.apply(change)));
    let image = [&vec![0; skip.into()], &bytes_of(&memory.words)[..]].concat();
    let base = base.unwrap_or(memory.base - u64::from(skip));
    // The command is slow, so it gets few of the images.
    if skip == 1 {
        pmu_fuzz::check_dump(base, &image);
    }
    let Some(layout) = scan(&image, base) else { return };
    assert!(layout.status_address() - base < image.len() as u64);
    if layout.ring_address().checked_sub(base).is_some_and(|at| at < image.len() as u64) {
        memory.base = base.wrapping_add(skip.into());
        let _ = RingReader::new(layout).finish(&mut memory, |_| Ok(()));
    }
}
