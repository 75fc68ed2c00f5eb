//! `pmu monitor`, run as its users run it.

mod arguments;
mod dump;
mod file;
mod gdb;
mod gdb_protocol;
mod memory;
mod output;
mod reference;
mod support;
