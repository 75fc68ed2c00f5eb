//! Turns Ctrl-C and SIGTERM into a request to finish in good order.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();

/// `timeout` and shells send one request twice, so a second signal counts only after this long.
const GRACE: Duration = Duration::from_secs(2);

/// The longest that a wait should go without looking at [`requested`].
pub const LATENCY: Duration = Duration::from_millis(50);

/// Catches the signals from now on. If finishing hangs, a later signal ends the process.
pub fn catch() -> Result<()> {
    ctrlc::set_handler(|| {
        if FIRST_SIGNAL.get_or_init(Instant::now).elapsed() > GRACE {
            std::process::exit(130);
        }
    })
    .context("cannot catch Ctrl-C")
}

/// Whether the user has asked to stop.
pub fn requested() -> bool {
    FIRST_SIGNAL.get().is_some()
}
