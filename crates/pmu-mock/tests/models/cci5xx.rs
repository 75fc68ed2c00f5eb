use pmu_mock::{Action, BusError, Cci5xxModel, CciSecurity};
use pmu_traits::RegisterAccess;

use crate::{counts, write_all};

#[test]
fn a_count_is_written_only_while_its_counter_runs() {
    for (global, own, expected) in [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 7)] {
        let model = Cci5xxModel::cci500(CciSecurity::Secure);
        write_all(&model, &[(0x100, global), (0x8_0008, own), (0x8_0004, 7)]);
        assert_eq!(model.peek(0x8_0004), expected);
    }
}

#[test]
fn only_a_cci_550_has_m6_and_neither_counts_the_reserved_code() {
    let parts: [(fn(_) -> _, _); 2] = [(Cci5xxModel::cci500, 0), (Cci5xxModel::cci550, 5)];
    for (part, on_m6) in parts {
        let model = part(CciSecurity::Secure);
        write_all(&model, &[(0x1_0000, 0x1C0), (0x2_0000, 0x11F), (0x1_0008, 1), (0x2_0008, 1)]);
        write_all(&model, &[(0x100, 1)]);
        model.apply(Action::Burst(5));
        assert_eq!(counts(&model), [on_m6, 0]);
    }
}

#[test]
fn firmware_can_close_the_pmu_to_non_secure_software() {
    let model = Cci5xxModel::cci550(CciSecurity::NonSecureFaults);
    for (secure_access, pmcr) in [(0, Ok(0x4000)), (2, Err(BusError::SecureOnly)), (3, Ok(0x4000))]
    {
        model.poke(0x008, secure_access);
        assert_eq!(model.bus().read(0x100), pmcr);
    }
}
