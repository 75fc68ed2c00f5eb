//! Events as people type them, and those that a system cannot count.

use pmu_linux::recording::Plan;
use pmu_linux::{Event, PmuEvent, Support, Target, events, split_list};

use crate::sysfs::{board, changed_board};

#[test]
fn every_spelling_finds_its_event() {
    let (system, _files) = board(&[]);
    for name in ["instructions", "INST_RETIRED", "inst_retired", "0x8", "0X08", "r8"] {
        assert_eq!(system.event(name).unwrap(), Event::raw(8), "{name}");
    }
    assert_eq!(system.event("Task-Clock").unwrap(), events::TASK_CLOCK);
    for name in [
        "CCI_400_r1/si_r_data_last_hs_snoop,source=3/",
        "cci/source=3,SI_R_DATA_LAST_HS_SNOOP/",
        "cci/event=0xa,source=3/",
        "cci/config=0x6a/",
        "cci/0x6a/",
    ] {
        let event = system.event(name).unwrap();
        assert_eq!((event.descriptor().code, event.to_string()), (0x6A, name.to_owned()));
        assert_eq!(system.uncore_of(event).unwrap().unwrap().name(), "CCI_400_r1");
    }
    let big = system.event("armv8_cortex_a72/inst_retired/").unwrap();
    let plans = Plan::everywhere(&system, &[0, 4], &[big]).unwrap();
    assert_eq!([&plans[0].events[..], &plans[1].events], [&[][..], &[big]]);
}

#[test]
fn a_cores_own_event_is_counted_only_on_that_core() {
    let (system, _files) = board(&[]);
    let named = system.event("armv8_cortex_a72/L1D_CACHE_RD/").unwrap();
    assert_eq!(named.descriptor().code, 0x40);
    assert!(system.event("L1D_CACHE_RD").is_ok_and(|it| {
        system.support(it, Target::Cpu(0)).is_ok_and(|it| it == Support::Unconfirmed)
    }));
    let own = armv8_pmu::Core::from_midr(0x410F_D034).unwrap().event(0xC2).into();
    assert_eq!([0, 4].map(|cpu| system.support(own, Target::Cpu(cpu)).is_ok()), [true, false]);
}

#[test]
fn lists_split_outside_slashes() {
    let names: Vec<_> = split_list("cycles, cci/a,source=3/,r8,").collect();
    assert_eq!(names, ["cycles", "cci/a,source=3/", "r8"]);
}

#[test]
fn what_cannot_be_counted_is_refused_with_a_remedy() {
    let cases: [(&[&str], &str, &str); 11] = [
        (&[], "cylces", "unknown event `cylces`; give a name"),
        (&[], "0x1G", "give a hexadecimal number"),
        (&[], "0x10008", "from 0x0 to 0xffff"),
        (&[], "LD_RETIRED", "armv8_cortex_a72 does not count LD_RETIRED"),
        (&[], "armv8_cortex_a72/inst_retired/", "miss the time on other types of core"),
        (&[], "cci/si_r_data_last_hs_snoop/", "add `,source=N`"),
        (&[], "cci/source=8/", "source has 3 bits"),
        (&[], "cci/../", "CCI_400_r1 has no `..`"),
        (&[], "dsu/1/", "choose one of CCI_400_r1, armv8_cortex_a53"),
        (&["CCI"], "CCI_400/cycles/", "the device tree must have an enabled CCI node"),
        (&["armv8"], "cycles", "the kernel has no PMU for the CPUs"),
    ];
    for (without, name, expected) in cases {
        let (system, _files) = board(without);
        let counted = system.event(name).and_then(|event| system.support(event, Target::Thread));
        let message = counted.unwrap_err().to_string();
        assert!(message.contains(expected), "{name}: {message}");
    }
}

#[test]
fn a_number_that_the_core_would_cut_to_ten_bits_is_refused() {
    let support =
        |files: &[_], event| changed_board(&[], files).0.support(event, Target::Cpu(0)).ok();
    let (stalls, other) = (Event::raw(0x4005), Event::raw(0x8005));
    assert_eq!([stalls, other].map(|event| support(&[], event)), [None; 2]);
    assert_eq!(support(&[], Event::raw(0x3FF)), Some(Support::Unconfirmed));
    assert_eq!(support(&[], stalls.assume_supported()), Some(Support::Confirmed));
    let listed = [("armv8_cortex_a53/events/stall_backend_mem", "event=0x4005")];
    assert_eq!(support(&listed, stalls), Some(Support::Confirmed));
    assert_eq!(support(&listed, other), Some(Support::Unconfirmed));
}

#[test]
fn older_cores_keep_the_kernels_own_meanings() {
    let (cycles, retired) = (Event::raw(0x11), Event::raw(8));
    for (name, expected, support) in [
        ("armv6_1176", [events::CYCLES, events::INSTRUCTIONS], None),
        ("armv7_cortex_a9", [cycles, events::INSTRUCTIONS], Some(Support::Unconfirmed)),
        ("armv7_cortex_a15", [cycles, retired], Some(Support::Unconfirmed)),
    ] {
        let [kind, cpus, listed] =
            ["type", "cpus", "events/inst_retired"].map(|it| format!("{name}/{it}"));
        let files = [(&*kind, "8"), (&cpus, "0-1"), (&listed, "event=0x08")];
        let (system, _files) = changed_board(&["armv8"], &files);
        assert_eq!(
            ["cycles", "instructions"].map(|it| system.event(it).unwrap()),
            expected,
            "{name}"
        );
        assert_eq!(system.support(retired, Target::Thread).ok(), support, "{name}");
    }
}

#[test]
fn an_event_of_another_model_of_cci_is_refused() {
    use cci_pmu::events::{SI_RRQ_HS_ANY, cci5xx};
    let (system, _files) =
        changed_board(&["CCI"], &[("CCI_550/type", "10"), ("CCI_550/cpumask", "1")]);
    let support = |event: cci_pmu::SlaveEvent| {
        system.support(event.on(cci_pmu::Slave::S3).into(), Target::Thread)
    };
    assert_eq!(support(cci5xx::SI_RRQ_HS_ARVALID).unwrap(), Support::Unconfirmed);
    let message = support(SI_RRQ_HS_ANY).unwrap_err().to_string();
    assert!(message.contains("CCI_550 does not count SI_RRQ_HS_ANY"), "{message}");
}
