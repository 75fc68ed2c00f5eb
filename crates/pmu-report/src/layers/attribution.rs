//! Follows a capture, and sends each pass to the pool of its command stream.

use std::collections::BTreeMap;

use ethosu_pmu::{Identity, Product};
use pmu_capture::decode::{Item, Run, Sample, Source};
use pmu_capture::record::EventId;
use pmu_traits::{Count, Coverage, Outcome};

use super::advice::{self, Pace};
use super::pass::{Cutter, Pass};
use super::pool::Pool;
use super::streams::{self, Candidate};
use super::{Database, Layers, LayersError, Options, bound, estimate};
use crate::names;

/// The most pairs of an address and a stream that are followed.
const MAX_CANDIDATES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct Npu {
    pub product: Product,
    /// How many ports each of its two groups of bus events sums.
    pub ports: (u32, u32),
    /// The rate of its samples' clock.
    clock_hz: u32,
}

/// Takes a capture's items, and gives its [`Layers`].
#[derive(Debug)]
pub struct Attribution<'a> {
    database: &'a Database,
    options: Options,
    /// The offsets of all streams' operations.
    commands: Vec<u32>,
    /// By core and source number. `None` for a source that is not an NPU with a cycle counter.
    open: BTreeMap<(u32, u8), Option<Cutter>>,
    npu: Option<Npu>,
    pools: BTreeMap<Candidate, Pool>,
    total: Count,
    before_samples: u64,
    incomplete: u64,
    unidentified: u64,
    /// The length of a stream that was longer than the database says.
    overlong: Option<u32>,
    error: Option<LayersError>,
}

impl<'a> Attribution<'a> {
    /// Nothing has been charged yet.
    pub fn new(database: &'a Database, options: Options) -> Self {
        let operations = database.streams().iter().flat_map(|stream| &stream.operations);
        let mut commands: Vec<_> = operations.map(|operation| operation.offset).collect();
        commands.sort_unstable();
        let is_known = |id| database.streams().iter().any(|stream| stream.id == id);
        let error = options.streams.iter().find(|(id, _)| !is_known(*id)).map(|(id, _)| {
            let ids = streams::list(database.streams().iter().map(|stream| stream.id));
            LayersError::Ambiguous(format!("the database has no stream {id}, only {ids}"))
        });
        Self {
            database,
            options,
            commands,
            open: BTreeMap::new(),
            npu: None,
            pools: BTreeMap::new(),
            total: Count::Exact(0),
            before_samples: 0,
            incomplete: 0,
            unidentified: 0,
            overlong: None,
            error,
        }
    }

    /// Takes the next item. A failure is kept for [`finish`](Self::finish).
    pub fn take(&mut self, item: Item<'_>) {
        if self.error.is_none() {
            self.error = match item {
                Item::Sample(sample) => self.sample(&sample).err(),
                Item::Run(run) => self.end_run(&run).err(),
                _ => None,
            };
        }
    }

    fn sample(&mut self, sample: &Sample<'_>) -> Result<(), LayersError> {
        let source = sample.source;
        let cutter = self.open.entry((source.origin.core, source.number)).or_insert_with(|| {
            names::npu(&source.device)?;
            let cycles = [EventId::CYCLE_COUNTER.code, bound::code(ethosu_pmu::events::CYCLE)];
            let column = source.columns.iter().position(|at| cycles.contains(&at.event.code))?;
            Some(Cutter::new(column, source.columns[column].event))
        });
        match cutter.as_mut().and_then(|cutter| cutter.push(sample, &self.commands)) {
            Some(pass) => self.add(&pass, source, None, true),
            None => Ok(()),
        }
    }

    fn end_run(&mut self, run: &Run<'_>) -> Result<(), LayersError> {
        let key = (run.source.origin.core, run.source.number);
        let Some(cutter) = self.open.remove(&key).flatten() else { return Ok(()) };
        let (total, continuous) = (run.totals[cutter.cycle_column], cutter.continuous);
        // Arm's monitor may take its first sample well after the counters started.
        let before_samples = total.even_if_inexact().unwrap_or(0).saturating_sub(cutter.cycles);
        self.before_samples = self.before_samples.saturating_add(before_samples);
        let count = if total.exact().is_some() { Count::Exact } else { Count::AtLeast };
        self.total += count(before_samples);

        let (mut pass, still_running) = cutter.finish();
        if total.even_if_inexact().is_err() {
            (pass.cycles, pass.spoilt) = (0, true);
        }
        if run.inference {
            pass.spoilt |=
                total.exact().is_none() || still_running || run.outcome != Outcome::Whole;
            pass.end = run.stream.map(|stream| stream.bytes).or(pass.end);
        } else if pass.stays.is_empty() && pass.end.is_none() {
            // The NPU never ran.
            self.total += Count::Exact(pass.cycles);
            return Ok(());
        }
        let address = run.stream.filter(|_| run.inference).map(|stream| stream.address);
        self.add(&pass, run.source, address, continuous)
    }

