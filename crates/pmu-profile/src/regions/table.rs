//! What the calls that have ended add up to, in one row for each name.

use super::amounts::Amounts;

#[derive(Clone, Copy, Debug)]
pub(super) struct Row<const N: usize> {
    pub calls: u64,
    /// Calls that are open, in all tasks.
    pub open: u32,
    pub total: Amounts<N>,
    /// What calls counted inside another call of the same region. `total` has it only once.
    pub repeated: Amounts<N>,
    pub own: Amounts<N>,
    pub min: Amounts<N>,
    pub max: Amounts<N>,
}

impl<const N: usize> Row<N> {
    const EMPTY: Self = Self {
        calls: 0,
        open: 0,
        total: Amounts::ZERO,
        repeated: Amounts::ZERO,
        own: Amounts::ZERO,
        min: Amounts::ZERO,
        max: Amounts::ZERO,
    };

    /// Notes the end of a call, apart from its share of `total` and `repeated`.
    #[inline(always)]
    pub fn end_call(&mut self, whole: &Amounts<N>, own: &Amounts<N>) {
        self.calls = self.calls.wrapping_add(1);
        self.open = self.open.wrapping_sub(1);
        self.own.add(own);
        self.min.keep_least(whole);
        self.max.keep_most(whole);
    }
}

pub(super) struct Table<const N: usize, const NAMES: usize> {
    names: [Option<&'static str>; NAMES],
    rows: [Row<N>; NAMES],
}

impl<const N: usize, const NAMES: usize> Table<N, NAMES> {
    pub const fn new() -> Self {
        Self { names: [None; NAMES], rows: [Row::EMPTY; NAMES] }
    }

    pub fn is_used(&self) -> bool {
        self.names.iter().any(Option::is_some)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| *known == Some(name))
    }

    pub fn get(&self, row: usize) -> Option<(&'static str, &Row<N>)> {
        Some(((*self.names.get(row)?)?, self.rows.get(row)?))
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: Option<usize>) -> Option<&mut Row<N>> {
        self.rows.get_mut(row?)
    }

    /// Notes the start of a call, and gives its row unless the table is full.
    #[inline(always)]
    pub fn begin_call(&mut self, name: &'static str) -> Option<usize> {
        // A name usually comes from one place, so its address finds it without reading it.
        let same = |known: &Option<&str>| known.is_some_and(|known| core::ptr::eq(known, name));
        let index = self.names.iter().position(same).or_else(|| self.find_or_add(name));
        let row = self.row_mut(index)?;
        row.open = row.open.wrapping_add(1);
        index
    }

    #[cold]
    fn find_or_add(&mut self, name: &'static str) -> Option<usize> {
        self.find(name).or_else(|| {
            let (index, free) =
                self.names.iter_mut().enumerate().find(|(_, name)| name.is_none())?;
            *free = Some(name);
            Some(index)
        })
    }

    /// Replaces every count so far.
    pub fn spoil(&mut self, with: Amounts<N>) {
        for row in self.rows.iter_mut().filter(|row| row.calls != 0) {
            (row.total, row.repeated, row.own, row.min, row.max) = (with, with, with, with, with);
        }
    }

    /// Empties the rows, and frees those that no open call needs.
    pub fn reset(&mut self) {
        for (name, row) in self.names.iter_mut().zip(&mut self.rows) {
            *row = Row { open: row.open, ..Row::EMPTY };
            name.take_if(|_| row.open == 0);
        }
    }
}
