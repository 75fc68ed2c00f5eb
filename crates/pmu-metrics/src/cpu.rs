//! The metrics of a CPU that counts the Arm architecture's common events.

use armv8_pmu::Event;
use armv8_pmu::events::*;

use crate::MetricUnit::{PerCycle, PerThousandInstructions};
use crate::Preset::{Branches, Cache, Stalls, Tlb, Utilisation};
use crate::{Metric, Term};

/// Instructions in a cycle.
///
/// ```
/// use armv8_pmu::events::{CPU_CYCLES, INST_RETIRED};
/// use armv8_pmu::{Count::Exact, Counts};
///
/// let counts = Counts::<_, 2>::new([(INST_RETIRED, Exact(3800)), (CPU_CYCLES, Exact(2000))]);
/// assert_eq!(pmu_metrics::cpu::IPC.of(&counts, None).unwrap().exact(), Some(1.9));
/// ```
pub const IPC: Metric<Event> =
    Metric { unit: PerCycle, ..Metric::share("ipc", Utilisation, INST_RETIRED, CPU_CYCLES) };

const COMMON: [Metric<Event>; 14] = [
    IPC,
    Metric::share("l1i_miss_rate", Cache, L1I_CACHE_REFILL, L1I_CACHE),
    Metric::share("l1d_miss_rate", Cache, L1D_CACHE_REFILL, L1D_CACHE),
    Metric::share("l2_miss_rate", Cache, L2D_CACHE_REFILL, L2D_CACHE),
    Metric::share("last_level_read_miss_rate", Cache, LL_CACHE_MISS_RD, LL_CACHE_RD),
    Metric::share("l1i_tlb_miss_rate", Tlb, L1I_TLB_REFILL, L1I_TLB),
    Metric::share("l1d_tlb_miss_rate", Tlb, L1D_TLB_REFILL, L1D_TLB),
    Metric::share("l2_tlb_miss_rate", Tlb, L2D_TLB_REFILL, L2D_TLB),
    // Some cores count a TLB's refills and not its accesses.
    per_thousand_instructions("l1i_tlb_misses", L1I_TLB_REFILL),
    per_thousand_instructions("l1d_tlb_misses", L1D_TLB_REFILL),
    Metric::share("branch_miss_rate", Branches, BR_MIS_PRED_RETIRED, BR_RETIRED),
    Metric::share("speculated_branch_miss_rate", Branches, BR_MIS_PRED, BR_PRED),
    Metric::share("frontend_stalls", Stalls, STALL_FRONTEND, CPU_CYCLES),
    Metric::share("backend_stalls", Stalls, STALL_BACKEND, CPU_CYCLES),
];

const fn per_thousand_instructions(name: &'static str, refills: Event) -> Metric<Event> {
    Metric { unit: PerThousandInstructions, ..Metric::share(name, Tlb, refills, INST_RETIRED) }
}

/// The metrics of the core with this MIDR, or of any core.
///
/// Shares of pipeline slots exist only for cores whose width and errata are known here.
pub fn metrics(midr: Option<u32>) -> impl Iterator<Item = Metric<Event>> + Clone {
    COMMON.into_iter().chain(midr.and_then(slot_metrics).into_iter().flatten())
}

fn slot_metrics(midr: u32) -> Option<[Metric<Event>; 2]> {
    let (implementer, part) = (midr >> 24, midr >> 4 & 0xFFF);
    let revision = (midr >> 20 & 0xF, midr & 0xF);
    // Before r0p3, a Neoverse N2 counts one stalled front-end slot too many in every cycle.
    let (lanes, overcounts) = match (implementer, part) {
        (0x41, 0xD49) => (5, revision < (0, 3)),
        // Neoverse V1 and V2.
        (0x41, 0xD40 | 0xD4F) => (8, false),
        _ => return None,
    };
    let share = |name, slots| Metric { lanes, ..Metric::share(name, Stalls, slots, CPU_CYCLES) };
    let mut frontend = share("frontend_stalled_slots", STALL_SLOT_FRONTEND);
    if overcounts {
        frontend.numerator = Term::Difference(STALL_SLOT_FRONTEND, CPU_CYCLES);
    }
    Some([frontend, share("backend_stalled_slots", STALL_SLOT_BACKEND)])
}
