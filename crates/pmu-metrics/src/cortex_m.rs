//! The metrics of the Armv8.1-M PMU. No preset needs more than four events beside cycles, so each
//! fits eight counters in pairs.

use armv8_pmu::cortex_m::Event;
use armv8_pmu::cortex_m::events::*;

use crate::Metric;
use crate::MetricUnit::PerCycle;
use crate::Preset::{Branches, Cache, Helium, Stalls, Utilisation};

const ALL: [Metric<Event>; 11] = [
    Metric { unit: PerCycle, ..Metric::share("ipc", Utilisation, INST_RETIRED, CPU_CYCLES) },
    Metric::share("l1i_miss_rate", Cache, L1I_CACHE_REFILL, L1I_CACHE),
    Metric::share("l1d_miss_rate", Cache, L1D_CACHE_REFILL, L1D_CACHE),
    Metric::share("branch_miss_rate", Branches, BR_MIS_PRED_RETIRED, BR_RETIRED),
    Metric::share("frontend_stalls", Stalls, STALL_FRONTEND, CPU_CYCLES),
    Metric::share("backend_stalls", Stalls, STALL_BACKEND, CPU_CYCLES),
    Metric::share("helium_stalls", Stalls, MVE_STALL, CPU_CYCLES),
    Metric::share("helium_memory_stalls", Stalls, MVE_STALL_RESOURCE_MEM, CPU_CYCLES),
    Metric::share("helium_share", Helium, MVE_INST_RETIRED, INST_RETIRED),
    Metric::share("helium_load_store_share", Helium, MVE_LDST_RETIRED, MVE_INST_RETIRED),
    Metric::share("helium_integer_mac_share", Helium, MVE_INT_MAC_RETIRED, MVE_INST_RETIRED),
];

/// The metrics of a Cortex-M52, M55 or M85.
pub fn metrics() -> impl Iterator<Item = Metric<Event>> + Clone {
    ALL.into_iter()
}
