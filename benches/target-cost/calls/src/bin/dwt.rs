//! An empty `measure` of cycles.
#![no_std]
#![no_main]

calls::measure!(calls::dwt(), calls::OnDwt, 1);
