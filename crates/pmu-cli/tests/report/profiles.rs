//! A profiler's hits, by function, line and stack.

use std::iter::repeat_n;

use pmu_capture::record::{Charge, DeviceEvent, EventId, HitRecord, ProfileRecord};
use pmu_traits::{Count, Reason};
use serde_json::json;

use crate::hits::{Hit, TIMER, capture, drained_every};
use crate::program::*;
use crate::support::{Desk, Report, Run};

const LEAF_NAME: &str = "dsp::leaf(short const*, int)";

fn at(address: u64) -> Hit {
    (HitRecord { address, ..HitRecord::default() }, Vec::new())
}

fn called(address: u64, link: u64, frames: &[u64]) -> Hit {
    (HitRecord { link: Some(link), ..at(address).0 }, frames.into())
}

fn run(program: Program, capture: &[u8], options: &str) -> Run {
    let desk = Desk::new().with("in", capture).with("elf", program.elf());
    desk.pmu(&format!("report in --elf elf {options}"))
}

fn report(capture: &[u8], options: &str) -> Report {
    Report::from(&run(Program::default(), capture, &format!("--format json {options}")).succeeded())
}

fn folded(program: Program, hit: Hit) -> String {
    let run = run(program, &capture(&TIMER, [hit]), "--format folded").succeeded();
    run.text().replace(LEAF_NAME, "leaf").trim_end().into()
}

#[test]
fn hits_that_arrive_over_many_batches_are_each_counted_once() {
    let hit = |number: u64| {
        let frames = vec![0x9000 + number % 3];
        let (address, link) = (0x1000 + number * 7 % 1000, Some(frames[0]));
        (HitRecord { address, link, ..HitRecord::default() }, frames)
    };
    let desk = Desk::new().with("in", capture(&TIMER, (0..30_000).map(hit)));
    let run = desk.pmu("report in --format folded").succeeded();
    let line = |n| format!("{:#x};{:#x} 10", 0x9000 + n / 1000, 0x1000 + n % 1000);
    assert!(run.text().lines().eq((0..3000).map(line)), "{}", run.text());
}

#[test]
fn functions_have_self_and_total_shares_and_recursion_counts_once() {
    let leaf = called(LEAF, OUTER_AFTER_LEAF, &[MAIN_AFTER_OUTER]);
    let recursive = called(OUTER + 10, OUTER_AFTER_LEAF, &[OUTER_AFTER_POINTER, MAIN_AFTER_OUTER]);
    let report = report(&capture(&TIMER, repeat_n(leaf, 3).chain([recursive])), "--by function");
    let row = |name| {
        ["self_hits", "total_hits", "self_share", "total_share"]
            .map(|column| report.cell("functions", &[name], column))
    };
    assert_eq!(row(LEAF_NAME), ["3", "3", "estimated 75.0 1.0", "estimated 75.0 1.0"]);
    assert_eq!(row("app::outer"), ["1", "4", "estimated 25.0 1.0", "estimated 100.0 1.0"]);
    assert_eq!(row("main")[..2], ["0", "4"]);
}

#[test]
fn the_link_register_names_a_caller_only_when_it_holds_one() {
    let chain = &[MAIN_AFTER_OUTER];
    for has_unwind_tables in [false, true] {
        let stack = |pc, link| {
            folded(Program { has_unwind_tables, ..Program::default() }, called(pc, link, chain))
        };
        assert_eq!(stack(LEAF + 2, OUTER_AFTER_LEAF), "main;app::outer;leaf 1");
        assert_eq!(stack(LEAF + 14, OUTER_AFTER_POINTER), "main;app::outer;leaf 1");
        // It is in the chain already, is left from a call, or holds data.
        for link in [MAIN_AFTER_OUTER, OUTER_AFTER_LEAF, 0x1234_5678] {
            assert_eq!(stack(OUTER + 10, link), "main;app::outer 1");
        }
        // Left from a call that a callee made.
        assert_eq!(stack(OUTER + 10, STUCK_AFTER_LEAF), "main;[unknown caller];app::outer 1");
        let through_a_pointer = if has_unwind_tables { "app::outer" } else { "[unknown caller]" };
        assert_eq!(
            stack(LEAF + 2, OUTER_AFTER_POINTER),
            format!("main;{through_a_pointer};leaf 1")
        );
    }
}

