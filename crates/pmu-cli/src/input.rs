//! Opens a file, a pipe or standard input, and reads it without missing Ctrl-C.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};

use anyhow::{Context, Result, ensure};

use crate::interrupt;

const CHUNK_BYTES: usize = 64 * 1024;

/// Opens a file for reading, with its name in any error.
pub fn open_file(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "{} is a directory, not a file", path.display());
    File::open(path).with_context(|| format!("cannot open {}", path.display()))
}

/// A whole file, which may be one without an end, such as `/dev/zero`.
pub fn read_at_most(path: &Path, mebibytes: u64) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), mebibytes << 20);
    let read = open_file(path)?.take(most + 1).read_to_end(&mut bytes);
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= most, "{} is over {mebibytes} MiB", path.display());
    Ok(bytes)
}

/// Bytes to be read once, from start to end.
pub struct Input {
    name: String,
    source: Source,
    chunk: Vec<u8>,
}

enum Source {
    File(File),
    /// A pipe or a serial line can block for ever, so a thread waits on it.
    Stream(Receiver<io::Result<Vec<u8>>>),
}

impl Input {
    /// Opens `path`, which is standard input if it is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, source) = if path == Path::new("-") {
            ("standard input".into(), Source::Stream(read_in_background(io::stdin())))
        } else if path.is_file() {
            (path.display().to_string(), Source::File(open_file(path)?))
        } else {
            (path.display().to_string(), Source::Stream(read_in_background(open_file(path)?)))
        };
        Ok(Self { name, source, chunk: Vec::new() })
    }

    /// What to call it in a message.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its bytes come as they are made, with no set end.
    pub fn is_stream(&self) -> bool {
        matches!(self.source, Source::Stream(_))
    }

    /// The next bytes, or `None` at the end. There are no bytes if a stream is quiet for a moment.
    pub fn next_chunk(&mut self) -> Result<Option<&[u8]>> {
        let more = self.fill().with_context(|| format!("cannot read {}", self.name))?;
        Ok(more.then_some(&self.chunk))
    }

    fn fill(&mut self) -> io::Result<bool> {
        match &mut self.source {
            Source::File(file) => return read_chunk(file, &mut self.chunk),
            Source::Stream(stream) => match stream.recv_timeout(interrupt::LATENCY) {
                Ok(chunk) => self.chunk = chunk?,
                Err(RecvTimeoutError::Timeout) => self.chunk.clear(),
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
            },
        }
        Ok(true)
    }
}

/// Reads once, and says whether there were bytes.
fn read_chunk(source: &mut impl Read, chunk: &mut Vec<u8>) -> io::Result<bool> {
    chunk.resize(CHUNK_BYTES, 0);
    loop {
        match source.read(chunk) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            length => {
                chunk.truncate(length?);
                return Ok(!chunk.is_empty());
            }
        }
    }
}

fn read_in_background(mut source: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = sync_channel(4);
    std::thread::spawn(move || {
        let mut chunk = Vec::new();
        loop {
            match read_chunk(&mut source, &mut chunk) {
                Ok(true) if sender.send(Ok(chunk.clone())).is_ok() => {}
                Ok(_) => return,
                Err(error) => return drop(sender.send(Err(error))),
            }
        }
    });
    receiver
}
