//! PMUv3 from AArch64, and PMUv3 and PMUv2 from AArch32.

use armv8_pmu::{Core, El0Access, PmuV3, SystemRegister, SystemRegisterAccess};
use pmu_profile::{Recorder, Regions, Weighted};
use pmu_traits::{Clock, FnClock, Shared};

use crate::profiling::{hits, profile};
use crate::stand_ins::{counter_set, event, kept};
use crate::{any, counting};
use state::{Pmu, Timer, claim, probe};

#[cfg(target_arch = "aarch64")]
mod state {
    pub use armv8_pmu::GenericTimer as Timer;
    use armv8_pmu::{PmuV3, ThisCore};

    pub type Pmu = PmuV3<ThisCore>;

    pub fn claim() -> ThisCore {
        // SAFETY: the image is never run.
        unsafe { ThisCore::claim() }
    }

    pub fn probe() -> Option<Pmu> {
        super::kept(PmuV3::probe(claim()))
    }
}

#[cfg(target_arch = "arm")]
mod state {
    pub use armv8_pmu::Cp15Timer as Timer;
    use armv8_pmu::{Aarch32Pmu, Cp15, Timing};

    pub type Pmu = Aarch32Pmu<Cp15, Timer>;

    pub fn claim() -> Cp15 {
        // SAFETY: the image is never run.
        unsafe { Cp15::claim() }
    }

    pub fn probe() -> Option<Pmu> {
        let timing = Timing { clock: Timer::new()?, max_core_hz: crate::stand_ins::hz() };
        super::kept(Aarch32Pmu::probe(claim(), timing))
    }
}

pub fn everything(recorder: Recorder<FnClock>) -> Option<()> {
    static SHARED: Shared<Pmu, 4> = Shared::new();
    static REGIONS: Regions<Shared<Pmu, 4>, 4> = Regions::new();
    any(Timer::new()?.now());
    let mut pmu = probe()?;
    registers(&mut pmu)?;
    kept(PmuV3::at_el0(claim(), kept(pmu.grant_el0())?))?;
    counting::exclusive(&mut pmu, recorder)?;
    counting::shared(pmu, &SHARED, &REGIONS, recorder)?;

    let trigger = || kept(probe()?.into_trigger(event(), any(None)));
    profile(trigger()?, hits(recorder)?)?;
    profile(kept(Weighted::new(trigger()?, &SHARED, event()))?, hits(recorder)?)
}

fn registers<R: SystemRegisterAccess>(pmu: &mut PmuV3<R>) -> Option<()> {
    let core = any(Core::from_midr(pmu.features().midr))?;
    any((core.event_named(any("")), core.event(any(0)).description()));
    let register = any(SystemRegister::Pmcr);
    kept(pmu.read_register(register))?;
    kept(pmu.write_register(register, any(0)))?;
    kept(pmu.increment(counter_set()))?;
    kept(pmu.set_overflow_interrupts(any(true)))?;
    kept(pmu.set_el0_access(any(El0Access::None)))?;
    kept(pmu.set_guest_counters(any(0)))?;
    kept(pmu.permit_counting())?;
    kept(pmu.prohibit_counting())?;
    kept(pmu.stop_trapping_lower_levels())?;
    let saved = kept(pmu.save())?;
    kept(pmu.restore(&saved))
}
