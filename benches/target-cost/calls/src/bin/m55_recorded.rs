//! Regions of cycles and four events of an M55, in the table and in a ring.
#![no_std]
#![no_main]

calls::regions!(calls::m55(), calls::OnM55, 5, recorded: true);
