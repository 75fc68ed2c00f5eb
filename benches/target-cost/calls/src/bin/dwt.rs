//! An empty `measure` of cycles.
#![no_std]
#![no_main]

calls::image!(|| calls::trace_measure(calls::dwt()?));
