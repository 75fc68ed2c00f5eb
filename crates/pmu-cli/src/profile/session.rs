//! What each action of `pmu profile` does to a target.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pmu_report::histogram::{Histogram, HistogramError, Reading};
use pmu_report::profile::FunctionMap;

use super::arguments::Options;
use crate::elf::{Elf, Symbol};
use crate::transport::{WriteMemory, pause};
use crate::{interrupt, terminal};

/// How often a run looks for a profiler that has not started.
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

const NO_PROFILER: &str = "the firmware has not started a profiler with the histogram";
const RESET: &str = "the target was reset, or its firmware cleared the histogram";

pub struct Session<'a> {
    target: &'a mut dyn WriteMemory,
    elf: &'a Elf,
    symbol: &'a Symbol,
    options: &'a Options,
    /// The last reading that had hits, from each stretch between two resets.
    pub readings: Vec<Reading>,
    pub notes: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(
        target: &'a mut dyn WriteMemory,
        elf: &'a Elf,
        symbol: &'a Symbol,
        options: &'a Options,
    ) -> Self {
        Self { target, elf, symbol, options, readings: Vec::new(), notes: Vec::new() }
    }

    /// Profiles until Ctrl-C or the time limit. After a reset it starts a profile of its own.
    pub fn run(&mut self, map: &FunctionMap) -> Result<()> {
        let (began, limit) = (Instant::now(), self.options.duration.unwrap_or(Duration::MAX));
        let time_left = || limit.saturating_sub(began.elapsed());
        let is_over = || interrupt::requested() || time_left().is_zero();
        let (mut token, mut restarts, mut has_started) = (None, 0, false);
        self.check_firmware()?;
        loop {
            let is_last = is_over();
            if let Some(own) = token
                && !self.poll(own, restarts, is_last)?
            {
                (token, restarts) = (None, restarts + 1);
                terminal::note(format_args!("{RESET}; a new profile begins"));
                self.notes = vec![format!(
                    "Times that {RESET}: {restarts}. Counts are not added across that, and each \
                     time those since the last reading were lost."
                )];
                // It may have been given other firmware.
                self.check_firmware()?;
            }
            if is_last {
                break;
            }
            if let (None, Some(histogram)) = (token, self.look()?) {
                (token, has_started) = (Some(self.begin(&histogram, map)?), true);
            }
            self.target.release()?;
            let interval = token.map_or(LOOK_INTERVAL, |_| self.options.poll_interval);
            pause(self.target, interval.min(time_left()))?;
            self.target.hold()?;
        }
        ensure!(has_started, NO_PROFILER);
        self.ensure_hits()
    }

    pub fn start(&mut self, map: &FunctionMap) -> Result<()> {
        let histogram = self.find()?;
        if histogram.token() != 0 && histogram.follows(self.target, &histogram.plan(map)?)? {
            terminal::note("the counts go on from where they were");
            return Ok(histogram.start(self.target)?);
        }
        self.begin(&histogram, map).map(drop)
    }

    pub fn stop(&mut self) -> Result<()> {
        Ok(self.find_with_map()?.stop(self.target)?)
    }

    pub fn clear(&mut self) -> Result<()> {
        let histogram = self.find_with_map()?;
        self.while_stopped(&histogram, |target| histogram.clear(target))
    }

    pub fn read(&mut self) -> Result<()> {
        let histogram = self.find_with_map()?;
        let reading = self.while_stopped(&histogram, |target| histogram.read(target, 0))?;
        self.keep(reading.with_context(|| format!("{RESET}, during the reading"))?);
        if histogram.token() == 0 {
            self.notes.push(
                "The map is the firmware's own, and the counts are those since it last cleared \
                 them or was reset. Any that `pmu profile` started are gone."
                    .into(),
            );
        }
        self.ensure_hits()
    }

    /// Starts from zero with `map`, and returns the token that it left.
    fn begin(&mut self, histogram: &Histogram, map: &FunctionMap) -> Result<u32> {
        let (plan, token) = (histogram.plan(map)?, fastrand::u32(1..));
        histogram.stop(self.target)?;
        histogram.upload(self.target, &plan, token)?;
        histogram.start(self.target)?;
        terminal::note(format_args!("counting from zero, in {} ranges", plan.ranges));
        if !histogram.is_attached() {
            terminal::note("no hits will come until the firmware starts its profiler again");
        }
        Ok(token)
    }

    /// Takes a reading, and says whether the counts are still those that began with `token`.
    fn poll(&mut self, token: u32, restarts: u32, is_last: bool) -> Result<bool> {
        let found = self.look()?;
        let Some(histogram) = found.filter(|own| own.token() == token) else { return Ok(false) };
        let reading = if is_last {
            histogram.stop(self.target)?;
            histogram.read(self.target, restarts)?
        } else {
            self.while_stopped(&histogram, |target| histogram.read(target, restarts))?
        };
        let Some(reading) = reading else { return Ok(false) };
        terminal::status(format_args!("{} hits; Ctrl-C ends the run", reading.hits));
        self.keep(reading);
        Ok(true)
    }

    fn keep(&mut self, reading: Reading) {
        self.readings.pop_if(|last| last.restarts == reading.restarts);
        self.readings.extend(Some(reading).filter(|reading| reading.hits != 0));
    }

    fn ensure_hits(&self) -> Result<()> {
        terminal::status("");
        ensure!(
            !self.readings.is_empty(),
            "the histogram has no hits; check that it is started, and that the profiler's \
             interrupt is enabled"
        );
        Ok(())
    }

    fn while_stopped<T>(
        &mut self,
        histogram: &Histogram,
        work: impl FnOnce(&mut dyn WriteMemory) -> Result<T, HistogramError>,
    ) -> Result<T> {
        histogram.stop(self.target)?;
        let outcome = work(self.target)?;
        if !histogram.is_paused() {
            histogram.start(self.target)?;
        }
        Ok(outcome)
    }

    fn check_firmware(&mut self) -> Result<()> {
        self.target.hold()?;
        if self.options.no_elf_check { Ok(()) } else { self.elf.ensure_runs_on(self.target) }
    }

    fn look(&mut self) -> Result<Option<Histogram>> {
        Ok(Histogram::find(self.target, self.symbol.address, self.symbol.bytes)?)
    }

    fn find(&mut self) -> Result<Histogram> {
        self.check_firmware()?;
        let found = self.look()?;
        found.with_context(|| format!("{NO_PROFILER} since the target was last reset"))
    }

    fn find_with_map(&mut self) -> Result<Histogram> {
        Some(self.find()?).filter(Histogram::has_map).context(
            "the histogram has no map: the target was reset since `start`, and its counts are \
             gone, or there was no `start`",
        )
    }
}
