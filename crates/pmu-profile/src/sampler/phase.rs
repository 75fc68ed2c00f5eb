//! Spreads the first sample of each inference evenly over the sampling period.

use core::num::NonZeroU32;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Phase(u32);

impl Phase {
    /// A delay from 1 to `period`.
    ///
    /// Steps of the golden ratio cover the period more evenly than random draws. The small
    /// scrambled term keeps a workload that repeats from locking on to them.
    pub fn next_delay(&mut self, period: NonZeroU32) -> u32 {
        let jitter = (self.0 ^ self.0 >> 15).wrapping_mul(0x85EB_CA6B) >> 10;
        self.0 = self.0.wrapping_add(0x9E37_79B9);
        let fraction = u64::from(self.0.wrapping_add(jitter));
        ((fraction * u64::from(period.get())) >> 32) as u32 + 1
    }
}
