//! The titles of the columns, and the cells of a row.

use encoding_rs::UTF_8;
use pmu_capture::decode::{Origin, Source};
use pmu_capture::record::{Column, EventId};
use pmu_linux::{Pmu, Support, events};
use pmu_traits::{Counter, Unit};

use crate::names::Family;

const FIXED_TITLES: [&str; 4] = ["Sample Count", "Delta Time", "Time Stamp", "Time Milliseconds"];
const MICROSECONDS: u32 = 1_000_000;
const CPU: &str = "pmuv3";
/// As many as a report holds.
const MAX_PMUS: usize = 4096;
/// A PMU's name is copied into each row of some formats.
const MAX_TITLE_BYTES: usize = 256;

/// A source, and the place among a row's counts of each of its columns.
type Placed = (Source, Vec<usize>);

/// Whether a file that starts with `head` has this format.
pub fn starts(head: &[u8]) -> bool {
    has_titles(&UTF_8.decode(&head[..head.len().min(4096)]).0)
}

/// People put headings above the titles.
fn has_titles(text: &str) -> bool {
    let text = text.to_lowercase();
    FIXED_TITLES[..2].iter().all(|title| text.contains(&title.to_lowercase()))
}

pub struct Header {
    /// A tab, or what a spreadsheet put in its place.
    separator: char,
    counts: usize,
}

impl Header {
    /// `None` for a line above the titles.
    pub fn parse(line: &str) -> Result<Option<(Self, Vec<Placed>)>, String> {
        let separator = ['\t', ';', ','].into_iter().find(|&it| line.contains(it)).unwrap_or('\t');
        let mut titles: Vec<_> = cells(line, separator).collect();
        while titles.pop_if(|title| title.is_empty()).is_some() {}
        if !has_titles(line) {
            return Ok(None);
        }
        let is_fixed =
            |fixed: &[&str]| fixed.iter().zip(FIXED_TITLES).all(|(a, b)| a.eq_ignore_ascii_case(b));
        let Some((_, titles @ [_, ..])) = titles.split_at_checked(4).filter(|it| is_fixed(it.0))
        else {
            return Err(format!(
                "the titles must be {} and then the counts, with tabs between",
                FIXED_TITLES.join(", ")
            ));
        };
        let mut sources = Vec::new();
        for (place, title) in titles.iter().enumerate() {
            if title.len() > MAX_TITLE_BYTES {
                return Err(format!("the title `{title:.40}` has over {MAX_TITLE_BYTES} bytes"));
            }
            let (core, device, event) = identify(title)
                .ok_or_else(|| format!("`{title}` is not a title such as `Core 0 Event 0x08`"))?;
            add_column(&mut sources, core, device, event, place)?;
        }
        Ok(Some((Self { separator, counts: titles.len() }, sources)))
    }

    /// Puts a row's counts in `counts`, and gives its number and its microseconds since the row
    /// before. `None` for a blank line.
    pub fn row(
        &self,
        line: &str,
        counts: &mut Vec<Option<u64>>,
    ) -> Result<Option<(u64, u64)>, String> {
        counts.clear();
        let mut cells = cells(line, self.separator);
        if cells.clone().all(str::is_empty) {
            return Ok(None);
        }
        let [number, seconds, ..] = FIXED_TITLES.map(|_| cells.next().unwrap_or_default());
        let number =
            number.parse().map_err(|_| format!("`{number:.40}` is not the number of a row"))?;
        let delta =
            seconds.replace(',', ".").parse().ok().filter(|it: &f64| (0.0..1e12).contains(it));
        let delta = delta.ok_or_else(|| format!("`{seconds:.40}` is not a time in seconds"))?;
        for cell in cells.by_ref().take(self.counts) {
            let count = (!cell.is_empty()).then(|| cell.parse()).transpose();
            counts.push(count.map_err(|_| format!("`{cell:.40}` is not a count in plain digits"))?);
        }
        if counts.len() != self.counts || cells.any(|cell| !cell.is_empty()) {
            return Err(format!(
                "it does not have the {} cells that the titles name",
                4 + self.counts
            ));
        }
        Ok(Some((number, (delta * f64::from(MICROSECONDS)).round() as u64)))
    }
}

/// No cell of this format holds a separator or a quotation mark.
fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> + Clone {
    line.split(separator).map(|cell| cell.trim().trim_matches('"').trim())
}

/// The core, device and event of a title.
fn identify(title: &str) -> Option<(u32, String, EventId)> {
    let words: Vec<_> = title.split_whitespace().collect();
    let (core, device, rest) = match words[..] {
        [first, core, ref rest @ ..] if first.eq_ignore_ascii_case("core") => {
            (core.parse().ok()?, CPU.into(), rest)
        }
        [pmu, ref rest @ ..] => (0, Pmu::device_name(pmu), rest),
        [] => return None,
    };
    let hexadecimal =
        |text: &str| u32::from_str_radix(text.to_lowercase().strip_prefix("0x")?, 16).ok();
    let event = match *rest {
        [name] if name.eq_ignore_ascii_case("CycleCount") => Family::of(CPU)?.cycles(),
        [name] => EventId::of(&events::from_name(name)?),
        [word, number] if word.eq_ignore_ascii_case("event") => {
            let (code, variant) = number.split_once('/').unwrap_or((number, "0x0"));
            let (code, variant) = (hexadecimal(code)?, hexadecimal(variant)?);
            let known = Family::of(&device).map(Family::events).unwrap_or_default();
            let unit = known.iter().find(|it| it.code == code).map_or(Unit::Events, |it| it.unit);
            EventId { code, variant, unit }
        }
        _ => return None,
    };
    Some((core, device, event))
}

fn add_column(
    sources: &mut Vec<Placed>,
    core: u32,
    device: String,
    event: EventId,
    place: usize,
) -> Result<(), String> {
    let known = sources.iter().rposition(|(it, _)| (it.origin.core, &it.device) == (core, &device));
    let index = known.unwrap_or(sources.len());
    if index == MAX_PMUS {
        return Err(format!("the titles name more than {MAX_PMUS} PMUs"));
    }
    if known.is_none() {
        let origin = Origin { core, clock_hz: MICROSECONDS, simulated: false, restarts: 0 };
        let number = u8::try_from(sources.iter().filter(|(it, _)| it.origin.core == core).count())
            .map_err(|_| "the titles name more than 255 PMUs outside the cores")?;
        let source = Source { origin, number, device, ..Source::default() };
        sources.push((source, Vec::new()));
    }
    let (source, places) = &mut sources[index];
    // Columns for the same event share a counter.
    if source.columns.iter().all(|column| column.event != event) {
        let counter = Counter::event(places.len())
            .ok_or_else(|| format!("a PMU has more than {} events", Counter::MAX_EVENT_COUNTERS))?;
        source.columns.push(Column { event, counter, spec: Support::Confirmed.into() });
        places.push(place);
    }
    Ok(())
}
