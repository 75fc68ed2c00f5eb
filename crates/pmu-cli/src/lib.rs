#![doc = include_str!("../README.md")]

pub mod diff;
pub mod elf;
pub mod events;
pub mod input;
pub mod interrupt;
pub mod monitor;
pub mod output;
pub mod report;
pub mod terminal;
pub mod transport;
pub mod values;
