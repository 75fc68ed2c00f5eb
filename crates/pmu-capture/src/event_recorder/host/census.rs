//! Works out from a ring's status how many samples were written, and so how many were lost.

use super::event::counters_in;
use super::{Event, LostSamples};
use crate::event_recorder::id;
use crate::event_recorder::layout::status;
use crate::event_recorder::record::sample_records;

/// The status block, and a tally or zeros.
pub(super) type Status = [u32; status::TALLIED_WORDS];

#[derive(Clone, Debug, Default)]
pub(super) struct Census {
    received: u64,
    /// The records in the last sample received.
    sample_records: u32,
    saw_other_components: bool,
    /// The records that samples have taken, widened.
    taken: u64,
    /// The number of lost records at the last count, and its result.
    result: Option<(u64, LostSamples)>,
}

impl Census {
    pub fn note(&mut self, event: Event<'_>) {
        match counters_in(event.id, event.data.len()) {
            Some(counters) => {
                self.received += 1;
                self.sample_records = sample_records(counters) as u32;
            }
            None => self.saw_other_components |= event.id < id::INITIALISED,
        }
    }

    /// Counts, once every record below the index of `status` has been received or lost.
    pub fn take(&mut self, status: &Status, tally_is_steady: bool, lost_records: u64) {
        let lost = if status[status::TALLY_MARK] != status::TALLY {
            self.infer(status).map(LostSamples::Likely)
        } else if tally_is_steady {
            let others = status[status::OTHER_RECORDS];
            let written = self.written(status, others, status[status::SAMPLE_RECORDS]);
            written.and_then(|written| written.checked_sub(self.received)).map(LostSamples::Exact)
        } else {
            None
        };
        self.result = lost.map(|lost| (lost_records, lost)).or(self.result);
    }

    /// The last count, if no record has been lost since.
    pub fn lost_samples(&self, lost_records: u64) -> Option<LostSamples> {
        self.result.filter(|&(then, _)| then == lost_records).map(|(_, lost)| lost)
    }

    /// Supposes that the only other events are the two of each start, and tests that against the
    /// context counter, which counts events of several records modulo 256.
    fn infer(&mut self, status: &Status) -> Option<u64> {
        let others = status[status::INITIALISATIONS].wrapping_mul(2);
        let written = self.written(status, others, self.sample_records)?;
        let fits =
            !self.saw_other_components && written as u8 == (status[status::STATE] >> 8) as u8;
        written.checked_sub(self.received).filter(|_| fits)
    }

    /// A remainder shows that the index and `others` are out of step.
    fn written(&mut self, status: &Status, others: u32, records_each: u32) -> Option<u64> {
        let low = status[status::INDEX].wrapping_sub(others);
        let taken = self.taken + u64::from(low.wrapping_sub(self.taken as u32));
        let went_back = taken - self.taken > u64::from(u32::MAX - MAX_OTHERS_AHEAD);
        if went_back || taken.checked_rem(records_each.into())? != 0 {
            return None;
        }
        self.taken = taken;
        Some(taken / u64::from(records_each))
    }
}

/// A supposed count of other records can run ahead of the index, which is not a wrap.
const MAX_OTHERS_AHEAD: u32 = 1 << 16;
