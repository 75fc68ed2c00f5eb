//! Layer attribution, on the real sampler, ring and decoder and a simulated NPU.

mod accuracy;
mod database;
mod matching;
mod support;
mod verdicts;
