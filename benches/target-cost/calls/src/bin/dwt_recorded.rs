//! Regions of cycles, in the table and in a ring.
#![no_std]
#![no_main]

calls::regions!(calls::dwt(), calls::OnDwt, 1, recorded: true);
