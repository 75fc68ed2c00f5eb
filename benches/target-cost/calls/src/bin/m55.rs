//! An empty `measure` of cycles and four events of an M55.
#![no_std]
#![no_main]

calls::measure!(calls::m55(), calls::OnM55, 5);
