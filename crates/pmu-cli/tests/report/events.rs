//! `pmu events`.

use crate::support::Desk;

fn csv(arguments: &str) -> String {
    Desk::new().pmu(&format!("events {arguments} --format csv")).succeeded().text().into()
}

#[test]
fn devices_and_their_events_are_listed() {
    let devices = csv("");
    assert!(
        devices.contains("\nethos-u85,170\n") && devices.contains("\ncci-400-r1,"),
        "{devices}"
    );
    let events = csv("ethos-u55");
    assert!(
        events.starts_with("name,code,unit,presets\nCYCLE,0x11,cycles,utilisation\n"),
        "{events}"
    );
    assert_eq!(events.lines().count(), 1 + 73);
    assert!(csv("cci-400-r1 snoop").contains("\nS3 SI_R_DATA_LAST_HS_SNOOP,0x6a,events,snoops\n"));
    assert!(Desk::new().pmu("events pmuv3 inst_ret").succeeded().text().contains("INST_RETIRED"));
}

#[test]
fn letter_case_and_prefixes_do_not_matter() {
    let plain = csv("ethos-u85 NPU_ACTIVE");
    assert_eq!(plain.lines().count(), 2);
    for typed in [
        "ETHOS_U85 npu_active",
        "Ethos-U85 ethosu_pmu_NPU_ACTIVE",
        "ethos-u85 0X23",
        "ethos-u85 npu*ive",
    ] {
        assert_eq!(csv(typed), plain);
    }
    assert_eq!(csv("pmuv3 ARM_PMU_BR_MIS_PRED"), csv("pmuv3 br_mis_pred"));
}

#[test]
fn a_typo_gets_a_suggestion() {
    let desk = Desk::new();
    desk.pmu("events ethso-u85").failed_with("did you mean ethos-u85?");
    desk.pmu("events cci-400").failed_with("did you mean cci-400-r0 or cci-400-r1?");
    desk.pmu("events gpu").failed_with("choose from ethos-u55, ");
    desk.pmu("events ethos-u55 NPU_ACTVIE").failed_with("did you mean NPU_ACTIVE?");
}
