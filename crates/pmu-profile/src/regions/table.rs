//! One row for each name.

use pmu_traits::driver::rolled;

use super::link::Link;
use super::row::Row;

/// Hints for each name. With more, fewer names share one.
const HINTS: usize = 4;

#[repr(C)]
pub(super) struct Table<const N: usize, const NAMES: usize> {
    /// The row that was last found for a name, placed by the name's address.
    hints: [[Link; HINTS]; NAMES],
    rows: [Row<N>; NAMES],
}

impl<const N: usize, const NAMES: usize> Table<N, NAMES> {
    pub const fn new() -> Self {
        const { assert!(NAMES <= Link::MOST, "NAMES is at most 65,534") };
        Self { hints: [[Link::NONE; HINTS]; NAMES], rows: [Row::EMPTY; NAMES] }
    }

    pub fn rows(&mut self) -> impl Iterator<Item = &mut Row<N>> {
        rolled(self.rows.iter_mut())
    }

    #[inline(never)]
    pub fn find(&self, name: &str) -> Link {
        let found = rolled(self.rows.iter()).position(|row| row.name == Some(name));
        found.map_or(Link::NONE, Link::to)
    }

    #[inline(always)]
    pub fn row(&mut self, link: Link) -> Option<&mut Row<N>> {
        self.rows.get_mut(link.index())
    }

    /// Notes the start of a call, and gives its row unless the table is full.
    #[inline(always)]
    pub fn begin_call(&mut self, name: &'static str) -> Link {
        // A name usually comes from one place, so its address finds it without reading it.
        let hash = (name.as_ptr().addr() as u32).wrapping_mul(0x9E37_79B9);
        let place = ((u64::from(hash) * (HINTS * NAMES) as u64) >> 32) as usize;
        let mut link = self.hints.as_flattened().get(place).copied().unwrap_or(Link::NONE);
        if !self.row(link).is_some_and(|row| is_from(row, name)) {
            link = self.find_or_add(name, link);
            self.hints.as_flattened_mut().get_mut(place).into_iter().for_each(|hint| *hint = link);
        }
        if let Some(row) = self.row(link) {
            row.open = row.open.wrapping_add(1);
        }
        link
    }

    #[cold]
    #[inline(never)]
    fn find_or_add(&mut self, name: &'static str, hint: Link) -> Link {
        // The same text at another address, and then a name that shares its hint with another.
        if self.row(hint).is_some_and(|row| row.name == Some(name)) {
            return hint;
        }
        let known = self.rows.iter().position(|row| {
            pmu_traits::driver::keep_rolled();
            is_from(row, name)
        });
        let known = known.map_or_else(|| self.find(name), Link::to);
        if known != Link::NONE {
            return known;
        }
        let free = self.rows().enumerate().find(|(_, row)| row.name.is_none());
        free.map_or(Link::NONE, |(index, row)| {
            row.assign(name);
            Link::to(index)
        })
    }

    /// Empties the rows, and frees those that no open call needs.
    pub fn reset(&mut self) {
        for row in self.rows() {
            let (name, open) = (row.name.filter(|_| row.open != 0), row.open);
            *row = Row::EMPTY;
            row.open = open;
            name.into_iter().for_each(|name| row.assign(name));
        }
    }
}

#[inline(always)]
fn is_from<const N: usize>(row: &Row<N>, name: &str) -> bool {
    row.name.is_some_and(|known| core::ptr::eq(known, name))
}
