//! What the decoder knows about one ring: its boots, its sources, and what it should have had.

use alloc::vec::Vec;

use super::held::Held;
use super::ledger::{Ledger, Output, Take};
use super::profile::ProfileState;
use super::source::SourceState;
use super::{Origin, Statistics, format_1};
use crate::format::{Header, Kind};
use crate::record::RingRecord;

#[derive(Debug)]
pub(super) struct RingState {
    boot: Boot,
    /// Whether a ring record has been passed, and not just looked ahead at.
    announced: bool,
    /// The position of the next word, in bytes, since damage need not be whole words.
    offset: u64,
    /// The position and header of the last record that can tell this boot from another.
    witness: Option<(u32, Header)>,
    download: Option<Download>,
    /// Everything before the last restart, and the damage since.
    past: Statistics,
}

/// A download that has not yet reached the witness, so that it may repeat an earlier one.
#[derive(Debug)]
struct Download {
    latest: RingRecord,
    records: Held,
}

impl RingState {
    pub fn new(record: &RingRecord, version: u32) -> Self {
        Self {
            boot: Boot::new(record, version, 0),
            announced: false,
            offset: 0,
            witness: None,
            download: None,
            past: Statistics::default(),
        }
    }

    pub fn statistics(&self) -> Statistics {
        self.past + self.boot.statistics()
    }

    pub fn is_format_1(&self) -> bool {
        self.boot.version == 1
    }

    pub fn update(&mut self, record: &RingRecord, version: u32, take: Take<'_>) {
        let RingRecord { flags, damaged_words, .. } = *record;
        let is_another_boot = (version, record.boot) != (self.boot.version, self.boot.stamp);
        if flags.fresh() || flags.attached() || is_another_boot {
            self.end_download(take);
            let Ledger { samples, spans, hits, .. } = self.boot.ledger;
            let has_items = [samples, spans, hits].iter().any(|it| it.received + it.decoded != 0)
                || self.boot.format_1.awaits_check();
            if flags.fresh() || is_another_boot {
                if self.announced || has_items {
                    self.restart(record, version, take);
                }
            } else if self.witness.is_some() {
                self.download = Some(Download { latest: *record, records: Held::default() });
            } else if has_items {
                self.restart(record, version, take);
            }
        }
        (self.announced, self.offset) = (true, 4 * u64::from(record.position));
        match &mut self.download {
            Some(download) => {
                download.latest = *record;
                if flags.gap() {
                    download.records.note_gap();
                }
            }
            None => {
                self.boot.hear(record);
                if flags.gap() {
                    self.boot.break_off();
                }
            }
        }
        if damaged_words != 0 {
            self.note_damage();
            self.past.damaged += 1;
            self.past.damaged_bytes += 4 * u64::from(damaged_words);
        }
        self.past.torn += u64::from(flags.torn());
    }

    fn restart(&mut self, record: &RingRecord, version: u32, take: Take<'_>) {
        self.boot.close(take);
        self.past = self.statistics() + Statistics { restarts: 1, ..Statistics::default() };
        self.boot = Boot::new(record, version, self.boot.origin.restarts.saturating_add(1));
        self.witness = None;
    }

    /// A download that does not have the witness in its place is of another boot.
    fn end_download(&mut self, take: Take<'_>) {
        let Some(Download { latest, records }) = self.download.take() else { return };
        self.restart(&latest, self.boot.version, take);
        self.boot.hear(&latest);
        for (_, header, body) in records.entries() {
            if header.and_then(|header| self.boot.record(header, body, take)).is_none() {
                self.boot.break_off();
            }
        }
    }

    /// Whether a record at `position` repeats an earlier download, or still may.
    fn repeats(&mut self, position: u32, header: Header, body: &[u32], take: Take<'_>) -> bool {
        let (Some(download), Some(witness)) = (&mut self.download, self.witness) else {
            return false;
        };
        let ahead = position.wrapping_sub(witness.0) as i32;
        if ahead < 0 {
            download.records.push(header, body);
            return true;
        }
        let (latest, is_witness) = (download.latest, (position, header) == witness);
        let is_hidden = ahead > 0 && download.records.ends_in_gap && self.boot.can_reach(&latest);
        if !is_witness && !is_hidden {
            self.end_download(take);
            return false;
        }
        // Where a gap hides the witness nothing is repeated, but nothing proves that a run goes on.
        if is_hidden {
            self.boot.close(take);
        }
        self.download = None;
        self.boot.hear(&latest);
        is_witness
    }

    /// Takes a record's words after its header, and says whether they made sense.
    pub fn record(&mut self, header: Header, body: &[u32], take: Take<'_>) -> bool {
        let position = (self.offset / 4) as u32;
        self.boot.has_gap |= !self.announced;
        if !self.repeats(position, header, body, take) {
            if self.boot.record(header, body, take).is_none() {
                return false;
            }
            if self.announced && header.is_witness() {
                self.witness = Some((position, header));
            }
        }
        self.pass_over(4 * header.words() as usize);
        true
    }

    pub fn pass_over(&mut self, bytes: usize) {
        self.offset += bytes as u64;
    }

    pub fn note_damage(&mut self) {
        match &mut self.download {
            Some(download) => download.records.note_gap(),
            None => self.boot.note_damage(),
        }
    }

    /// The size of the records that wait.
    pub fn held_words(&self) -> usize {
        self.boot.held_words() + self.download.as_ref().map_or(0, |it| it.records.words())
    }

