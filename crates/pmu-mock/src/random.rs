//! Seeded numbers, so that a hostile run can be repeated.

/// The SplitMix64 generator, which takes any seed.
#[derive(Clone, Debug)]
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    /// A number from 0 to `most`.
    pub fn up_to(&mut self, most: u8) -> u64 {
        self.next() % (u64::from(most) + 1)
    }

    /// A register value. One in four is nearly all ones, which puts a counter close to its wrap.
    pub fn garbage(&mut self) -> u64 {
        if self.up_to(3) == 0 { !self.up_to(15) } else { self.next() }
    }
}
