//! An empty `measure` of cycles and four events of an M55.
#![no_std]
#![no_main]

calls::image!(|| calls::trace_measure(calls::m55()?));
