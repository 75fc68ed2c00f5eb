//! Finds a ring in a memory image, with no ELF file.

use alloc::vec::Vec;

use super::stored::Record;
use crate::event_recorder::layout::{MAX_SLOTS, MIN_SLOTS, SIGNATURE, status, words_at};
use crate::event_recorder::record::lap_of;
use crate::event_recorder::{Layout, RECORD_BYTES};

/// Bounds the work on an image that is full of signatures.
const MAX_CANDIDATES: usize = 16;

/// Finds the ring in `image`, which is the target's memory from the address `base`.
///
/// It looks for a status block, and then for an info block that points at it and has its CRC. The
/// info block usually lives in flash, so failing that it takes the slots whose laps best fit the
/// status. A ring that has not yet wrapped then seems no larger than its records need, which suits
/// a dump but not a running target.
pub fn scan(image: &[u8], base: u64) -> Option<Layout> {
    let image = Image { bytes: image, base };
    let statuses: Vec<_> = image
        .blocks::<{ status::WORDS }>(64)
        .filter(|(_, words)| words[status::SIGNATURE] == SIGNATURE)
        .map(|(address, words)| {
            (address, (words[status::STATE] >> 16) as u16, words[status::INDEX])
        })
        .take(MAX_CANDIDATES)
        .collect();
    let described = |&(status, crc, _): &_| {
        let infos = image.blocks(4).filter_map(|(_, info)| Layout::from_words::<()>(info).ok());
        infos.into_iter().find(|layout| (layout.status, layout.crc) == (status, crc))
    };
    let inferred = |&(status, crc, index): &_| {
        image.best_fit(index).map(|(ring, slots)| Layout { slots, ring, status, crc })
    };
    statuses.iter().find_map(described).or_else(|| statuses.iter().find_map(inferred))
}

struct Image<'a> {
    bytes: &'a [u8],
    base: u64,
}

impl Image<'_> {
    /// The `N` words at each address that is a multiple of `alignment`.
    fn blocks<const N: usize>(&self, alignment: usize) -> impl Iterator<Item = (u64, [u32; N])> {
        let offsets = (self.base.wrapping_neg() as usize % alignment..).step_by(alignment);
        offsets.map_while(|at| Some((self.base.checked_add(at as u64)?, words_at(self.bytes, at)?)))
    }

    /// The address and size of the ring that holds most of the records before `index`.
    fn best_fit(&self, index: u32) -> Option<(u64, u32)> {
        let (origin, _) = self.blocks::<4>(RECORD_BYTES).next()?;
        let laps: Vec<_> = (self.blocks(RECORD_BYTES).map(|(_, words)| Record(words)))
            .map(|record| record.is_whole().then(|| record.info().lap() as u8))
            .collect();
        let sizes = MIN_SLOTS.ilog2()..=MAX_SLOTS.ilog2();
        // Of equals, `max_by_key` takes the last, which here is the smallest.
        let fits = sizes.rev().filter_map(|bits| Some((best_start(&laps, index, bits)?, bits)));
        let ((_, start), bits) = fits.max_by_key(|&((margin, _), _)| margin)?;
        Some((origin + (start * RECORD_BYTES) as u64, 1 << bits))
    }
}

/// The best ring of this size in which most slots fit: by what margin they do, and its start.
fn best_start(laps: &[Option<u8>], index: u32, slot_bits: u32) -> Option<(usize, usize)> {
    let slots = 1 << slot_bits;
    let (newer, filled) = (index as usize % slots, slots.min(index as usize));
    let (new_lap, old_lap) = (lap_of(index, slot_bits), lap_of(index, slot_bits).wrapping_sub(1));
    let has = |place: usize, lap: u32| usize::from(laps.get(place) == Some(&Some(lap as u8 & 0xF)));
    let last_start = laps.len().checked_sub(slots)?;
    let mut matches: usize =
        (0..filled).map(|slot| has(slot, if slot < newer { new_lap } else { old_lap })).sum();
    let fits = (0..=last_start).map(|start| {
        let fit = (matches, start);
        matches += has(start + newer, new_lap) + has(start + filled, old_lap);
        matches -= has(start, new_lap) + has(start + newer, old_lap);
        fit
    });
    // Unfinished records make earlier starts fit as well as the true one, so the last is taken.
    let (matches, start) = fits.max()?;
    Some(((2 * matches).checked_sub(filled + 1)?, start))
}
