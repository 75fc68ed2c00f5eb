//! Names, analyses and exports captures on a host.

pub mod catalogue;
pub mod diff;
pub mod export;
pub mod input;
pub mod names;
mod report;
pub mod table;

pub use report::{Options, Report, ReportBuilder, TooMany};
