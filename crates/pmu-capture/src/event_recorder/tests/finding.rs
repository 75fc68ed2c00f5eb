use super::*;

const INFO: [u32; 6] = [0x0101_0001, 64, 0x2100_0130, 0x2100_00A4, 0x2100_0080, 3];

fn target_with(base: u32, bytes: &[u8]) -> Target {
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    Target { base, words, pace: Box::new(|| 0), transfers: 0 }
}

fn read_dump(image: &[u8], base: u32) -> (Vec<u8>, RingReader) {
    let (mut target, mut output) = (target_with(base, image), Vec::new());
    let mut reader = RingReader::new(scan(image, base.into()).unwrap());
    reader.finish(&mut target, append_to(&mut output)).unwrap();
    (output, reader)
}

#[test]
fn an_info_block_needs_exactly_its_24_bytes() {
    let layout = Layout::from_info(&bytes_of(&INFO)).unwrap();
    // The CRC is the one that Arm's recorder stored for this block.
    assert_eq!(layout, Layout { slots: 64, ring: 0x2100_0130, status: 0x2100_0080, crc: 0x3F91 });
    assert_eq!(Layout::from_info(&bytes_of(&INFO)[..23]), Err(RingError::ShortInfo(23)));
}

#[test]
fn impossible_info_blocks_are_refused() {
    for (word, value, error) in [
        (0, 0x0101_0002, RingError::UnknownProtocol(2, 0x0101)),
        (0, 0x0200_0001, RingError::UnknownProtocol(1, 0x0200)),
        (1, 0, RingError::BadSize(0)),
        (1, 48, RingError::BadSize(48)),
        (1, 1 << 31, RingError::BadSize(1 << 31)),
        (2, 0xFFFF_FF00, RingError::BadAddress(0xFFFF_FF00)),
        (4, 0x2100_0081, RingError::BadAddress(0x2100_0081)),
    ] {
        let mut info = INFO;
        info[word] = value;
        assert_eq!(Layout::from_info(&bytes_of(&info)), Err(error));
    }
}

#[test]
fn the_targets_info_block_must_be_the_elf_files() {
    let info = bytes_of(&INFO);
    let mut target = target_with(0x100, &info);
    assert_eq!(Layout::confirm(&mut target, 0x100, &info).ok(), Layout::from_info(&info).ok());
    assert_eq!(Layout::confirm(&mut target, 0x104, &info), Err(RingError::Transfer("unmapped")));
    for word in 0..6 {
        target.words[word] ^= 64;
        assert_eq!(Layout::confirm(&mut target, 0x100, &info), Err(RingError::Mismatch(0x100)));
        target.words[word] ^= 64;
    }
}

#[test]
fn a_dump_with_no_info_block_is_read_whenever_the_target_stopped() {
    for samples in (1..40).chain([170, 171, 400]) {
        for stores in [0, 2, 5, 20, 28] {
            let mut rig: Rig = Rig::new();
            rig.write(samples);
            rig.queue(1);
            rig.target.run(stores);
            let image = [vec![0xFF; 100], bytes_of(&rig.target.words), vec![0; 2000]].concat();
            let (output, _) = read_dump(&image, rig.target.base - 100);
            // Slots that are claimed but not yet written leave the bounds in doubt, so a whole
            // sample that is still in them may be read too.
            let (found, known) = (numbers(Format::Records, &output), rig.finish());
            let with_claimed = stores != 0 && found == run_of(known[0] - 1..=samples);
            assert!(found == known || with_claimed, "{samples}, {stores}: {found:?}");
        }
    }
}

#[test]
fn an_info_block_in_the_image_gives_the_true_size() {
    let rig: Rig = Rig::new();
    let image = [bytes_of(&rig.target.words), bytes_of(&rig.ring.info())].concat();
    assert_eq!(scan(&image, rig.target.base.into()), Some(rig.layout));
}

#[test]
fn an_image_without_a_status_or_without_its_ring_has_nothing() {
    let mut rig: Rig = Rig::new();
    rig.write(30);
    let (image, base) = (bytes_of(&rig.target.words), u64::from(rig.target.base));
    assert_eq!(scan(&image[64..], base + 64), None);
    assert_eq!(scan(&image[..176], base), None);
    assert_eq!(scan(&image, u64::MAX - 63), None);
}

#[test]
#[ignore = "needs the reference data; .ci/run runs it"]
fn arms_dumps_give_their_last_samples_with_or_without_an_info_block() {
    for (name, kept, lost) in
        [("plain", 10, LostSamples::Likely(15)), ("mixed", 7, LostSamples::AtMost(44))]
    {
        let file = |file: &str| reference(&format!("{name}/{file}"));
        let dump = file("dump.bin");
        let info = dump.windows(8).position(|start| start == bytes_of(&INFO[..2])).unwrap();
        let mut bare = dump.clone();
        bare[info..info + INFO_BYTES].fill(0);
        assert_eq!(scan(&bare, 0x2100_0000), scan(&dump, 0x2100_0000));

        let (output, reader) = read_dump(&bare, 0x2100_0000);
        assert!(file("stream.bin").ends_with(&output));
        let samples = decode(Format::Records, &output).samples;
        assert!(file("expected.jsonl").ends_with(json(&samples).as_bytes()));
        assert_eq!((samples.len(), reader.lost_samples()), (kept, lost));
    }
}
