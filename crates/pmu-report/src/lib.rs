#![doc = include_str!("../README.md")]

pub mod catalogue;
pub mod diff;
pub mod export;
pub mod input;
pub mod layers;
pub mod names;
mod report;
pub mod table;

pub use report::{Options, Report, ReportBuilder, TooMany};
