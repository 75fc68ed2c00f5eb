//! The back end on a fake kernel and sysfs, and on this host's kernel.

mod conformance;
mod counting;
mod fake;
#[cfg(target_os = "linux")]
mod forbidden;
mod names;
mod recording;
#[cfg(target_os = "linux")]
mod software;
mod sysfs;
#[cfg(target_os = "linux")]
mod uncountable;
