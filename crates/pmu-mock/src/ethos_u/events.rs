//! Which events an Ethos-U has, and how they follow from one another.

use crate::EthosUConfig;
use crate::bank::bit;
use crate::tally::Tally;

const CYCLE: u32 = 0x11;
const NPU_IDLE: u32 = 0x20;
pub const NPU_ACTIVE: u32 = 0x23;
/// Among a port's events, the one that counts its enabled cycles.
const ENABLED_CYCLES: u32 = 0xC;

/// The events that a counter or a cycle trigger sees.
#[derive(Clone, Copy)]
pub struct Watch {
    pub code: u32,
    /// A bit for each port that is left out of a sum.
    pub excluded_ports: u32,
    /// PMCAXI_CHAN, or `None` to see every channel.
    pub channel: Option<u32>,
}

fn is_bus_event(code: u32) -> bool {
    matches!(code >> 4, 0x08 | 0x18 | 0x20..=0x23 | 0x28 | 0x29)
}

fn is_latency_event(code: u32) -> bool {
    matches!(code, 0xA0..=0xA6)
}

impl EthosUConfig {
    fn architecture_is_at_least(self, major: u32, minor: u32, patch: u32) -> bool {
        (self.id >> 28, self.id >> 20 & 0xFF, self.id >> 16 & 0xF) >= (major, minor, patch)
    }

    /// Whether a counter that selects `code` can ever move.
    pub(super) fn implements(self, code: u32) -> bool {
        let u85 = self.is_u85();
        let has_ecc = self.architecture_is_at_least(1, 0, 6);
        match code {
            CYCLE | NPU_IDLE | 0x21 | 0x30 | 0x33..=0x37 | 0x40 | 0x43..=0x48 => true,
            0x50 | 0x51 | 0x53..=0x55 | 0x59..=0x5B | 0xA0..=0xA6 => true,
            NPU_ACTIVE => self.architecture_is_at_least(1, 0, 1),
            0x22 | 0x31 | 0x32 | 0x38..=0x3A | 0x41 | 0x42 | 0x52 | 0x56..=0x58 => !u85,
            0x60..=0x7B | 0xB2..=0xB5 => u85,
            0xB0 | 0xB1 => has_ecc,
            0x1B1 => has_ecc && !u85,
            _ if is_bus_event(code) => {
                matches!(code & 0xF, 0..=9 | 0xC | 0xE | 0xF) && (u85 || code < 0x200)
            }
            _ => false,
        }
    }

    /// The event of each port that `code` sums: none if it names a port that is not there.
    pub(super) fn parts(self, code: u32) -> impl Iterator<Item = u32> {
        let sram_ports = (1 << (self.config >> 8 & 3)).min(4);
        let ext_ports = 1 << (self.config >> 10 & 1);
        let (first, ports) = match code >> 4 {
            _ if !self.is_u85() => (code, 1),
            0x08 => (0x200 | code & 0xF, sram_ports),
            0x18 => (0x280 | code & 0xF, ext_ports),
            group @ 0x20..=0x23 => (code, u32::from(group - 0x20 < sram_ports)),
            group @ (0x28 | 0x29) => (code, u32::from(group - 0x28 < ext_ports)),
            _ => (code, 1),
        };
        (0..ports).map(move |port| first + 0x10 * port)
    }

    /// How often what `watch` sees happened in `tally`.
    pub(super) fn occurrences(self, watch: Watch, tally: &Tally) -> u128 {
        let is_sum = matches!(watch.code >> 4, 0x08 | 0x18);
        let on_channel = |path: u16| match watch.channel {
            Some(chosen) if is_latency_event(watch.code) => u32::from(path) == chosen & 0x30F,
            Some(chosen) if is_bus_event(watch.code) && bit(chosen.into(), 10) => {
                u32::from(path) & 0xFF == chosen & 0xF
            }
            _ => true,
        };
        self.parts(watch.code)
            .enumerate()
            .filter(|&(port, _)| !(is_sum && bit(watch.excluded_ports.into(), port)))
            .map(|(_, code)| match code {
                CYCLE => tally.cycles,
                NPU_ACTIVE => tally.listed(NPU_ACTIVE),
                NPU_IDLE => tally.cycles.saturating_sub(tally.listed(NPU_ACTIVE)),
                _ if is_bus_event(code) && code & 0xF == ENABLED_CYCLES => tally.cycles,
                _ => tally.listed_on(code, on_channel) + tally.of_each,
            })
            .sum()
    }
}
