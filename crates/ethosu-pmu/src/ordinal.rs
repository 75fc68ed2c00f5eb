//! Positions in Arm's C enum, which Event Recorder samples hold in place of hardware codes.
//!
//! Each product's enum lists no event and then its events in order of code, so a position is a
//! count of lower codes. That holds for the driver of 2025-11; older ones may differ.

use pmu_traits::PmuEvent;

use crate::{Event, Product, events};

/// One bit for each of the 1,024 codes. Unlike the list of events, it links no names.
type Codes = [u32; 32];

const fn codes_of(product: Product) -> Codes {
    let mut codes = [0; 32];
    let mut rest = events::ALL;
    while let [event, tail @ ..] = rest {
        if let (_, [word, ..]) = codes.split_at_mut(event.code as usize >> 5) {
            *word |= (event.exists_on(product) as u32) << (event.code & 31);
        }
        rest = tail;
    }
    codes
}

impl Event {
    /// The event's position in `enum ethosu_pmu_event_type` when Arm's driver is built for
    /// `product`. `None` if the product lacks it, or if it is not in its plain form.
    pub fn ordinal(&self, product: Product) -> Option<u16> {
        if !self.exists_on(product) || self.variant() != 0 {
            return None;
        }
        let codes = match product {
            Product::U85 => &const { codes_of(Product::U85) },
            _ => &const { codes_of(Product::U55) },
        };
        let (lower, rest) = codes.split_at_checked(self.code as usize >> 5)?;
        let up_to_own = rest.first()? << (!self.code & 31);
        Some(lower.iter().chain([&up_to_own]).map(|word| word.count_ones() as u16).sum())
    }

    /// The event at this position of `product`'s enum. Position 0 is no event.
    pub fn from_ordinal(product: Product, ordinal: u32) -> Option<Self> {
        events::of(product).find(|event| event.ordinal(product).map(u32::from) == Some(ordinal))
    }
}
