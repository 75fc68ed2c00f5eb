//! Events against a table made from Linux's driver.

use cci_pmu::{Event, Model, PmuEvent, events};

#[test]
#[ignore = "needs the reference tables; .ci/run runs it"]
fn each_model_has_exactly_linuxs_events_on_every_interface() {
    let folder = std::env::var("PMU_REFERENCE_DIR").expect("PMU_REFERENCE_DIR is not set");
    let mut table = csv::Reader::from_path(format!("{folder}/tables/cci-events.csv")).unwrap();
    let rows: Vec<[String; 5]> = table.deserialize().map(Result::unwrap).collect();

    for (model, wanted, slaves, masters) in [
        (Model::Cci400R0, ["CCI-400", "r0"], 0..5, 5..8),
        (Model::Cci400R1, ["CCI-400", "r1"], 0..5, 5..8),
        (Model::Cci500, ["CCI-500", "r0"], 0..7, 8..14),
        (Model::Cci550, ["CCI-550", "r0"], 0..7, 8..15),
    ] {
        let mut theirs = Vec::from_iter((!model.is_5xx()).then(|| (0xFF, "CYCLES".to_owned())));
        for [_, _, kind, name, code] in rows.iter().filter(|row| row[..2] == wanted) {
            let (code, name) = (u32::from_str_radix(&code[2..], 16).unwrap(), name.to_uppercase());
            let (letter, sources) = match kind.as_str() {
                "slave" => ('S', slaves.clone()),
                "master" => ('M', masters.clone()),
                _ => {
                    theirs.push((0xF << 5 | code, name));
                    continue;
                }
            };
            theirs.extend(sources.enumerate().map(|(interface, source)| {
                (source << 5 | code, format!("{letter}{interface} {name}"))
            }));
        }
        theirs.sort();
        assert!(theirs.is_sorted_by(|a, b| a.0 < b.0), "an id has two names");

        let describe = |event: Event| (event.descriptor().code, event.to_string());
        let mut listed: Vec<_> = events::of(model).map(describe).collect();
        listed.sort();
        assert_eq!(listed, theirs);
        let by_id =
            (0..0x200).map(|id| Event::raw_on(model, id)).filter(|event| event.exists_on(model));
        assert_eq!(by_id.map(describe).collect::<Vec<_>>(), theirs);
    }
}
