//! Events against a table made from Linux's driver.

use cci_pmu::{Event, Model, PmuEvent, events};

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn each_revision_has_exactly_linuxs_events_on_every_interface() {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    let mut table = csv::Reader::from_path(format!("{folder}/tables/cci-events.csv")).unwrap();
    let rows: Vec<[String; 5]> = table.deserialize().map(Result::unwrap).collect();

    for (model, wanted) in [(Model::Cci400R0, "r0"), (Model::Cci400R1, "r1")] {
        let mut theirs = vec![(0xFF, "CYCLES".to_owned())];
        for [_, _, kind, name, code] in
            rows.iter().filter(|[part, revision, ..]| part == "CCI-400" && revision == wanted)
        {
            let code = u32::from_str_radix(&code[2..], 16).unwrap();
            let (letter, sources) = if kind == "slave" { ('S', 0..5) } else { ('M', 5..8) };
            theirs.extend(sources.enumerate().map(|(interface, source)| {
                (source << 5 | code, format!("{letter}{interface} {}", name.to_uppercase()))
            }));
        }
        theirs.sort();
        assert!(theirs.is_sorted_by(|a, b| a.0 < b.0), "an id has two names");

        let describe = |event: Event| (event.descriptor().code, event.to_string());
        let mut listed: Vec<_> = events::of(model).map(describe).collect();
        listed.sort();
        assert_eq!(listed, theirs);
        let by_id = (0..0x200).map(Event::raw).filter(|event| event.exists_on(model));
        assert_eq!(by_id.map(describe).collect::<Vec<_>>(), theirs);
    }
}
