//! Measures every cost and holds it to its budget.

mod budgets;
mod c;
mod flash;
mod host;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::firmware::{Family, Image, Profile};
use crate::qemu::Board;
use budgets::{COSTS, Cost};

type Figures = BTreeMap<String, f64>;

pub fn run(json: bool) -> Result<()> {
    let mut release = on_targets(Profile::Release)?;
    release.extend(c::measure()?);
    release.extend(host::measure()?);
    release.extend(parse_figures(&crate::linux::bench()?)?);
    let size = on_targets(Profile::Size)?;
    let figure = |cost: &Cost| {
        release.get(cost.key).copied().with_context(|| format!("nothing measured {}", cost.key))
    };
    let rows: Vec<_> = COSTS.iter().map(|cost| Ok((cost, figure(cost)?))).collect::<Result<_>>()?;

    if json {
        let small = size.iter().map(|(key, &value)| (format!("{key}_opt_s"), value));
        let all: Figures = release.clone().into_iter().chain(small).collect();
        println!("{}", serde_json::to_string_pretty(&all)?);
    } else {
        println!("Instructions are guest instructions under QEMU, not cycles on silicon.\n");
        println!("{:<36}{:>11}{:>11}{:>14}  peer", "", "release", "opt \"s\"", "budget");
        for (cost, value) in &rows {
            let small = size.get(cost.key).map(f64::to_string).unwrap_or_default();
            let verdict = if cost.budget.allows(*value) { "" } else { "  MISSED" };
            let Cost { key, budget, peer } = cost;
            println!("{key:<36}{value:>11}{small:>11}{:>14}  {peer}{verdict}", budget.to_string());
        }
    }
    let missed = rows.iter().filter(|(cost, value)| !cost.budget.tolerates(*value));
    let missed: Vec<_> = missed.map(|(cost, _)| cost.key).collect();
    ensure!(missed.is_empty(), "over budget: {}", missed.join(", "));
    Ok(())
}

fn on_targets(profile: Profile) -> Result<Figures> {
    let images = [
        (Family::CortexM, "cost-cortex-m", Board::An547),
        (Family::CortexM, "cost-profiler", Board::An547),
        (Family::CortexM, "cost-regions", Board::An547),
        (Family::CortexM, "cost-event-recorder", Board::An547),
        (Family::CortexM, "cost-sampler", Board::An547),
        (Family::CortexM, "cost-cortex-m-pmu", Board::An547),
        (Family::AArch32, "cost-aarch32", Board::Virt32 { cpu: "max", level: 1 }),
        (Family::AArch32, "cost-aarch32", Board::Virt32 { cpu: "cortex-a15", level: 1 }),
        (Family::AArch64, "cost-aarch64", Board::Virt { cpu: "cortex-a53", level: 1 }),
    ];
    let mut figures = flash::measure(profile)?;
    for (family, binary, board) in images {
        let image = Image { profile, ..Image::new(family, "target-cost", binary) }.build()?;
        figures.extend(parse_figures(&board.run(&image)?)?);
    }
    Ok(figures)
}

/// Each line is a key and a figure.
fn parse_figures(text: &str) -> Result<Figures> {
    let figure = |line: &str| {
        let (key, value) = line.split_once(' ').with_context(|| format!("no figure: {line}"))?;
        Ok((key.to_owned(), value.parse()?))
    };
    text.lines().map(figure).collect()
}
