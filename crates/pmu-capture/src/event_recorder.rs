//! CMSIS Event Recorder, as Arm's Ethos-U monitor uses it: a writer, a ring reader and decoders.
//!
//! | To | Use |
//! |---|---|
//! | Tell what a file holds | `Format::detect` |
//! | Turn a file or a stream into samples | `Decoder`, then `Sample::append_json` |
//! | Find a ring | [`Layout::from_info`], [`Layout::confirm`] or `scan` |
//! | Turn a ring into a stream | `RingReader` |
//! | Write a ring on the target | [`event_recorder!`](crate::event_recorder!), then [`Ring::open`] |
//!
//! Everything that reads records needs the `alloc` feature.

#[cfg(feature = "alloc")]
mod host;
mod layout;
mod record;
#[cfg(test)]
mod tests;
mod writer;

#[cfg(feature = "alloc")]
pub use host::*;
pub use layout::{INFO_BYTES, INFO_SYMBOL, Layout, RingError};
pub use record::{RECORD_BYTES, id};
pub use writer::{Memory, Readings, Ring, Writer};
