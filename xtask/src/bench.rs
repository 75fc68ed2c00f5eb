//! Measures every cost and holds it to its budget.

mod budgets;
mod c;
mod flash;
mod host;
mod trace;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::firmware::{Family, Image, Profile};
use crate::qemu::Board;
use budgets::Cost;

type Figures = BTreeMap<String, f64>;

/// Benchmarks that can run alone.
#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// What users call from Rust, traced on a Cortex-M55
    Calls,
    /// The C library
    C,
    /// Single reads and samples, stack and flash, on each architecture
    Targets,
    /// The `pmu` command on this machine
    Host,
    /// The arm64 Linux guest
    Linux,
}

impl Part {
    /// Its rows, their figures, and those with `opt-level = "s"`.
    fn measure(self) -> Result<(&'static [Cost], Figures, Figures)> {
        use Profile::{Release, Size};
        Ok(match self {
            Self::Calls => (budgets::CALLS, trace::calls(Release)?, trace::calls(Size)?),
            Self::C => (budgets::C, c::measure()?, Figures::new()),
            Self::Targets => (budgets::TARGETS, on_targets(Release)?, on_targets(Size)?),
            Self::Host => (budgets::HOST, host::measure()?, Figures::new()),
            Self::Linux => {
                (budgets::LINUX, parse_figures(&crate::linux::bench()?)?, Figures::new())
            }
        })
    }
}

pub fn run(only: Option<Part>, json: bool) -> Result<()> {
    let (mut all, mut missed) = (Figures::new(), Vec::new());
    if !json {
        println!("Instructions are guest instructions under QEMU, not cycles on silicon.\n");
        print_row("", ["release", "worst", "masked", "opt \"s\"", "budget"], "peer");
    }
    for part in only.as_ref().map_or(Part::value_variants(), std::slice::from_ref) {
        let (costs, release, size) = part.measure()?;
        for Cost { key, budget, peer, reached } in costs {
            let figure = *release.get(*key).with_context(|| format!("nothing measured {key}"))?;
            let verdict = if budget.allows(figure) { "" } else { "  MISSED" };
            let is_known = reached.is_some_and(|reached| figure <= reached.into());
            missed.extend((!budget.allows(figure) && !is_known).then_some(*key));
            if !json {
                let stem = key.strip_suffix("instructions");
                let traced = |name| release.get(&format!("{}{name}_instructions", stem?));
                let [figure, worst, masked, small] =
                    [Some(&figure), traced("worst"), traced("masked"), size.get(*key)]
                        .map(|cell| cell.map(f64::to_string).unwrap_or_default());
                let cells = [&*figure, &worst, &masked, &small, &budget.to_string()];
                print_row(key, cells, &format!("{peer}{verdict}"));
            }
        }
        all.extend(release);
        all.extend(size.into_iter().map(|(key, figure)| (format!("{key}_opt_s"), figure)));
    }
    if json {
        println!("{}", serde_json::to_string_pretty(&all)?);
    }
    ensure!(missed.is_empty(), "over budget: {}", missed.join(", "));
    Ok(())
}

fn print_row(key: &str, [figure, worst, masked, small, budget]: [&str; 5], peer: &str) {
    println!("{key:<40}{figure:>10}{worst:>7}{masked:>7}{small:>10}{budget:>12}  {peer}");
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
