//! What Arm's tools rely on in the writer, and our own reader can do without.

use core::sync::atomic::Ordering::Relaxed;

use super::*;

#[test]
fn each_sample_has_the_next_context_and_the_status_counts_wraps_of_time() {
    let mut rig: Rig = Rig { tick: 1 << 31, ..Rig::new() };
    rig.write(9);
    let contexts: Vec<_> = (0..9).map(|sample| *rig.slot(2 + 6 * sample, 3) >> 16 & 7).collect();
    assert_eq!(contexts, [0, 1, 2, 3, 4, 5, 6, 7, 0]);
    assert_eq!([rig.target.words[0] & 0xFFFF, rig.target.words[4]], [0x0901, 4]);
}

#[test]
fn a_slot_is_first_made_valid_and_locked_with_its_old_toggle() {
    let mut rig = Rig::<8, 4>::new();
    let info_word = rig.layout.ring_address() as u32 + 2 * 16 + 12;
    for expected in [0x0C00_0000, 0x8C10_0000] {
        (0..8).for_each(|_| rig.writer.event(0x0A01, [0; 2]));
        let first = STORES.take().into_iter().find(|&(address, _)| address == info_word);
        assert_eq!(first, Some((info_word, expected)));
    }
}

#[test]
fn a_warm_restart_keeps_the_context_and_unlocks_the_unfinished_slots_as_invalid() {
    let mut rig: Rig = Rig::new();
    rig.write(3);
    // The reset came before the last sample was counted as complete.
    rig.ring.memory.status[2].store(14, Relaxed);
    rig.ring.open(CLOCK);
    rig.target.catch_up();
    let valid: Vec<_> = (13..=20).map(|slot| *rig.slot(slot, 3) >> 26 & 3).collect();
    assert_eq!(valid, [2, 0, 0, 0, 0, 0, 0, 2]);
    assert_eq!(rig.target.words[0], u32::from(rig.layout.crc) << 16 | 0x0301);
    assert_eq!(rig.target.words[1..4], [22, 16, 6]);
}
