//! Where a debugger finds a histogram's fields, in 32-bit words from its start.
//! docs/profiling.md gives the rules.

/// The first two words, once a profiler has started.
pub const MAGIC: [u32; 2] = [u32::from_le_bytes(*b"\x89PMU"), u32::from_le_bytes(*b"hist")];
/// The version of this layout.
pub const VERSION: u32 = 1;
/// What the symbol of a histogram starts with.
pub const SYMBOL_PREFIX: &str = "PMU_HISTOGRAM_";

/// The place of [`VERSION`].
pub const VERSION_WORD: usize = 2;
/// Bytes in an address: 4 or 8.
pub const ADDRESS_BYTES: usize = 3;
/// How many totals there are.
pub const CAPACITY: usize = 4;
/// How many starts there are: as many, or none for uniform buckets.
pub const MAP_CAPACITY: usize = 5;
/// Not zero while hits are turned away.
pub const PAUSED: usize = 6;
/// The debugger's own. It is zero after a reset, and after the firmware clears the totals.
pub const TOKEN: usize = 7;
/// The ranges in use.
pub const RANGES: usize = 8;
/// A bucket is 2 to this power of bytes.
pub const SHIFT: usize = 9;
/// Not zero if a weight was not exact or hits are missing, which makes every total a lower bound.
pub const INEXACT: usize = 10;
/// Not zero while a profiler is running.
pub const ATTACHED: usize = 11;
/// All hits, and then the total outside the map, in two words each.
pub const HITS: usize = 12;
/// See [`HITS`].
pub const OUTSIDE: usize = 14;
/// The words of `ProfileRecord::encode`.
pub const PROFILE: usize = 16;
/// The first address and the end; then the starts, with all bits set in those not in use; then
/// the totals, in two words each.
pub const ADDRESSES: usize = 34;
