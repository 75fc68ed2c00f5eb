//! An image of a target's RAM in a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pmu_capture::TargetMemory;

use super::{Transport, TransportError, fill_words};
use crate::input::open_file;

/// A RAM image, read a piece at a time.
pub struct Dump {
    file: File,
    addresses: Range<u64>,
}

impl Dump {
    /// The image at `path`, whose first byte was at address `base`.
    pub fn open(path: &Path, base: u64) -> Result<Self> {
        let file = open_file(path)?;
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "{} is not a regular file; save it first", path.display());
        let end = base.checked_add(metadata.len());
        Ok(Self { file, addresses: base..end.context("--base is too high for this dump")? })
    }

    /// The addresses that it holds.
    pub fn addresses(&self) -> Range<u64> {
        self.addresses.clone()
    }
}

impl TargetMemory for Dump {
    type Error = TransportError;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), TransportError> {
        let Range { start, end } = self.addresses;
        if address < start || end.saturating_sub(address) < size_of_val(words) as u64 {
            let cause = format!("the dump holds only {start:#x} to {end:#x}");
            return Err(TransportError::unreachable(address, words, cause));
        }
        let mut bytes = vec![0; size_of_val(words)];
        (self.file.seek(SeekFrom::Start(address - start)))
            .and_then(|_| self.file.read_exact(&mut bytes))
            .map_err(|error| TransportError::Lost(format!("cannot read the dump: {error}")))?;
        fill_words(words, &bytes);
        Ok(())
    }
}

impl Transport for Dump {}
