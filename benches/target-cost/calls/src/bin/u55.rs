//! An empty `measure` of cycles and four events of a U55.
#![no_std]
#![no_main]

calls::measure!(calls::u55(), calls::OnU55, 5);