#[test]
fn a_file_with_no_code_does_not_skip_a_caller_silently() {
    for (has_unwind_tables, caller) in [(true, "app::outer"), (false, "[unknown caller]")] {
        let program = Program { lacks_code: true, has_unwind_tables, ..Program::default() };
        let hit = called(LEAF + 2, OUTER_AFTER_LEAF, &[MAIN_AFTER_OUTER]);
        assert_eq!(folded(program, hit), format!("main;{caller};leaf 1"));
    }
}

#[test]
fn a_return_address_belongs_to_its_call_and_a_name_stays_text() {
    let hit = called(LEAF, STUCK_AFTER_LEAF, &[]);
    assert_eq!(folded(Program::default(), hit.clone()), "=stuck,<b>\\u{1b};leaf 1");
    let shown = |options| run(Program::default(), &capture(&TIMER, [hit.clone()]), options);
    assert!(shown("--by function --format csv").text().contains(",'=stuck;"));
    assert!(!shown("").succeeded().text().contains('\x1b'));
    let page = shown("--format html").succeeded();
    assert!(page.text().contains("class=\"flame\"") && !page.text().contains("<b>"));
}

#[test]
fn a_corrupt_or_cut_chain_is_marked() {
    let corrupt = called(LEAF, OUTER_AFTER_LEAF, &[OUTER + 3, MAIN_AFTER_OUTER]);
    assert_eq!(folded(Program::default(), corrupt.clone()), "app::outer;leaf 1");
    assert!(report(&capture(&TIMER, [corrupt]), "").says("follows no call: 1"));
    let (hit, frames) = called(LEAF, OUTER_AFTER_LEAF, &[]);
    let cut = (HitRecord { truncated: true, task: Some(3), ..hit }, frames);
    assert_eq!(folded(Program::default(), cut), "[task 3];[deeper callers];app::outer;leaf 1");
}

#[test]
fn without_symbols_there_are_addresses_and_the_wrong_file_is_refused() {
    let stripped = Program { is_stripped: true, ..Program::default() };
    let anchored = |anchor| capture(&ProfileRecord { anchor, ..TIMER }, [at(LEAF)]);
    let own = anchored(ANCHOR + 1);
    assert_eq!(Report::of(&own, "").cell("functions", &["0x130"], "self_hits"), "1");
    assert_eq!(run(stripped, &own, "--format folded").succeeded().text(), "0x130 1\n");
    run(Program::default(), &own, "").succeeded();
    run(Program::default(), &anchored(ANCHOR + 5), "").failed_with("not the firmware");
    run(stripped, &anchored(0x9001), "").failed_with("not the firmware");

    let desk = Desk::new().with("in", &own).with("cut", &Program::default().elf()[..100]);
    desk.pmu("report in --elf in").failed_with("not an intact ELF file");
    desk.pmu("report in --elf cut").failed_with("not an intact ELF file");
    desk.pmu("report in --elf cut -o cut").failed_with("also an input");
    run(Program::default(), &own, "--by line").failed_with("no hit has a source line");
    run(Program::default(), &own, "--by task").failed_with("no hit has a task");
}

#[test]
fn weights_decide_the_shares_and_keep_their_kind() {
    let event = EventId::of(&armv8_pmu::events::INST_RETIRED);
    let profile = ProfileRecord { weight: Some(DeviceEvent { device: "pmuv3", event }), ..TIMER };
    let weighted = |last| {
        let hit = |address, weight| (HitRecord { weight: Some(weight), ..at(address).0 }, vec![]);
        let hits = [hit(OUTER, Count::Exact(10)), hit(LEAF, Count::Exact(60)), hit(LEAF, last)];
        let report = report(&capture(&profile, hits), "");
        ["self_weight", "self_share"].map(|column| report.cell("functions", &[LEAF_NAME], column))
    };
    assert_eq!(weighted(Count::Exact(30)), ["exact 90", "estimated 90.0 1.0"]);
    assert_eq!(weighted(Count::AtLeast(30)), ["at_least 90", "estimated 66.67 1.0"]);
    assert_eq!(weighted(Count::Unavailable(Reason::StateLost))[0], "at_least 60");
}

#[test]
fn data_addresses_are_named_by_their_variables() {
    let hits = [at(VARIABLE + 1), at(VARIABLE + 63), at(VARIABLE + 65)];
    let report = report(&capture(&ProfileRecord { charge: Charge::Second, ..TIMER }, hits), "");
    assert_eq!(report.cell("functions", &["buffer"], "self_hits"), "2");
    assert_eq!(report.cell("functions", &["0x1041"], "self_hits"), "1");
}

