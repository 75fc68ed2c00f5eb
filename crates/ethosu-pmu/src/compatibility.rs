//! The checks that only some events need: those with a window, a filter or a truth table.

use pmu_traits::{Error, PmuEvent};

use crate::registers::{PMCCNTR_CFG, PMCLUT, PMEVTYPER};
use crate::{AxiFilter, Event, Identity, Lut, Product, event};

/// Checks such events, and gives what they need in PMCAXI_CHAN and PMCLUT.
pub(crate) type Validate = fn(Identity, Option<Event>, &[Event]) -> Result<[u32; 2], Refusal>;

/// An [`Error`] that is the same for every back end.
pub(crate) enum Refusal {
    Unsupported(Event),
    Invalid { setting: &'static str, value: u32, remedy: &'static str },
}

impl Refusal {
    pub const ADOPTED: Self = Self::Invalid {
        setting: "this adopted event",
        value: 0,
        remedy: "use the event's constant",
    };

    #[inline(always)]
    pub fn error<E>(self, product: Product) -> Error<E> {
        match self {
            Self::Unsupported(event) if event.families == 0 => {
                Error::UnknownEvent(event.descriptor())
            }
            Self::Unsupported(event) => {
                Error::UnsupportedEvent { device: product.name(), event: event.descriptor() }
            }
            Self::Invalid { setting, value, remedy } => {
                Error::InvalidSetting { setting, value, remedy }
            }
        }
    }
}

/// Refuses events that would count something other than what their names say.
pub(crate) fn require(
    identity: Identity,
    cycles: Option<Event>,
    events: &[Event],
) -> Result<[u32; 2], Refusal> {
    let filter = events.iter().find_map(Event::filter);
    let filters_bus = events.iter().any(Event::filters_bus);
    for (position, event) in events.iter().chain(&cycles).enumerate() {
        // Only the cycle counter, which comes last, has a window.
        let edges = require_implemented(identity, event, position == events.len())?;
        let is_watched =
            event::is_latency(event.code) || filters_bus && event::is_on_bus(event.code);
        let is_filtered = |&code: &u32| {
            filter.is_some() && event::is_latency(code) || filters_bus && event::is_on_bus(code)
        };
        let remedy = if event.is_cycles() && event.is_shaped() || edges.iter().any(is_filtered) {
            Some("cycles and their start and stop events take no filter or truth table")
        } else if event.filter() != filter.filter(|_| is_watched) {
            Some(
                "give one filter to every latency event, to every bus event or none, and to no \
                 other event",
            )
        } else if let Some(table) = event.table() {
            table_remedy(identity, table, position, events)
        } else {
            None
        };
        if let Some(remedy) = remedy.or_else(|| filter_remedy(identity, event.filter()?)) {
            let (setting, value) = ("an event's code", event.code);
            return Err(Refusal::Invalid { setting, value, remedy });
        }
    }
    let lut = events
        .first()
        .and_then(Event::table)
        .map_or(0, |Lut(table)| (PMCLUT::ENABLE::SET + PMCLUT::TABLE.val(table.into())).value);
    Ok([filter.map_or(0, |filter| filter.register(filters_bus)), lut])
}

/// Gives the codes of its start and stop events, which are zero unless it has a window.
fn require_implemented(
    identity: Identity,
    event: &Event,
    on_cycle_counter: bool,
) -> Result<[u32; 2], Refusal> {
    let window = event.window();
    let edges =
        [window & PMEVTYPER::EVENT.mask, PMCCNTR_CFG::STOP.read(window) & PMEVTYPER::EVENT.mask];
    let is_implemented =
        edges.into_iter().chain([event.code]).all(|code| identity.implements(code));
    if !is_implemented || window != 0 && !on_cycle_counter {
        return Err(Refusal::Unsupported(*event));
    }
    // A start or stop event that never comes would leave a count that looks right.
    let doubtful =
        edges.into_iter().find(|&code| event.assumed == 0 && !identity.vouches_for(code));
    if let Some(value) = doubtful {
        return Err(Refusal::Invalid {
            setting: "the start or stop event",
            value,
            remedy: "this NPU may not implement it; check its manual, then use \
                         `assume_supported` on the result of `cycles_between`",
        });
    }
    Ok(edges)
}

fn filter_remedy(identity: Identity, filter: AxiFilter) -> Option<&'static str> {
    let is_u85 = identity.product() == Product::U85;
    if filter.route.is_of_u85() != is_u85 {
        Some("filter by `Sram` or `Ext` on a U85, and by an `Axi` route on a U55 or U65")
    } else {
        (filter.channel.is_of_u85() && !is_u85).then_some("only a U85 has its filter's channel")
    }
}

fn table_remedy(
    identity: Identity,
    table: Lut,
    position: usize,
    events: &[Event],
) -> Option<&'static str> {
    if identity.product() != Product::U85 {
        return Some("only a U85 has a truth table");
    }
    if position != 0 {
        return Some("list the one event that is `combined` first");
    }
    table.inputs().find_map(|index| match events.get(index) {
        Some(input) if input.assumed == 0 && !identity.vouches_for(input.code) => Some(
            "this NPU may not implement an input of its truth table; check its manual, then use \
             `assume_supported` on that input",
        ),
        Some(input) if !events.iter().take(index).any(|earlier| earlier == input) => None,
        _ => Some("list a different event for each input of its truth table"),
    })
}
