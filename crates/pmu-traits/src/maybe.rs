//! An `Option` for a `static` that must take no flash.

/// A value or none. Unlike an `Option`, it is all zeros while it is empty, so a linker puts a
/// `static` that holds it among the zeroed data, and not in flash.
#[derive(Clone, Copy, Debug)]
// The tag is a word, so that a `Result` around it is copied by words and not by bytes.
#[repr(usize)]
pub enum Maybe<T> {
    /// No value.
    Empty = 0,
    /// A value.
    Full(T),
}

impl<T> Maybe<T> {
    /// The value, if there is one.
    #[inline(always)]
    pub fn as_ref(&self) -> Option<&T> {
        if let Self::Full(value) = self { Some(value) } else { None }
    }

    /// The same, to change it.
    #[inline(always)]
    pub fn as_mut(&mut self) -> Option<&mut T> {
        if let Self::Full(value) = self { Some(value) } else { None }
    }
}
