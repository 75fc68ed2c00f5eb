//! Regions and traces from the target's registers to the report, on the models.

mod benchmarks;
mod boards;
mod cases;
mod clocks;
mod host;
mod load;
mod new_events;
mod programs;
mod tasks;
mod tracer;
mod truth;
