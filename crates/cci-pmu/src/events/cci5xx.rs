//! The events of the CCI-500 and CCI-550.
//!
//! Those whose names begin with `CCI_` are of the whole interconnect and need no `on`. Names keep
//! Linux's spelling, as in `SI_WRQ_HS_AWALID`. `SI_WRQ_WREVICT` never fires on a CCI-500.

use super::{Code, Event, MasterEvent, Models, SlaveEvent, Unit};

/// The bytes that a beat can carry: every data channel is 128 bits wide.
pub const BEAT_BYTES: u32 = 16;

events! {
    SLAVE: SlaveEvent = SlaveEvent, CCI_5XX {
        SI_RRQ_HS_ARVALID = 0x00 Events,
        SI_RRQ_DEV = 0x01 Events,
        SI_RRQ_HS_NONSHAREABLE = 0x02 Events,
        SI_RRQ_HS_SHAREABLE_NON_ALLOC = 0x03 Events,
        SI_RRQ_HS_SHAREABLE_ALLOC = 0x04 Events,
        SI_RRQ_HS_INVALIDATE = 0x05 Events,
        SI_RRQ_HS_CACHE_MAINT = 0x06 Events,
        SI_RRQ_HS_DVM_MSG = 0x07 Events,
        SI_RRQ_HS_RVAL = 0x08 Beats,
        SI_RRQ_HS_RLAST_SNOOP = 0x09 Events,
        SI_WRQ_HS_AWALID = 0x0A Events,
        SI_WRQ_DEV = 0x0B Events,
        SI_WRQ_NON_SHAREABLE = 0x0C Events,
        SI_WRQ_SHARE_WB = 0x0D Events,
        SI_WRQ_SHARE_WLU = 0x0E Events,
        SI_WRQ_SHARE_WUNIQUE = 0x0F Events,
        SI_WRQ_EVICT = 0x10 Events,
        SI_WRQ_WREVICT = 0x11 Events,
        SI_W_DATA_BEAT = 0x12 Beats,
        SI_SRQ_ACVALID = 0x13 Events,
        SI_SRQ_READ = 0x14 Events,
        SI_SRQ_CLEAN = 0x15 Events,
        SI_SRQ_DATA_TRANSFER_LOW = 0x16 Events,
        SI_RRQ_STALL_ARVALID = 0x17 Cycles,
        SI_R_DATA_STALL = 0x18 Cycles,
        SI_WRQ_STALL = 0x19 Cycles,
        SI_W_DATA_STALL = 0x1A Cycles,
        SI_W_RESP_STALL = 0x1B Cycles,
        SI_SRQ_STALL = 0x1C Cycles,
        SI_S_DATA_STALL = 0x1D Cycles,
        SI_RQ_STALL_OT_LIMIT = 0x1E Cycles,
        SI_R_STALL_ARBIT = 0x1F Cycles,
    }
}

events! {
    MASTER: MasterEvent = MasterEvent, CCI_5XX {
        MI_R_DATA_BEAT_ANY = 0x00 Beats,
        MI_W_DATA_BEAT_ANY = 0x01 Beats,
        MI_RRQ_STALL = 0x02 Cycles,
        MI_R_DATA_STALL = 0x03 Cycles,
        MI_WRQ_STALL = 0x04 Cycles,
        MI_W_DATA_STALL = 0x05 Cycles,
        MI_W_RESP_STALL = 0x06 Cycles,
    }
}

events! {
    GLOBAL: Event = Event::global, CCI_5XX {
        CCI_SNOOP_ACCESS_FILTER_BANK_0_1 = 0x00 Events,
        CCI_SNOOP_ACCESS_FILTER_BANK_2_3 = 0x01 Events,
        CCI_SNOOP_ACCESS_FILTER_BANK_4_5 = 0x02 Events,
        CCI_SNOOP_ACCESS_FILTER_BANK_6_7 = 0x03 Events,
        CCI_SNOOP_ACCESS_MISS_FILTER_BANK_0_1 = 0x04 Events,
        CCI_SNOOP_ACCESS_MISS_FILTER_BANK_2_3 = 0x05 Events,
        CCI_SNOOP_ACCESS_MISS_FILTER_BANK_4_5 = 0x06 Events,
        CCI_SNOOP_ACCESS_MISS_FILTER_BANK_6_7 = 0x07 Events,
        CCI_SNOOP_BACK_INVALIDATION = 0x08 Events,
        CCI_SNOOP_STALL_ALLOC_BUSY = 0x09 Cycles,
        CCI_SNOOP_STALL_TT_FULL = 0x0A Cycles,
        CCI_WRQ = 0x0B Events,
        CCI_SNOOP_CD_HS = 0x0C Beats,
        CCI_RQ_STALL_ADDR_HAZARD = 0x0D Cycles,
        CCI_SNOOP_RQ_STALL_TT_FULL = 0x0E Cycles,
        CCI_SNOOP_RQ_TZMP1_PROT = 0x0F Events,
    }
}
