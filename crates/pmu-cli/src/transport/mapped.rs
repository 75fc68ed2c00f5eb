//! A target's memory as Linux beside it sees it, through a device such as `/dev/mem`.

use std::fs::{File, OpenOptions};
use std::path::Path;
use std::sync::atomic::{Ordering, fence};

use anyhow::{Context, Result, ensure};
use memmap2::{MmapOptions, MmapRaw};
use pmu_capture::TargetMemory;

use super::memory_map::Window;
use super::{Transport, TransportError};

/// Read-only mappings of a device.
pub struct Mapped {
    /// Each mapping, after its address for the target.
    windows: Vec<(u64, MmapRaw)>,
}

impl Mapped {
    /// Maps each of `windows` from `device`, which may also be a plain file.
    pub fn open(device: &Path, windows: &[Window]) -> Result<Self> {
        let mut options = OpenOptions::new();
        // Asks /dev/mem for an uncached mapping, as the target does not snoop the host's caches.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_SYNC);
        let name = device.display();
        let file =
            options.read(true).open(device).with_context(|| format!("cannot open {name}"))?;
        let windows = windows.iter().map(|window| {
            let Window { host, size, .. } = window;
            let failure = || format!("cannot map {size:#x} bytes at {host:#x} of {name}");
            Ok((window.device, map(&file, window).with_context(failure)?))
        });
        Ok(Self { windows: windows.collect::<Result<_>>()? })
    }

    /// The host's pointer to the target's word at `address`, if it is aligned and mapped.
    fn locate(&self, address: u64) -> Option<*const u32> {
        self.windows.iter().find_map(|(start, mapping)| {
            let offset = usize::try_from(address.checked_sub(*start)?).ok()?;
            let word = mapping.as_ptr().wrapping_add(offset).cast::<u32>();
            (offset.checked_add(4)? <= mapping.len() && word.is_aligned()).then_some(word)
        })
    }
}

fn map(file: &File, window: &Window) -> Result<MmapRaw> {
    // Reading a mapping past the end of a file would be a bus error.
    let metadata = file.metadata()?;
    let fits = !metadata.is_file() || window.host.saturating_add(window.size) <= metadata.len();
    ensure!(fits, "the file has only {:#x} bytes", metadata.len());
    Ok(MmapOptions::new()
        .offset(window.host)
        .len(window.size.try_into()?)
        .map_raw_read_only(file)?)
}

impl TargetMemory for Mapped {
    type Error = TransportError;

    #[allow(unsafe_code)]
    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), TransportError> {
        // A ring's reader relies on these loads coming after those of its earlier calls.
        fence(Ordering::SeqCst);
        for index in 0..words.len() {
            let word = address.checked_add(4 * index as u64).and_then(|at| self.locate(at));
            let Some(word) = word else {
                return Err(TransportError::unreachable(address, words, "not in the memory map"));
            };
            // SAFETY: `locate` gives only aligned words inside a mapping that `self` keeps alive.
            // The target changes them at any time, so no reference to them is made, and a volatile
            // load takes each whole, which a copy of bytes would not.
            words[index] = u32::from_le(unsafe { word.read_volatile() });
        }
        Ok(())
    }
}

impl Transport for Mapped {}
