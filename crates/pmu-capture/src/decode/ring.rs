//! What the decoder knows about one ring: its sources, and the samples that it should have had.

use super::profile::ProfileState;
use super::source::{Continuity, SourceState};
use super::{Item, Origin, Span, Statistics};
use crate::format::Kind;
use crate::record::{Fields, RingRecord, SourceRecord};

#[derive(Debug)]
pub(super) struct RingState {
    origin: Origin,
    sources: [SourceState; 16],
    continuity: Continuity,
    samples: Ledger,
    spans: Ledger,
    profiles: [ProfileState; 16],
    hits: Ledger,
    /// The least that the next hit's number can be, once a description has given one.
    next_hit: Option<u32>,
    /// Whether a ring record has been passed, and not just looked ahead at.
    announced: bool,
    /// Everything before the last restart, and the damage since.
    past: Statistics,
}

/// Records that the target offered, against those that were decoded.
#[derive(Clone, Copy, Debug, Default)]
struct Ledger {
    offered: Option<u64>,
    decoded: u64,
}

impl Ledger {
    /// Takes a 32-bit count of offered records, which may be a little out of date.
    fn hear(&mut self, offered: u32) {
        self.offered = Some(self.offered.map_or(offered.into(), |known| {
            let ahead = offered.wrapping_sub(known as u32) as i32;
            known.saturating_add(ahead.max(0) as u64)
        }));
    }

    fn lost(&self) -> u64 {
        self.offered.unwrap_or(0).saturating_sub(self.decoded)
    }
}

impl RingState {
    pub fn new(record: &RingRecord) -> Self {
        let RingRecord { core, clock_hz, flags, .. } = *record;
        Self {
            origin: Origin { core, clock_hz, simulated: flags.simulated(), restarts: 0 },
            sources: Default::default(),
            continuity: Continuity::default(),
            samples: Ledger::default(),
            spans: Ledger::default(),
            profiles: Default::default(),
            hits: Ledger::default(),
            next_hit: None,
            announced: false,
            past: Statistics::default(),
        }
    }

    pub fn statistics(&self) -> Statistics {
        let held: u64 = self.sources.iter().map(SourceState::held).sum();
        self.past
            + Statistics {
                samples: self.samples.decoded,
                lost_samples: self.samples.lost().saturating_sub(held),
                spans: self.spans.decoded,
                lost_spans: self.spans.lost(),
                hits: self.hits.decoded,
                lost_hits: self
                    .hits
                    .lost()
                    .saturating_sub(self.profiles.iter().map(ProfileState::held).sum()),
                ..Statistics::default()
            }
    }

    pub fn update(&mut self, record: &RingRecord, take: &mut impl FnMut(Item<'_>)) {
        let seen_before = self.announced || self.samples.decoded != 0 || self.hits.decoded != 0;
        if record.flags.fresh() && seen_before {
            self.close(take);
            let past = self.statistics() + Statistics { restarts: 1, ..Statistics::default() };
            let restarts = self.origin.restarts.saturating_add(1);
            *self = Self { past, ..Self::new(record) };
            self.origin.restarts = restarts;
        }
        self.announced = true;
        if record.flags.gap() {
            self.break_off();
        }
        if record.damaged_words != 0 {
            self.note_damage();
            self.past.damaged += 1;
            self.past.damaged_bytes += 4 * u64::from(record.damaged_words);
        }
        self.past.torn += u64::from(record.flags.torn());
        self.samples.hear(record.samples);
        self.spans.hear(record.spans);
        self.hits.hear(record.hits);
    }

    /// Any number of records is missing. Those that wait for a description are lost too.
    pub fn break_off(&mut self) {
        self.continuity.break_off();
        self.sources.iter_mut().for_each(SourceState::doubt_description);
        self.profiles.iter_mut().for_each(ProfileState::doubt_description);
    }

    /// The size of the records that wait for a description.
    pub fn held_words(&self) -> usize {
        let samples = self.sources.iter().map(SourceState::held_words);
        samples.chain(self.profiles.iter().map(ProfileState::held_words)).sum()
    }

    pub fn note_damage(&mut self) {
        self.continuity.note_damage();
    }

    /// Ends every run.
    pub fn close(&mut self, take: &mut impl FnMut(Item<'_>)) {
        self.sources.iter_mut().for_each(|source| source.close(take));
        self.profiles.iter_mut().for_each(ProfileState::doubt_description);
    }

    /// Takes a record's words after its header, and says whether they made sense.
    pub fn record(
        &mut self,
        kind: Kind,
        number: u32,
        body: &[u32],
        take: &mut impl FnMut(Item<'_>),
    ) -> bool {
        if matches!(kind, Kind::Profile | Kind::PlainHit | Kind::Hit) {
            return self.profile_record(kind, number, body, take);
        }
        let Some(source) = self.sources.get_mut(number as usize) else { return false };
        let decoded = &mut self.samples.decoded;
        let mut counted = |item: Item<'_>| {
            *decoded += u64::from(matches!(item, Item::Sample(_)));
            take(item);
        };
        let understood = match kind {
            Kind::Sample => source.sample(body, &mut self.continuity, &mut counted),
            Kind::Source => SourceRecord::parse(Fields(body))
                .map(|record| {
                    source.describe(
                        record,
                        self.origin,
                        number as u8,
                        &mut self.continuity,
                        &mut counted,
                    );
                })
                .is_some(),
            Kind::Span => body
                .split_first()
                .and_then(|(&number, rest)| Some((number, Span::parse(Fields(rest), self.origin)?)))
                .map(|(number, span)| {
                    self.spans.hear(number.wrapping_add(1));
                    self.spans.decoded += 1;
                    counted(Item::Span(&span));
                })
                .is_some(),
            _ => false,
        };
        if let Some(next) = self.continuity.next_sample() {
            self.samples.hear(next);
        }
        understood
    }

    fn profile_record(
        &mut self,
        kind: Kind,
        number: u32,
        body: &[u32],
        take: &mut impl FnMut(Item<'_>),
    ) -> bool {
        let Some(profile) = self.profiles.get_mut(number as usize) else { return false };
        let decoded = &mut self.hits.decoded;
        let mut counted = |item: Item<'_>| {
            *decoded += 1;
            take(item);
        };
        self.next_hit = if kind == Kind::Profile {
            let Some(next) = profile.describe(body, self.origin, &mut counted) else {
                return false;
            };
            Some(next)
        } else if profile.hit(kind == Kind::PlainHit, body, self.origin, &mut counted) {
            self.next_hit.map(|next| next.wrapping_add(1))
        } else {
            return false;
        };
        self.next_hit.into_iter().for_each(|next| self.hits.hear(next));
        true
    }
}
