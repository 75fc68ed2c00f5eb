//! An empty `measure` of cycles and four events of a U55.
#![no_std]
#![no_main]

calls::image!(|| calls::trace_measure(calls::u55()?));
