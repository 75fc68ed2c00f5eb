//! The emulator runs. Each firmware image checks its own results and exits with a status.

mod record;

use std::thread;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use crate::firmware::{Family, Image};
use crate::qemu::Board;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// Real code measured on PMUv3, on three CPUs at EL1, EL2 and EL3
    Pmuv3,
    /// The Ethos-U driver on a Cortex-M55, with no NPU and then with a simulated one
    CortexM,
    /// Samples downloaded from running firmware, and regions in preempting tasks
    Record,
}

pub fn run(name: Option<Scenario>) -> Result<()> {
    let chosen = if name.is_some() { name.as_slice() } else { Scenario::value_variants() };
    chosen.iter().try_for_each(|scenario| match scenario {
        Scenario::Pmuv3 => pmuv3(),
        Scenario::CortexM => cortex_m(),
        Scenario::Record => record::run(),
    })
}

fn pmuv3() -> Result<()> {
    let image = &Image::new(Family::AArch64, "aarch64-firmware", "pmuv3").build()?;
    for cpu in ["cortex-a53", "neoverse-n1", "max"] {
        let outputs = thread::scope(|scope| {
            [1, 2, 3]
                .map(|level| (level, scope.spawn(move || Board::Virt { cpu, level }.run(image))))
                .map(|(level, run)| (level, run.join()))
        });
        for (level, output) in outputs {
            println!("== pmuv3: {cpu} at EL{level}");
            let output = output.map_err(|_| anyhow!("the run panicked"))??;
            print!("{output}");
            ensure!(output.contains(&format!("at El{level}")), "it did not start at EL{level}");
        }
    }
    Ok(())
}

fn cortex_m() -> Result<()> {
    let image = Image::new(Family::CortexM, "cortex-m-firmware", "cortex-m").build()?;
    println!("== cortex-m: mps3-an547");
    print!("{}", Board::An547.run(&image)?);
    Ok(())
}
