//! A program whose counters the kernel drops.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Makes a copy of `true` in `directory`, which must not be mounted `nosuid` for root.
pub fn program(directory: &Path) -> PathBuf {
    let path = directory.join("true");
    // Not from this process, whose other children could inherit the open file and keep it busy.
    assert!(Command::new("cp").arg("/bin/true").arg(&path).status().unwrap().success());
    // Only root can give a file to any group, and only others can be kept from reading one.
    let mode = if chown(&path, None, Some(65534)).is_ok() { 0o2710 } else { 0o100 };
    fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
    path
}
