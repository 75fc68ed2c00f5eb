//! Turns Ctrl-C and SIGTERM into a request to finish in good order.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();

/// `timeout` and shells send one request twice, so a second signal counts only after this long.
const GRACE: Duration = Duration::from_secs(2);

/// The longest that a wait should go without looking at [`requested`].
pub const LATENCY: Duration = Duration::from_millis(50);

/// Catches the signals from now on. If finishing hangs, a later signal ends the process.
pub fn catch() -> Result<()> {
    let catcher = thread::current();
    ctrlc::set_handler(move || {
        if FIRST_SIGNAL.get_or_init(Instant::now).elapsed() > GRACE {
            std::process::exit(130);
        }
        catcher.unpark();
    })
    .context("cannot catch Ctrl-C")
}

/// Whether the user has asked to stop.
pub fn requested() -> bool {
    FIRST_SIGNAL.get().is_some()
}

/// Sleeps until `deadline`, and says whether a request to stop, or `is_done`, came first. It wakes
/// for nothing else, so call it on the thread that called [`catch`], and unpark that when done.
pub fn wait(deadline: Option<Instant>, is_done: impl Fn() -> bool) -> bool {
    while !(requested() || is_done()) {
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => return false,
            Some(left) => thread::park_timeout(left),
            None => thread::park(),
        }
    }
    true
}
