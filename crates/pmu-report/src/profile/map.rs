//! A histogram's map, from the functions of an ELF file.

use std::ops::Range;

use crate::symbols::Symbols;

/// A shorter gap after a function is padding, and goes with it.
const LEAST_GAP: u64 = 16;

/// Why no map was made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MapError {
    #[error(
        "the map is empty, as {0} has no function symbols; give the file before it was stripped"
    )]
    NoFunctions(String),
    #[error("the map is empty, as no function of {0} has such a name; change `--only`")]
    NoneChosen(String),
    #[error(
        "the map has {ranges} ranges and the histogram holds {capacity}; declare it with `{ranges} \
         ranges` or more, or choose functions with `--only`"
    )]
    TooLarge { ranges: usize, capacity: usize },
}

/// The start of each range, rising, and the end of the last. Each range is a function or a gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionMap {
    starts: Vec<u64>,
    end: u64,
}

impl FunctionMap {
    /// The functions whose names contain any of `only`, or all if there is none.
    pub fn new(symbols: &Symbols, only: &[String]) -> Result<Self, MapError> {
        let (mut starts, mut end, mut skipped) = (Vec::new(), None, false);
        for function in symbols.functions() {
            let name = function.name();
            if !only.is_empty() && !only.iter().any(|part| name.contains(part.as_str())) {
                skipped = true;
                continue;
            }
            let Range { start, end: next_end } = function.addresses;
            starts.extend(end.filter(|end| skipped || start - end >= LEAST_GAP));
            starts.push(start);
            (end, skipped) = (Some(next_end), false);
        }
        let empty = if skipped { MapError::NoneChosen } else { MapError::NoFunctions };
        Ok(Self { starts, end: end.ok_or_else(|| empty(symbols.name().into()))? })
    }

    /// The start of each range, if they fit in `capacity`.
    pub fn starts(&self, capacity: usize) -> Result<&[u64], MapError> {
        match self.starts.len() {
            ranges if ranges > capacity => Err(MapError::TooLarge { ranges, capacity }),
            _ => Ok(&self.starts),
        }
    }

    /// All that it covers.
    pub fn addresses(&self) -> Range<u64> {
        self.starts[0]..self.end
    }

    /// Whether `range`, of such a map, is between functions or holds several that were not chosen.
    pub fn is_gap(symbols: &Symbols, range: &Range<u64>) -> bool {
        symbols.function(range.start).is_none_or(|first| {
            let rest = first.addresses.end..range.end;
            rest.end.saturating_sub(rest.start) >= LEAST_GAP
                || rest.into_iter().any(|address| symbols.function(address).is_some())
        })
    }
}
