#![doc = include_str!("../README.md")]

pub mod demo;
pub mod diff;
pub mod elf;
pub mod events;
pub mod input;
pub mod interrupt;
mod linux;
pub mod monitor;
pub mod output;
pub mod profile;
pub mod record;
pub mod report;
pub mod stat;
pub mod terminal;
pub mod transport;
pub mod values;

pub use linux::command::NotRun;
