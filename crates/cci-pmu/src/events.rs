//! Every event, under the name that Linux shows in sysfs, in capitals.
//!
//! Give one an interface with `on`: `SI_RRQ_HS_ANY.on(Slave::S3)`. Those here are the CCI-400's,
//! which counts requests and stalls, not data beats. Its two revisions number their master events
//! differently, so those are in [`r0`] and [`r1`]. The CCI-500 and CCI-550 have [`cci5xx`].

use pmu_traits::Unit;

use crate::event::Code;
use crate::model::Models;
use crate::{Event, Master, MasterEvent, Model, Slave, SlaveEvent};

/// Interconnect clock cycles.
pub const CYCLES: Event = Event::cycles("CYCLES", Unit::Cycles);

/// The cycle counter with its divider on: it steps once in 64 cycles, and wraps that much later.
pub const CYCLES_BY_64: Event = Event::cycles("CYCLES_BY_64", Unit::Cycles64);

macro_rules! events {
    ($table:ident: $kind:ident = $make:path, $models:ident {
        $($name:ident = $number:literal $unit:ident,)*
    }) => {
        $(
            #[doc = concat!("Code ", stringify!($number), ".")]
            pub const $name: $kind = $make(Code {
                name: stringify!($name),
                number: $number,
                models: Models::$models,
                unit: Unit::$unit,
            });
        )*

        pub(crate) const $table: &[$kind] = &[$($name,)*];
    };
}

pub mod cci5xx;

/// The events of `model`, on every interface, and cycles if it counts them.
pub fn of(model: Model) -> impl Iterator<Item = Event> + Clone {
    let slaves = Slave::ALL.into_iter().flat_map(|interface| {
        [SLAVE, r1::SLAVE, cci5xx::SLAVE]
            .into_iter()
            .flatten()
            .map(move |event| event.on(interface))
    });
    let masters = Master::ALL.into_iter().flat_map(|interface| {
        let codes = [r0::MASTER, r1::MASTER, cci5xx::MASTER].into_iter().flatten();
        codes.map(move |event| event.on(interface))
    });
    let whole = cci5xx::GLOBAL.iter().copied().chain([CYCLES]);
    slaves.chain(masters).chain(whole).filter(move |event| event.exists_on(model))
}

events! {
    SLAVE: SlaveEvent = SlaveEvent, CCI_400 {
        SI_RRQ_HS_ANY = 0x00 Events,
        SI_RRQ_HS_DEVICE = 0x01 Events,
        SI_RRQ_HS_NORMAL_OR_NONSHAREABLE = 0x02 Events,
        SI_RRQ_HS_INNER_OR_OUTERSHAREABLE = 0x03 Events,
        SI_RRQ_HS_CACHE_MAINTENANCE = 0x04 Events,
        SI_RRQ_HS_MEM_BARRIER = 0x05 Events,
        SI_RRQ_HS_SYNC_BARRIER = 0x06 Events,
        SI_RRQ_HS_DVM_MSG = 0x07 Events,
        SI_RRQ_HS_DVM_MSG_SYNC = 0x08 Events,
        SI_RRQ_STALL_TT_FULL = 0x09 Cycles,
        SI_R_DATA_LAST_HS_SNOOP = 0x0A Events,
        SI_R_DATA_STALL_RVALIDS_H_RREADY_L = 0x0B Cycles,
        SI_WRQ_HS_ANY = 0x0C Events,
        SI_WRQ_HS_DEVICE = 0x0D Events,
        SI_WRQ_HS_NORMAL_OR_NONSHAREABLE = 0x0E Events,
        SI_WRQ_HS_INNER_OR_OUTERSHARE_WBACK_WCLEAN = 0x0F Events,
        SI_WRQ_HS_WRITE_UNIQUE = 0x10 Events,
        SI_WRQ_HS_WRITE_LINE_UNIQUE = 0x11 Events,
        SI_WRQ_HS_EVICT = 0x12 Events,
        SI_WRQ_STALL_TT_FULL = 0x13 Cycles,
    }
}

/// Events of revision r0 alone.
pub mod r0 {
    use super::{Code, MasterEvent, Models, Unit};

    events! {
        MASTER: MasterEvent = MasterEvent, R0 {
            MI_RETRY_SPECULATIVE_FETCH = 0x14 Events,
            MI_RRQ_STALL_ADDR_HAZARD = 0x15 Cycles,
            MI_RRQ_STALL_ID_HAZARD = 0x16 Cycles,
            MI_RRQ_STALL_TT_FULL = 0x17 Cycles,
            MI_RRQ_STALL_BARRIER_HAZARD = 0x18 Cycles,
            MI_WRQ_STALL_BARRIER_HAZARD = 0x19 Cycles,
            MI_WRQ_STALL_TT_FULL = 0x1A Cycles,
        }
    }
}

/// Events of revision r1 alone.
pub mod r1 {
    use super::{Code, MasterEvent, Models, SlaveEvent, Unit};

    events! {
        SLAVE: SlaveEvent = SlaveEvent, R1 {
            SI_RRQ_STALL_SLAVE_ID_HAZARD = 0x14 Cycles,
        }
    }

    events! {
        MASTER: MasterEvent = MasterEvent, R1 {
            MI_RETRY_SPECULATIVE_FETCH = 0x00 Events,
            MI_STALL_CYCLE_ADDR_HAZARD = 0x01 Cycles,
            MI_RRQ_STALL_MASTER_ID_HAZARD = 0x02 Cycles,
            MI_RRQ_STALL_HI_PRIO_RTQ_FULL = 0x03 Cycles,
            MI_RRQ_STALL_BARRIER_HAZARD = 0x04 Cycles,
            MI_WRQ_STALL_BARRIER_HAZARD = 0x05 Cycles,
            MI_WRQ_STALL_WTQ_FULL = 0x06 Cycles,
            MI_RRQ_STALL_LOW_PRIO_RTQ_FULL = 0x07 Cycles,
            MI_RRQ_STALL_MID_PRIO_RTQ_FULL = 0x08 Cycles,
            MI_RRQ_STALL_QVN_VN0 = 0x09 Cycles,
            MI_RRQ_STALL_QVN_VN1 = 0x0A Cycles,
            MI_RRQ_STALL_QVN_VN2 = 0x0B Cycles,
            MI_RRQ_STALL_QVN_VN3 = 0x0C Cycles,
            MI_WRQ_STALL_QVN_VN0 = 0x0D Cycles,
            MI_WRQ_STALL_QVN_VN1 = 0x0E Cycles,
            MI_WRQ_STALL_QVN_VN2 = 0x0F Cycles,
            MI_WRQ_STALL_QVN_VN3 = 0x10 Cycles,
            MI_WRQ_UNIQUE_OR_LINE_UNIQUE_ADDR_HAZARD = 0x11 Cycles,
        }
    }
}
