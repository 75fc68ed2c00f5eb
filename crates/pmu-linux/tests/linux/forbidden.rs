//! Tests that this host's kernel does not allow.

use std::fmt::Display;
use std::io::Write;

/// Says that the running test leaves something out, or fails it if PMU_REQUIRE_PERF is set.
pub fn not_tested(refusal: impl Display) {
    assert!(std::env::var_os("PMU_REQUIRE_PERF").is_none(), "perf is forbidden: {refusal}");
    let thread = std::thread::current();
    let line = format!("NOT TESTED: {}: {refusal}\n", thread.name().unwrap_or("a test"));
    // The test harness would hide what `eprintln!` prints in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
