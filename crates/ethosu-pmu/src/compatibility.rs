//! Which filters and truth tables an NPU can apply together. It has one of each.

use pmu_traits::{Error, PmuEvent};

use crate::registers::{PMCCNTR_CFG, PMEVTYPER};
use crate::{AxiFilter, Event, Identity, Lut, Product, event};

/// Refuses events that would count something other than what their names say.
pub(crate) fn require<E>(
    identity: Identity,
    cycles: Option<Event>,
    events: &[Event],
) -> Result<(), Error<E>> {
    let filter = events.iter().find_map(Event::filter);
    let filters_bus = events.iter().any(Event::filters_bus);
    for (position, event) in events.iter().chain(&cycles).enumerate() {
        let is_watched =
            event::is_latency(event.code) || filters_bus && event::is_on_bus(event.code);
        let edges = [PMCCNTR_CFG::START, PMCCNTR_CFG::STOP].map(|edge| edge.read(event.window()));
        let is_filtered = |&edge: &u32| {
            let code = PMEVTYPER::EVENT.read(edge);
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
            return Err(Error::InvalidSetting { setting, value, remedy });
        }
    }
    Ok(())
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
        Some(input) if !input.assumed && !identity.vouches_for(input.code) => Some(
            "this NPU may not implement an input of its truth table; check its manual, then use \
             `assume_supported` on that input",
        ),
        Some(input) if !events.iter().take(index).any(|earlier| earlier == input) => None,
        _ => Some("list a different event for each input of its truth table"),
    })
}
