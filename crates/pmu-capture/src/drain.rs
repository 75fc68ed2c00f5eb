//! Sends a ring's records out from the target itself.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Acquire;

use embedded_io::Write;

use crate::format::MAX_RECORD_WORDS;
use crate::ring::{AtomicU32, Storage, fence, load};
use crate::{ReadError, Recorder, RingReader, TargetMemory};

/// Copies a ring to any `embedded-io` writer, such as a UART, RTT or a semihosted file.
///
/// Call it from the idle loop or a task of low priority: it masks nothing, and sampling goes on
/// meanwhile. What it writes is a capture for `pmu monitor file`. It holds a 1 KiB buffer.
#[derive(Debug)]
pub struct Drain {
    storage: Storage,
    reader: RingReader,
    buffer: [u32; MAX_RECORD_WORDS],
}

impl Drain {
    /// A drain that starts at the ring's oldest record.
    #[inline(always)]
    pub fn new<C>(recorder: &Recorder<C>) -> Self {
        Self {
            storage: recorder.storage,
            reader: RingReader::new(0),
            buffer: [0; MAX_RECORD_WORDS],
        }
    }

    /// Call it when another ring's records have gone to the same writer since this one's.
    pub fn announce(&mut self) {
        self.reader.announce();
    }

    /// Writes the records that are in the ring now, and returns how many bytes they had. Those
    /// that `writer` fails on are counted as lost.
    pub fn write_to<W: Write>(&mut self, writer: &mut W) -> Result<usize, ReadError<W::Error>> {
        if !crate::ENABLED {
            return Ok(0);
        }
        let mut memory = OwnMemory(self.storage.memory(), PhantomData);
        let result = self.reader.poll(&mut memory, &mut self.buffer, |words| {
            if cfg!(target_endian = "little") {
                writer.write_all(bytemuck::must_cast_slice(words))
            } else {
                words.iter().try_for_each(|word| writer.write_all(&word.to_le_bytes()))
            }
        });
        self.storage.publish(&self.storage.control().tail, self.reader.position());
        result.map(|words| 4 * words)
    }
}

/// A ring, as memory that starts at address zero and never fails.
struct OwnMemory<E>(&'static [AtomicU32], PhantomData<E>);

impl<E> TargetMemory for OwnMemory<E> {
    type Error = E;

    #[inline(never)]
    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), E> {
        let source = self.0.get(address as usize / 4..).unwrap_or_default();
        words.iter_mut().zip(source).for_each(|(word, source)| *word = load(source));
        fence(Acquire);
        Ok(())
    }
}