    /// Frees the records that wait. They are passed on unchecked, or else lost.
    pub fn stop_waiting(&mut self, take: Take<'_>) {
        match &mut self.download {
            Some(download) if download.records.words() > self.boot.held_words() => {
                download.records.clear();
                download.records.note_gap();
            }
            _ => self.boot.stop_waiting(take),
        }
    }

    /// Ends every run.
    pub fn close(&mut self, take: Take<'_>) {
        self.end_download(take);
        self.boot.close(take);
    }
}

/// A ring's sources from one restart of the target to the next.
#[derive(Debug, Default)]
struct Boot {
    origin: Origin,
    version: u32,
    stamp: u32,
    keeps_oldest: bool,
    /// Whether records may be missing before those of a source that has not been seen yet.
    has_gap: bool,
    ledger: Ledger,
    unknown_records: u64,
    sources: Vec<SourceState>,
    format_1: format_1::Sources,
    profiles: [ProfileState; 16],
    /// The least that the next hit's number can be, once a description has given one.
    next_hit: Option<u32>,
}

impl Boot {
    fn new(record: &RingRecord, version: u32, restarts: u32) -> Self {
        let RingRecord { core, clock_hz, flags, boot: stamp, .. } = *record;
        let origin = Origin { core, clock_hz, simulated: flags.simulated(), restarts };
        let (keeps_oldest, has_gap) = (flags.keeps_oldest(), !flags.fresh() && !flags.attached());
        Self { origin, version, stamp, keeps_oldest, has_gap, ..Self::default() }
    }

    fn statistics(&self) -> Statistics {
        let held = self.sources.iter().map(SourceState::held);
        let [held_samples, held_spans] =
            held.fold([self.format_1.held(), 0], |[a, b], [c, d]| [a + c, b + d]);
        let Ledger { samples, spans, hits, unchecked } = self.ledger;
        Statistics {
            samples: samples.decoded,
            lost_samples: samples.lost(held_samples),
            spans: spans.decoded,
            lost_spans: spans.lost(held_spans),
            hits: hits.decoded,
            lost_hits: hits.lost(self.profiles.iter().map(ProfileState::held).sum()),
            unchecked,
            unknown_records: self.unknown_records,
            ..Statistics::default()
        }
    }

    fn hear(&mut self, record: &RingRecord) {
        self.ledger.samples.hear(record.samples);
        self.ledger.spans.hear(record.spans);
        self.ledger.hits.hear(record.hits);
    }

    /// Whether the counts in `record` can be later ones of this boot.
    fn can_reach(&self, record: &RingRecord) -> bool {
        let Ledger { samples, spans, hits, .. } = self.ledger;
        [(samples, record.samples), (spans, record.spans), (hits, record.hits)]
            .iter()
            .all(|(account, later)| later.wrapping_sub(account.offered() as u32) as i32 >= 0)
    }

    /// Any number of records is missing.
    fn break_off(&mut self) {
        self.note_damage();
        self.format_1.break_off();
        self.profiles.iter_mut().for_each(ProfileState::doubt_description);
    }

    fn note_damage(&mut self) {
        self.has_gap = true;
        self.sources.iter_mut().for_each(SourceState::note_gap);
        self.format_1.note_damage();
    }

    fn held_words(&self) -> usize {
        let sources = self.sources.iter().map(SourceState::held_words);
        let profiles = self.profiles.iter().map(ProfileState::held_words);
        self.format_1.held_words() + sources.chain(profiles).sum::<usize>()
    }

    fn stop_waiting(&mut self, take: Take<'_>) {
        let Self { origin, keeps_oldest, .. } = *self;
        let out = &mut Output { origin, keeps_oldest, ledger: &mut self.ledger, take };
        self.sources.iter_mut().for_each(|source| source.stop_waiting(out));
        self.format_1.stop_waiting(out);
        let waiting = self.profiles.iter_mut().filter(|profile| profile.held() != 0);
        waiting.for_each(ProfileState::doubt_description);
    }

    fn close(&mut self, take: Take<'_>) {
        let Self { origin, keeps_oldest, .. } = *self;
        let out = &mut Output { origin, keeps_oldest, ledger: &mut self.ledger, take };
        self.sources.iter_mut().for_each(|source| source.close(out));
        self.format_1.close(out);
        self.profiles.iter_mut().for_each(ProfileState::doubt_description);
    }

    /// `None` if the record makes no sense.
    fn record(&mut self, header: Header, body: &[u32], take: Take<'_>) -> Option<()> {
        let Self { origin, keeps_oldest, .. } = *self;
        let out = &mut Output { origin, keeps_oldest, ledger: &mut self.ledger, take };
        let number = header.source() as usize;
        self.next_hit = match (header.kind(), self.version) {
            (Some(Kind::Profile), _) => Some(self.profiles.get_mut(number)?.describe(body, out)?),
            (Some(kind @ (Kind::PlainHit | Kind::Hit)), _) => {
                self.profiles
                    .get_mut(number)?
                    .hit(kind == Kind::PlainHit, body, out)
                    .then_some(())?;
                self.next_hit.map(|next| next.wrapping_add(1))
            }
            (Some(Kind::Setup | Kind::Sample | Kind::Span), 1) => {
                return self.format_1.record(header, body, out);
            }
            (None, _) | (_, 1) => {
                self.unknown_records += 1;
                return Some(());
            }
            _ => {
                let new = || SourceState::new(self.has_gap);
                self.sources.resize_with(self.sources.len().max(number + 1), new);
                return self.sources.get_mut(number)?.record(header, body, out);
            }
        };
        self.next_hit.into_iter().for_each(|next| out.ledger.hits.hear(next));
        Some(())
    }
}