#[test]
fn different_settings_are_never_added_up() {
    let faster = ProfileRecord { period: 500, ..TIMER };
    let both = drained_every(1, [(TIMER, vec![at(LEAF)]), (faster, vec![at(LEAF); 2])]);
    let all = report(&both, "");
    let hits = all.rows("functions", &[LEAF_NAME]).into_iter().map(|row| &row["self_hits"]);
    assert_eq!(hits.collect::<Vec<_>>(), [1, 2]);
    let pick = |options| run(Program::default(), &both, options);
    pick("--format pprof").failed_with("2 profiles");
    pick("--profile 3").failed_with("no profile 3");
    assert!(pick("--format folded --profile 2").succeeded().text().ends_with(" 2\n"));
}

#[test]
fn lost_hits_are_said_by_report_and_monitor() {
    let lapped = drained_every(10_000, [(TIMER, vec![at(LEAF); 20_000])]);
    let report = report(&lapped, "");
    let [hits, lost] =
        ["hits", "lost_hits"].map(|key| report.cell("capture", &[], key).parse::<u64>().unwrap());
    assert!(lost > 0 && hits + lost == 20_000 && report.says(&format!("its lost: {lost}")));
    let share = &report.rows("functions", &[LEAF_NAME])[0]["self_share"];
    assert_eq!(share["coverage"], hits as f64 / 20_000.0);

    let run = Desk::new().with("in", lapped).succeed("file in");
    assert_eq!((&run.summary()["hits"], &run.summary()["lost_hits"]), (&json!(hits), &json!(lost)));
    assert!(run.last_note().ends_with(&format!("{hits} hits, {lost} hits lost")));
}

#[test]
fn monitor_prints_all_of_a_hit() {
    let (hit, frames) = called(LEAF, OUTER_AFTER_LEAF, &[MAIN_AFTER_OUTER, 1 << 60]);
    let hit = HitRecord { task: Some(7), weight: Some(Count::AtLeast(5)), ..hit };
    let capture = capture(&ProfileRecord { weight: Some(TIMER.trigger), ..TIMER }, [(hit, frames)]);
    let line = Desk::new().with("in", capture).succeed("file in").lines().remove(0);
    assert_eq!(
        json!(["type", "address", "link", "frames", "task", "period"].map(|key| &line[key])),
        json!(["hit", "0x130", "0x119", ["0x109", "0x1000000000000000"], 7, 100_000])
    );
    assert_eq!(json!([line["weight"]["kind"], line["weight"]["count"]]), json!(["at_least", 5]));
}

/// This test program is the ELF file, wherever the system has loaded it.
#[cfg(all(target_os = "linux", target_arch = "x86_64", debug_assertions))]
#[test]
fn inlined_functions_and_lines_come_from_debug_information() {
    use pmu_profile::{EventFilter, Hits, Period, SoftwareEvents};

    static RING: pmu_capture::Ring<1024> = pmu_capture::Ring::new();
    static EVENTS: SoftwareEvents<Hits> = SoftwareEvents::new();
    #[inline(always)]
    fn inlined() -> u32 {
        EVENTS.report(0, 0, 0);
        line!() - 1
    }

    let recorder = RING.open(pmu_traits::FnClock::new(std::num::NonZeroU32::MIN, || 0));
    EVENTS
        .start(EventFilter::default(), Period::exactly(1), Hits::new(&recorder).unwrap())
        .unwrap();
    let line = inlined();
    EVENTS.stop().unwrap();
    let mut capture = Vec::new();
    pmu_capture::Drain::new(&recorder).write_to(&mut capture).unwrap();

    let desk = Desk::new().with("in", capture);
    std::os::unix::fs::symlink(std::env::current_exe().unwrap(), desk.path("elf")).unwrap();
    let lines = Report::from(&desk.pmu("report in --elf elf --by line --format json").succeeded());
    let test = "report::profiles::inlined_functions_and_lines_come_from_debug_information";
    let name = format!("{test}::inlined");
    assert_eq!(lines.cell("lines", &[&name], "line"), line.to_string());
    assert!(lines.cell("lines", &[&name], "file").ends_with(file!()));
    let plain = desk.pmu("report in --elf elf --no-inlines --format folded").succeeded();
    assert_eq!(plain.text(), format!("{test} 1\n"));
}
