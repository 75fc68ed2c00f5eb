//! Merges the items of several rings on their common clock, in bounded memory.

use alloc::collections::{BTreeMap, VecDeque};

/// Puts items from several lanes in the order of their times, and keeps each lane's own order.
///
/// An item is held until no lane can still bring an earlier one, or until the window is full.
///
/// ```
/// use pmu_capture::decode::Merge;
///
/// let mut merge = Merge::new(100);
/// for (core, time) in [(0, 10), (0, 30), (1, 20)] {
///     merge.push(core, time, 1, (core, time));
/// }
/// merge.finish();
/// let merged: Vec<_> = core::iter::from_fn(|| merge.pop()).collect();
/// assert_eq!(merged, [(0, 10), (1, 20), (0, 30)]);
/// ```
#[derive(Debug)]
pub struct Merge<Time, T> {
    lanes: BTreeMap<u32, VecDeque<Held<Time, T>>>,
    window: usize,
    weight: usize,
    /// Whether every lane has had its chance to show itself.
    lanes_known: bool,
    pushed: u64,
    pushed_before_round: u64,
    /// Items with a lower number wait for nothing.
    due_below: u64,
    /// The lane and time of the latest item to leave.
    latest: Option<(u32, Time)>,
    late: u64,
}

#[derive(Debug)]
struct Held<Time, T> {
    number: u64,
    time: Time,
    weight: usize,
    item: T,
}

impl<Time: Ord + Copy, T> Merge<Time, T> {
    /// A merge that holds items up to a total weight of `window`.
    pub fn new(window: usize) -> Self {
        Self {
            lanes: BTreeMap::new(),
            window,
            weight: 0,
            lanes_known: false,
            pushed: 0,
            pushed_before_round: 0,
            due_below: 0,
            latest: None,
            late: 0,
        }
    }

    /// Adds an item. Memory is bounded if [`pop`](Self::pop) is then called until it has no more.
    pub fn push(&mut self, lane: u32, time: Time, weight: usize, item: T) {
        let held = Held { number: self.pushed, time, weight, item };
        self.lanes.entry(lane).or_default().push_back(held);
        self.pushed += 1;
        self.weight += weight;
        self.lanes_known |= self.weight > self.window;
    }

    /// Says that every lane has been read once more. Nothing to come can precede the items of the
    /// round before, so a quiet lane no longer holds them up.
    pub fn end_round(&mut self) {
        self.due_below = core::mem::replace(&mut self.pushed_before_round, self.pushed);
    }

    /// Says that no more items will come.
    pub fn finish(&mut self) {
        self.due_below = u64::MAX;
    }

    /// The next item in order, if it need not wait.
    pub fn pop(&mut self) -> Option<T> {
        let heads = || self.lanes.values().map(VecDeque::front);
        let ready = self.weight > self.window
            || self.lanes_known && heads().all(|head| head.is_some())
            || heads().flatten().any(|head| head.number < self.due_below);
        let lanes = self.lanes.iter_mut().filter(|(_, queue)| ready && !queue.is_empty());
        let (&lane, queue) =
            lanes.min_by_key(|(_, queue)| queue.front().map(|head| (head.time, head.number)))?;
        let Held { time, weight, item, .. } = queue.pop_front()?;
        self.weight -= weight;
        // A lane that has been long must not keep its room, or each in turn could take a window.
        if queue.capacity() > 64 + 4 * queue.len() {
            queue.shrink_to(2 * queue.len());
        }
        match self.latest {
            Some((other, latest)) if other != lane && time < latest => self.late += 1,
            _ => self.latest = Some((lane, time)),
        }
        Some(item)
    }

    /// How many items left after a later item of another lane.
    pub fn late(&self) -> u64 {
        self.late
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use proptest::prelude::*;

    use super::*;

    fn drain(merge: &mut Merge<u32, u32>) -> Vec<u32> {
        core::iter::from_fn(|| merge.pop()).collect()
    }

    fn feed(merge: &mut Merge<u32, u32>, lane: u32, times: &[u32]) -> Vec<u32> {
        let each = times.iter().flat_map(|&time| {
            merge.push(lane, time, 1, time);
            drain(merge)
        });
        each.collect()
    }

    #[test]
    fn a_quiet_lane_holds_items_up_for_one_round() {
        let mut merge = Merge::new(100);
        feed(&mut merge, 0, &[1, 4]);
        feed(&mut merge, 1, &[2]);
        merge.end_round();
        assert_eq!(feed(&mut merge, 1, &[3]), []);
        merge.end_round();
        assert_eq!(drain(&mut merge), [1, 2, 3, 4]);
    }

    #[test]
    fn a_full_window_lets_items_go_and_counts_those_that_come_too_late() {
        let mut merge = Merge::new(2);
        assert_eq!(feed(&mut merge, 0, &[10, 20, 30]), [10, 20, 30]);
        assert_eq!(feed(&mut merge, 1, &[15, 40, 50, 60]), [15, 40]);
        assert_eq!(merge.late(), 1);
    }

    #[test]
    fn a_lane_whose_clock_steps_back_keeps_its_order() {
        let mut merge = Merge::new(100);
        feed(&mut merge, 0, &[8, 9, 1, 2]);
        merge.finish();
        assert_eq!((drain(&mut merge), merge.late()), ([8, 9, 1, 2].into(), 0));
    }

    proptest! {
        #[test]
        fn rings_that_are_polled_in_turn_come_out_in_order(
            writers in prop::collection::vec(0..3_u32, 0..200),
            period in 1..20_usize,
        ) {
            let mut merge = Merge::new(64);
            let written: Vec<(u32, u32)> = writers.into_iter().zip(0..).collect();
            let mut merged = Vec::new();
            for round in written.chunks(period) {
                for lane in 0..3 {
                    let own = round.iter().filter(|(writer, _)| *writer == lane);
                    let times: Vec<u32> = own.map(|(_, time)| *time).collect();
                    merged.extend(feed(&mut merge, lane, &times));
                }
                merge.end_round();
            }
            merge.finish();
            merged.extend(drain(&mut merge));
            prop_assert!(merged.into_iter().eq(0..written.len() as u32));
            prop_assert_eq!(merge.late(), 0);
        }
    }
}
