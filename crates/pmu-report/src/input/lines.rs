//! Splits text into lines, whatever its encoding and line ends.

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::Cause;

/// No line of a trace comes near this.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Whether a file that starts with `head` may be text. A serial log can have a few stray bytes.
pub(super) fn is_text(head: &[u8]) -> bool {
    let binary = head.iter().filter(|byte| matches!(byte, 0..=6 | 14..=26)).count();
    Encoding::for_bom(head).is_some() || binary <= head.len() / 50
}

pub(super) struct Lines {
    decoder: Decoder,
    /// The start of a line whose end has not come.
    pending: String,
    count: u64,
    after_carriage_return: bool,
}

impl Lines {
    /// UTF-8, unless a byte order mark says UTF-16, as PowerShell's redirection does.
    pub fn new() -> Self {
        let decoder = UTF_8.new_decoder();
        Self { decoder, pending: String::new(), count: 0, after_carriage_return: false }
    }

    /// Passes each line that `bytes` complete to `take`, which may say what is wrong with it.
    pub fn push(
        &mut self,
        bytes: &[u8],
        mut take: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), Cause> {
        self.pending.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        // There is room for all of it, and what is not text becomes U+FFFD.
        let _ = self.decoder.decode_to_string(bytes, &mut self.pending, false);
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', self.pending.as_bytes()) {
            let is_line_feed = self.pending.as_bytes()[end] == b'\n';
            if !(is_line_feed && self.after_carriage_return && end == start) {
                self.count += 1;
                take(&self.pending[start..end])
                    .map_err(|problem| Cause::Line { line: self.count, problem })?;
            }
            (start, self.after_carriage_return) = (end + 1, !is_line_feed);
        }
        self.pending.drain(..start);
        if self.pending.len() > MAX_LINE_BYTES {
            let problem = format!("it is longer than {MAX_LINE_BYTES} bytes");
            return Err(Cause::Line { line: self.count + 1, problem });
        }
        Ok(())
    }

    /// A last line that has no end.
    pub fn rest(&mut self) -> String {
        std::mem::take(&mut self.pending)
    }
}
