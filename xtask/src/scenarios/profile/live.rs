//! Drives the histogram of running firmware with `pmu profile gdb`, across resets.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{ensure_refused, ensure_shares, function_rows, hits, output};
use crate::qemu::{Board, Guest, free_address};

/// With so many, two points are four standard deviations.
const ENOUGH_HITS: u64 = 10_000;
const A_WHILE: Duration = Duration::from_millis(500);

struct Target<'a> {
    pmu: &'a Path,
    elf: &'a Path,
    stub: SocketAddr,
    monitor: TcpStream,
}

pub fn run(pmu: &Path, elf: &Path) -> Result<()> {
    let (mut qemu, monitor) = (Board::An547.command(elf), free_address()?);
    qemu.args(["-monitor", &format!("tcp:{monitor},server=on,wait=off")]);
    let (_guest, stub) = Guest::start_with_stub(&mut qemu)?;
    let mut target = Target { pmu, elf, stub, monitor: TcpStream::connect(monitor)? };
    target.run_across_a_reset()?;
    target.act_step_by_step()
}

impl Target<'_> {
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.pmu);
        command.args(["profile", "gdb", &self.stub.to_string()]).arg(self.elf);
        command.args(["--format", "json"]).args(arguments.split(' '));
        command
    }

    fn act(&self, arguments: &str) -> Result<String> {
        output(&mut self.command(arguments))
    }

    fn read(&self) -> Result<Vec<Value>> {
        function_rows(&self.act("read")?)
    }

    fn reset(&mut self) -> Result<()> {
        Ok(self.monitor.write_all(b"system_reset\n")?)
    }

    /// It begins at the first instruction, before there is a profiler.
    fn run_across_a_reset(&mut self) -> Result<()> {
        let mut command = self.command("run --poll-interval 100ms --duration 60s");
        let mut pmu = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut notes = BufReader::new(pmu.stderr.take().context("no pipe")?).lines();
        let mut await_note = |text: &str| {
            let mut seen = notes.by_ref().map_while(Result::ok).inspect(|note| println!("{note}"));
            seen.find(|note| note.contains(text))
                .with_context(|| format!("pmu never said `{text}`"))
        };
        await_note("counting from zero")?;
        sleep(6 * A_WHILE);
        self.reset()?;
        await_note("the target was reset")?;
        await_note("counting from zero")?;
        sleep(A_WHILE);
        crate::interrupt(&pmu)?;
        let ended = pmu.wait_with_output()?;
        ensure!(ended.status.success(), "pmu profile failed: {}", ended.status);

        let rows = function_rows(&String::from_utf8(ended.stdout)?)?;
        let (first, second): (Vec<_>, _) = rows.into_iter().partition(|row| row["profile"] == 1);
        let (before, after) = (hits(&first), hits(&second));
        ensure!((1..before).contains(&after), "{before} hits before the reset, and {after} after");
        println!("ok: {before} hits before a reset are kept apart from the {after} after it");
        Ok(())
    }

    fn act_step_by_step(&mut self) -> Result<()> {
        self.act("clear")?;
        ensure_refused(self.act("read"), "has no hits")?;
        self.act("start")?;
        for _ in 0..120 {
            sleep(A_WHILE);
            if hits(&self.read()?) >= ENOUGH_HITS {
                break;
            }
        }
        self.act("stop")?;
        let stopped = self.read()?;
        ensure_shares("the live histogram", &stopped)?;
        sleep(A_WHILE);
        ensure!(self.read()? == stopped, "it went on counting after `stop`");
        self.act("start")?;
        sleep(A_WHILE);
        ensure!(hits(&self.read()?) > hits(&stopped), "it did not go on after `start`");
        println!("ok: it clears, starts, stops and goes on");

        self.act("start --only heavy --only light")?;
        sleep(A_WHILE);
        let rows = self.read()?;
        let is_elsewhere =
            |row: &&Value| row["name"] == "[outside the map]" || row["name"] == "workload::medium";
        let elsewhere: Vec<_> = rows.iter().filter(is_elsewhere).cloned().collect();
        ensure!(hits(&elsewhere) * 5 > hits(&rows), "hits outside the map are missing: {rows:?}");
        ensure_refused(self.act("start --only nowhere"), "the map is empty")?;
        println!("ok: a map of two functions counts the rest apart, and an empty one is refused");

        self.reset()?;
        sleep(A_WHILE);
        ensure_refused(self.act("read"), "reset")?;
        println!("ok: a reading after a reset is refused");
        Ok(())
    }
}
