//! What really happened, as a log of work in 128 bits. It keeps no nest and no running sums.

use std::ops::RangeInclusive;

use pmu_traits::Count;

/// The values that a figure may have. Events that occur inside a call to the library fall on either
/// side of its reading, so only they make this more than one value.
pub type Truth = RangeInclusive<u128>;

/// Whether `count` claims nothing false.
pub fn holds(count: Count, truth: &Truth) -> bool {
    match count {
        Count::Exact(value) => truth.contains(&value.into()),
        Count::AtLeast(bound) => u128::from(bound) <= *truth.end(),
        _ => true,
    }
}

struct Work<const N: usize> {
    events: [u128; N],
    /// The calls that it may be counted in, outermost first.
    calls: Vec<usize>,
    is_certain: bool,
}

#[derive(Default)]
pub struct Log<const N: usize>(Vec<Work<N>>);

impl<const N: usize> Log<N> {
    /// Notes the program's work in the running `calls`.
    pub fn work(&mut self, events: [u128; N], calls: Vec<usize>) {
        self.0.push(Work { events, calls, is_certain: true });
    }

    /// Notes what occurred in the library, which any of the open `calls` may count.
    pub fn slack(&mut self, events: [u128; N], calls: Vec<usize>) {
        if events != [0; N] {
            self.0.push(Work { events, calls, is_certain: false });
        }
    }

    /// What occurred while any of `calls` ran.
    pub fn total(&self, calls: &[usize], column: usize) -> Truth {
        self.sum(calls, column, |_| true)
    }

    /// What occurred while one of `calls` was the innermost.
    pub fn own(&self, calls: &[usize], column: usize) -> Truth {
        self.sum(calls, column, |work| work.calls.last().is_some_and(|it| calls.contains(it)))
    }

    fn sum(&self, calls: &[usize], column: usize, counts: impl Fn(&Work<N>) -> bool) -> Truth {
        let (mut least, mut slack) = (0, 0);
        for work in self.0.iter().filter(|work| work.calls.iter().any(|it| calls.contains(it))) {
            if !work.is_certain {
                slack += work.events[column];
            } else if counts(work) {
                least += work.events[column];
            }
        }
        least..=least + slack
    }

    /// The calls, total, self, min, max and mean of a region that had these `calls`.
    pub fn figures(&self, calls: &[usize], column: usize) -> [Truth; 6] {
        let number = calls.len() as u128;
        let wholes = Vec::from_iter(calls.iter().map(|&call| self.total(&[call], column)));
        let least = || wholes.iter().map(|whole| *whole.start());
        let most = || wholes.iter().map(|whole| *whole.end());
        [
            number..=number,
            self.total(calls, column),
            self.own(calls, column),
            least().min().unwrap()..=most().min().unwrap(),
            least().max().unwrap()..=most().max().unwrap(),
            least().sum::<u128>() / number..=most().sum::<u128>() / number,
        ]
    }
}