    fn add(
        &mut self,
        pass: &Pass,
        source: &Source,
        address: Option<u64>,
        continuous: bool,
    ) -> Result<(), LayersError> {
        self.total += Count::Exact(pass.cycles);
        if pass.spoilt {
            self.incomplete += 1;
            return Ok(());
        }
        self.check_npu(source)?;
        let places = streams::candidates(self.database, &self.options, address, pass.end)?;
        self.unidentified += u64::from(places.is_empty());
        if address.is_none() && places.len() > 1 {
            let ids = places.iter().map(|&place| self.database.streams()[place].id);
            return Err(LayersError::Ambiguous(format!(
                "the database's streams {} are equally long, and the capture has no QBASE; record \
                 it with the sampler's inference hooks",
                streams::list(ids)
            )));
        }
        for place in places {
            let stream = &self.database.streams()[place];
            let reached = pass.stays.last().map_or(0, |stay| stay.qread);
            if reached > pass.end.unwrap_or(streams::longest(stream)) {
                let bytes = stream.bytes();
                return Err(LayersError::DoesNotFit(format!(
                    "QREAD reached {reached}, and the database's stream has {bytes} bytes"
                )));
            }
            self.overlong = self.overlong.or(pass.end.filter(|&bytes| bytes != stream.bytes()));
            let pool = self.pools.entry((address, place)).or_default();
            pool.add(pass, stream, &source.columns);
            pool.continuous |= continuous;
        }
        if self.pools.len() > MAX_CANDIDATES {
            let problem = format!("there are more than {MAX_CANDIDATES} ways to match them");
            return Err(LayersError::Ambiguous(format!("{problem}; use --stream ID=ADDRESS")));
        }
        Ok(())
    }

    fn check_npu(&mut self, source: &Source) -> Result<(), LayersError> {
        let Some(product) = names::npu(&source.device) else { return Ok(()) };
        // Other tools' formats have no identification registers.
        let [id, config] = source.identification;
        let ports = Identity::from_registers(id, config).map_or((1, 1), |npu| npu.ports());
        let clock_hz = source.origin.clock_hz;
        let first = self.npu.get_or_insert(Npu { product, ports, clock_hz }).product;
        let problem = match self.database.for_u85 {
            _ if first != product => format!("the capture also has an {}", first.name()),
            Some(true) if product != Product::U85 => "the database is for an ethos-u85".into(),
            Some(false) if product == Product::U85 => "the database is for a U55 or U65".into(),
            _ => return Ok(()),
        };
        Err(LayersError::DoesNotFit(format!("the NPU is an {}, and {problem}", product.name())))
    }

    /// The figures for the whole capture.
    pub fn finish(mut self) -> Result<Layers, LayersError> {
        self.error.take().map_or(Ok(()), Err)?;
        streams::choose(self.database, &self.options, &mut self.pools)?;
        let mut notes = self.left_out();
        let all: Vec<_> = self.pools.values().collect();
        let Some((npu, first)) = self.npu.zip(all.first()) else {
            notes.insert(0, "the capture has no whole inference of an Ethos-U with cycles.".into());
            return Err(LayersError::NoSamples(notes.join(" ")));
        };
        let pace = Pace::of(&all, npu.clock_hz);
        let pools = self.pools.iter().map(|(key, pool)| (&self.database.streams()[key.1], pool));
        let (pools, unsampled): (Vec<_>, Vec<_>) = pools.partition(|(_, pool)| pool.samples() != 0);
        if pools.is_empty() {
            return Err(LayersError::NoSamples(advice::without_samples(first, pace)));
        }
        notes.extend(unsampled.iter().map(|(stream, pool)| {
            format!("Stream {}: {}.", stream.id, advice::without_samples(pool, pace))
        }));

        let layers = estimate::costs(self.database, npu, &pools, self.options.lead);
        notes.extend(advice::on_sampling(&layers, &all, pace));
        let likelier = || estimate::likelier_lead(&pools, self.database);
        notes.push(advice::on_lead(self.options.lead, likelier));
        let charged = layers.iter().filter_map(|cost| cost.cycles.even_if_inexact().ok()).sum();
        let value = self.total.even_if_inexact().unwrap_or(u64::MAX).saturating_sub(charged);
        let unattributed = Count::Estimated { value, coverage: Coverage::FULL };
        Ok(Layers { product: npu.product, layers, unattributed, total: self.total, notes })
    }

    fn left_out(&self) -> Vec<String> {
        let Self { before_samples, incomplete, unidentified, .. } = self;
        let notes = [
            (*before_samples != 0).then(|| {
                format!(
                    "Unattributed: {before_samples} cycles before the first samples of inferences, \
                     which the first layers may lack. Take a sample in the begin hook."
                )
            }),
            (*incomplete != 0).then(|| {
                format!(
                    "Unattributed: {incomplete} inferences that lack samples or did not finish. \
                     If samples were lost, use a larger ring or read it more often."
                )
            }),
            (*unidentified != 0).then(|| {
                format!("Unattributed: {unidentified} inferences of other or unknown streams.")
            }),
            self.overlong.map(|bytes| {
                format!(
                    "A stream of {bytes} bytes is a little longer than the database says. That is \
                     right if it ends with a copy; otherwise the database is of another build."
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
