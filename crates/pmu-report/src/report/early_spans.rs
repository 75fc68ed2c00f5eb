//! Holds back the spans that end before an NPU's first command stream.
//!
//! The hooks may yet adopt a framework's events. These spans counted none of any event, and belong
//! in the rows of the events that their source goes on to count.

use std::collections::BTreeMap;

use pmu_capture::decode::Span;
use pmu_traits::{Count, Reason};

/// Beyond this many in all, spans are passed on under the events that they have.
const MAX_HELD: usize = 4096;

const NO_STREAM: Count = Count::Unavailable(Reason::NoStream);

#[derive(Debug, Default)]
pub(super) struct EarlySpans {
    /// By core and source.
    held: BTreeMap<(u32, u8), Vec<Span>>,
    count: usize,
}

impl EarlySpans {
    /// Gives `pass_on` the spans that need not wait, with each source's in their order.
    pub fn take<E>(
        &mut self,
        span: &Span,
        mut pass_on: impl FnMut(&Span) -> Result<(), E>,
    ) -> Result<(), E> {
        let source = (span.origin.core, span.source);
        let is_early = !span.counts.is_empty() && span.counts.iter().all(|it| it.1 == NO_STREAM);
        if is_early && self.count < MAX_HELD {
            self.count += 1;
            self.held.entry(source).or_default().push(span.clone());
            return Ok(());
        }
        for mut early in self.held.remove(&source).into_iter().flatten() {
            self.count -= 1;
            if (early.origin, &early.device) == (span.origin, &span.device) {
                adopt_events(&mut early, span);
            }
            pass_on(&early)?;
        }
        pass_on(span)
    }

    /// Those that no other span of their source has followed.
    pub fn rest(self) -> impl Iterator<Item = Span> {
        self.held.into_values().flatten()
    }
}

fn adopt_events(early: &mut Span, later: &Span) {
    early.counts = later.counts.iter().map(|&(event, _)| (event, NO_STREAM)).collect();
    early.event_names.clone_from(&later.event_names);
    for counts in early.own.iter_mut().chain(&mut early.added) {
        *counts = vec![NO_STREAM; later.counts.len()];
    }
}
