//! An output file that is left alone until there is something to put in it.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

/// The reader of the output has gone, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub struct ClosedPipe;

/// A file, or standard output. The file is created or emptied by the first write.
pub struct Output {
    path: Option<PathBuf>,
    writer: Option<Box<dyn Write>>,
}

impl Output {
    /// Output to `path`, which is standard output if it is `-` or `/dev/stdout`.
    ///
    /// It is refused if it is one of `inputs`, among which `-` is standard input, or if it plainly
    /// cannot be written.
    pub fn new(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let is_stdout = ["-", "/dev/stdout"].map(Path::new).contains(&path);
        let output = Self { path: (!is_stdout).then(|| path.to_owned()), writer: None };
        let identity = identify(output.path.as_deref(), Handle::stdout);
        for &input in inputs {
            let input = (input != Path::new("-")).then_some(input);
            let same_device = canonical(input).is_some_and(|input| {
                // Asking for a device's identity would open it.
                Some(input) == canonical(output.path.as_deref())
            });
            ensure!(
                !same_device && (identity.is_none() || identity != identify(input, Handle::stdin)),
                "{} is also an input; choose another output",
                output.name()
            );
        }
        if let Some(path) = &output.path {
            ensure_writable(path).with_context(|| output.failure())?;
        }
        Ok(output)
    }

    /// Whether it is the user's screen.
    pub fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    /// Writes all of `bytes`, unbuffered. With no bytes it still creates the file.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self.try_write(bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
            Err(error) if error.kind() == ErrorKind::StorageFull => {
                bail!("{}: {error}; free some space, or write to another disk", self.failure())
            }
            written => written.with_context(|| self.failure()),
        }
    }

    fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let writer = match (&mut self.writer, &self.path) {
            (Some(writer), _) => writer,
            (empty, Some(path)) => empty.insert(Box::new(File::create(path)?)),
            (empty, None) => empty.insert(Box::new(io::stdout())),
        };
        writer.write_all(bytes)?;
        writer.flush()
    }

    fn name(&self) -> String {
        self.path.as_ref().map_or("standard output".into(), |path| path.display().to_string())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.name())
    }
}

fn canonical(path: Option<&Path>) -> Option<PathBuf> {
    path?.canonicalize().ok()
}

/// Identifies the regular file at `path`, or else behind a standard stream, under all its names.
fn identify(path: Option<&Path>, standard: fn() -> io::Result<Handle>) -> Option<Handle> {
    match path {
        Some(path) => path.is_file().then(|| Handle::from_path(path).ok())?,
        None => standard()
            .ok()
            .filter(|handle| handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file())),
    }
}

/// Finds the usual mistakes now, and not after a long wait for the first sample.
fn ensure_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a directory");
    if path.is_file() {
        OpenOptions::new().write(true).open(path)?;
    }
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    ensure!(path.exists() || directory.is_none_or(Path::is_dir), "its directory does not exist");
    Ok(())
}
