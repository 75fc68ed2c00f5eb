//! The profile record, which says what the hits on both sides of it stand for.

use bitfield::bitfield;
use pmu_traits::Counted;

use super::{DeviceName, EventId, halves};

/// What a hit's address is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charge {
    /// The program counter.
    #[default]
    Pc = 0,
    /// The first address of a software event.
    First = 1,
    /// The second.
    Second = 2,
}

/// An event of a device, as a profile names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceEvent<S> {
    /// The device, a timer such as `systick`, or `software`.
    pub device: S,
    /// The event. For software events, the code is the value and the variant is the mask.
    pub event: EventId,
}

impl From<Counted> for DeviceEvent<&str> {
    fn from(Counted { device, event }: Counted) -> Self {
        Self { device, event: EventId { code: event.code, variant: 0, unit: event.unit } }
    }
}

/// How a profile was taken. Its text is `&str` where it is written, and `String` where it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProfileOf<S> {
    /// What a period counts.
    pub trigger: DeviceEvent<S>,
    /// How many of those there are in one second, or zero if that is not steady.
    pub hz: u32,
    /// The mean number of them from one hit to the next.
    pub period: u32,
    /// Whether the period varies at random.
    pub jittered: bool,
    /// What the hits' addresses are.
    pub charge: Charge,
    /// What the hits' weights count, if they have any.
    pub weight: Option<DeviceEvent<S>>,
    /// The address of the function [`ANCHOR_SYMBOL`] in the firmware, which moves with almost any
    /// change to the code, and so shows an ELF file that does not fit. Zero if unknown.
    pub anchor: u64,
}

/// A profile as it is written.
pub type ProfileRecord<'a> = ProfileOf<&'a str>;

/// See [`ProfileOf::anchor`].
pub const ANCHOR_SYMBOL: &str = "pmu_profile::profiler::anchor";

bitfield! {
    #[derive(Clone, Copy)]
    struct Shape(u32);
    jittered, set_jittered: 0;
    weighted, set_weighted: 1;
    charge, set_charge: 3, 2;
    trigger_unit, set_trigger_unit: 15, 8;
    weight_unit, set_weight_unit: 23, 16;
}

impl ProfileRecord<'_> {
    /// The length of [`encode`](Self::encode)'s result.
    pub const WORDS: usize = 17;

    /// Whether the profile with these words has weights.
    pub fn is_weighted(words: &[u32; ProfileRecord::WORDS]) -> bool {
        Shape(words[0]).weighted()
    }

    /// The words that describe it, in a ring or in a histogram.
    pub fn encode(&self) -> [u32; ProfileRecord::WORDS] {
        let weight = self.weight.unwrap_or(self.trigger);
        let mut shape = Shape(0);
        shape.set_jittered(self.jittered);
        shape.set_weighted(self.weight.is_some());
        shape.set_charge(self.charge as u32);
        shape.set_trigger_unit(self.trigger.event.unit as u32);
        shape.set_weight_unit(weight.event.unit as u32);
        let [anchor_low, anchor_high] = halves(self.anchor);
        let [t0, t1, t2, t3] = DeviceName(self.trigger.device).words();
        let [w0, w1, w2, w3] = DeviceName(weight.device).words();
        let (trigger, weight) = (self.trigger.event, weight.event);
        #[rustfmt::skip]
        let words = [
            shape.0, self.hz, self.period, anchor_low, anchor_high,
            trigger.code, trigger.variant, t0, t1, t2, t3,
            weight.code, weight.variant, w0, w1, w2, w3,
        ];
        words
    }
}

#[cfg(feature = "alloc")]
impl ProfileOf<alloc::string::String> {
    /// The opposite of [`ProfileRecord::encode`].
    pub fn parse(words: &[u32]) -> Option<Self> {
        let mut fields = super::Fields(words);
        let [shape, hz, period] = fields.array()?;
        let (shape, anchor) = (Shape(shape), fields.wide()?);
        let mut event = |unit: u32| {
            let [code, variant] = fields.array()?;
            let event = EventId { code, variant, unit: pmu_traits::Unit::from_code(unit as u8) };
            Some(DeviceEvent { device: super::text_from(fields.words(DeviceName::WORDS)?), event })
        };
        let (trigger, weight) = (event(shape.trigger_unit())?, event(shape.weight_unit())?);
        let charge = *[Charge::Pc, Charge::First, Charge::Second].get(shape.charge() as usize)?;
        let (jittered, weight) = (shape.jittered(), shape.weighted().then_some(weight));
        Some(Self { trigger, hz, period, jittered, charge, weight, anchor })
    }
}
