//! Names, analyses and exports captures on a host.

pub mod names;
