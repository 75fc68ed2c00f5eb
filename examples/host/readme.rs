//! Compiles and runs the code in the project's README.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
