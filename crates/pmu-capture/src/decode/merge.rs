//! Merges the items of several rings on their common clock, in bounded memory.

use alloc::collections::{BTreeMap, BinaryHeap, VecDeque};
use core::cmp::Reverse;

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
    /// The time, number and lane of each lane's first item.
    heads: BinaryHeap<Reverse<(Time, u64, u32)>>,
    window: usize,
    weight: usize,
    /// Whether every lane has had its chance to show itself.
    lanes_known: bool,
    pushed: u64,
    pushed_before_round: u64,
    /// Items with a lower number wait for nothing.
    due_below: u64,
    /// How many of those are held.
    due: usize,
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
            heads: BinaryHeap::new(),
            window,
            weight: 0,
            lanes_known: false,
            pushed: 0,
            pushed_before_round: 0,
            due_below: 0,
            due: 0,
            latest: None,
            late: 0,
        }
    }

    /// Adds an item. Memory is bounded if [`pop`](Self::pop) is then called until it has no more.
    pub fn push(&mut self, lane: u32, time: Time, weight: usize, item: T) {
        let (number, queue) = (self.pushed, self.lanes.entry(lane).or_default());
        if queue.is_empty() {
            self.heads.push(Reverse((time, number, lane)));
        }
        queue.push_back(Held { number, time, weight, item });
        self.due += usize::from(number < self.due_below);
        self.pushed += 1;
        self.weight += weight;
        self.lanes_known |= self.weight > self.window;
    }

    /// Whether an item is next in order, as there is no other lane. If so it counts as having left,
    /// and is not to be pushed.
    pub fn lets_through(&mut self, lane: u32, time: Time) -> bool {
        let is_alone = self.lanes_known && self.lanes.len() == 1 && self.lanes.contains_key(&lane);
        let is_next = is_alone && self.heads.is_empty();
        if is_next {
            self.latest = Some((lane, time));
        }
        is_next
    }

    /// Says that every lane has been read once more. Nothing to come can precede the items of the
    /// round before, so a quiet lane no longer holds them up.
    pub fn end_round(&mut self) {
        let before = core::mem::replace(&mut self.pushed_before_round, self.pushed);
        self.make_due_below(before);
    }

    /// Says that no more items will come.
    pub fn finish(&mut self) {
        self.make_due_below(u64::MAX);
    }

    fn make_due_below(&mut self, number: u64) {
        let due = |queue: &VecDeque<Held<_, _>>| queue.partition_point(|held| held.number < number);
        (self.due_below, self.due) = (number, self.lanes.values().map(due).sum());
    }

    /// The next item in order, if it need not wait.
    pub fn pop(&mut self) -> Option<T> {
        let ready = self.weight > self.window
            || self.lanes_known && self.heads.len() == self.lanes.len()
            || self.due != 0;
        let Reverse((time, number, lane)) = ready.then(|| self.heads.pop())??;
        let queue = self.lanes.get_mut(&lane)?;
        let Held { weight, item, .. } = queue.pop_front()?;
        self.heads.extend(queue.front().map(|next| Reverse((next.time, next.number, lane))));
        self.due -= usize::from(number < self.due_below);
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
    fn only_a_lane_that_is_known_to_be_alone_is_let_through() {
        let mut merge = Merge::new(2);
        feed(&mut merge, 0, &[10]);
        assert!(!merge.lets_through(0, 20));
        feed(&mut merge, 0, &[20, 30]);
        assert!(merge.lets_through(0, 40) && !merge.lets_through(1, 35));
        assert_eq!(feed(&mut merge, 1, &[35]), []);
        assert!(!merge.lets_through(0, 50));
        assert_eq!((feed(&mut merge, 0, &[50]), merge.late()), ([35].into(), 1));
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
