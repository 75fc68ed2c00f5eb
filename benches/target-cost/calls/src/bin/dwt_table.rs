//! Regions of cycles.
#![no_std]
#![no_main]

calls::regions!(calls::dwt(), calls::OnDwt, 1, recorded: false);
