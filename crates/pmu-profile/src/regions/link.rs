//! Places in the pool of frames and in the table.

/// An index or none, where none is zero so that an empty pool or table takes no flash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Link(u16);

impl Link {
    pub const NONE: Self = Self(0);
    /// Marks a frame that is not in use.
    pub const FREE: Self = Self(u16::MAX);
    /// The most places that links can reach.
    pub const MOST: usize = u16::MAX as usize - 1;

    #[inline(always)]
    pub fn to(index: usize) -> Self {
        Self((index as u16).wrapping_add(1))
    }

    /// Out of range if it leads nowhere, so one bounds check also tests for that.
    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0).wrapping_sub(1)
    }
}
