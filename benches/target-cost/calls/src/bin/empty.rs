//! The image whose size is taken from the others'.
#![no_std]
#![no_main]

calls::image!(|| {
    calls::trace_each(c"call", 10, || ());
    Some(())
});
