//! Linux takes the counters away from a process whose program changes its credentials.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustix::fs::{Access, Mode, access, getxattr};

/// Refuses a program whose counts would be zero. One that is missing fails when it is started.
pub fn ensure_countable(program: &OsStr) -> Result<()> {
    let Some(path) = locate(program) else { return Ok(()) };
    let Some(cause) = obstacle(&path) else { return Ok(()) };
    bail!(
        "cannot count {}: it {cause}, so the kernel would drop its counters; count a plain copy, \
         or the whole system with `pmu record`",
        path.display()
    )
}

fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
}

fn obstacle(path: &Path) -> Option<&'static str> {
    access(path, Access::EXEC_OK).ok()?;
    // A process's directory belongs to its effective user and group.
    let (file, own) = (fs::metadata(path).ok()?, fs::metadata("/proc/self").ok()?);
    let mode = Mode::from_raw_mode(file.mode());
    let has_capabilities = getxattr(path, "security.capability", &mut [0u8; 64][..]).is_ok();
    let causes = [
        (mode.contains(Mode::SUID) && file.uid() != own.uid(), "is set-user-ID"),
        (mode.contains(Mode::SGID | Mode::XGRP) && file.gid() != own.gid(), "is set-group-ID"),
        (has_capabilities && own.uid() != 0, "has file capabilities"),
        (access(path, Access::READ_OK).is_err(), "is not readable"),
    ];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}
