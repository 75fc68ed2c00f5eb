#![doc = include_str!("../README.md")]

pub mod elf;
pub mod input;
pub mod interrupt;
pub mod monitor;
pub mod output;
pub mod terminal;
pub mod transport;
pub mod values;
