//! Events as people type them.

use pmu_traits::{PmuEvent, Unit};

use crate::event::Family;
use crate::system::{entries, number_list, text};
use crate::{Event, OsError, Pmu, System, events};

const CONFIG_WORDS: [&str; 3] = ["config", "config1", "config2"];

/// Splits a list of events at the commas that are not inside `PMU/…/`.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |character| {
        inside ^= character == '/';
        character == ',' && !inside
    };
    list.split(separates).map(str::trim).filter(|name| !name.is_empty())
}

/// A number in decimal, or in hexadecimal after `0x`.
pub(crate) fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl System {
    /// The event that `name` stands for, in any letter case:
    ///
    /// - a generic or software event, such as `cycles` or `task-clock`;
    /// - one of Arm's events for these cores, such as `INST_RETIRED`, or its number, as `0x8` or `r8`;
    /// - `PMU/EVENT/`, for one type of core or for an uncore PMU. `EVENT` is a name from the PMU's
    ///   `events` in sysfs or a number, with any `FIELD=VALUE` after commas. `cci` finds any CCI.
    ///
    /// The name of an event in the last form is kept for the life of the process.
    pub fn event(&self, name: &str) -> Result<Event, OsError> {
        let lower = name.to_lowercase();
        if let Some((pmu, terms)) = lower.split_once('/') {
            let terms = terms.strip_suffix('/').unwrap_or(terms);
            return self.pmu_named(pmu)?.event(name, terms);
        }
        if let Some(event) = events::from_name(name) {
            let mut forms = self.core_types().map(|pmu| pmu.own_form(event));
            return Ok(forms.next().filter(|&first| forms.all(|it| it == first)).unwrap_or(event));
        }
        // A core's own table comes first, because some give a common name another number.
        let own: Vec<_> = self.core_types().map(|pmu| pmu.table()?.event_named(name)).collect();
        if let Some(&first) = own.iter().flatten().next() {
            let event = Event { core: 0, ..first.into() };
            return match own.iter().all(|other| other.map(Event::from) == Some(event)) {
                true => Ok(event),
                false => Err(OsError::bad_event(
                    name,
                    "the types of core differ on it; give it as PMU/EVENT/",
                )),
            };
        }
        let named = |event: &&armv8_pmu::Event| event.to_string().eq_ignore_ascii_case(name);
        if let Some(&event) = armv8_pmu::events::ALL.iter().find(named) {
            return Ok(event.into());
        }
        let after_r =
            lower.strip_prefix('r').filter(|it| it.bytes().all(|b| b.is_ascii_hexdigit()));
        let digits = lower.strip_prefix("0x").or(after_r);
        let digits = digits.ok_or_else(|| OsError::UnknownEvent(name.to_owned()))?;
        u16::from_str_radix(digits, 16)
            .map(Event::raw)
            .map_err(|_| OsError::bad_event(name, "give a hexadecimal number from 0x0 to 0xffff"))
    }

    pub(crate) fn pmu_named(&self, name: &str) -> Result<&Pmu, OsError> {
        let wants_cci = name.starts_with("cci");
        let matches =
            |pmu: &&Pmu| pmu.name.eq_ignore_ascii_case(name) || name == "cci" && pmu.is_cci();
        self.pmus.iter().find(matches).ok_or_else(|| {
            if wants_cci && !self.pmus.iter().any(Pmu::is_cci) {
                return OsError::NoCci;
            }
            let known: Vec<_> = self.pmus.iter().map(Pmu::name).collect();
            OsError::UnknownPmu { name: name.to_owned(), known: known.join(", ") }
        })
    }
}

impl Pmu {
    fn event(&self, typed: &str, terms: &str) -> Result<Event, OsError> {
        let config = self.encode(terms).map_err(|problem| OsError::bad_event(typed, problem))?;
        let unit = match u32::try_from(config[0]) {
            Ok(code) if self.is_arm_core() => armv8_pmu::Event::raw(code).descriptor().unit,
            Ok(code) if self.name.starts_with("CCI_400") => {
                cci_pmu::Event::raw(code).descriptor().unit
            }
            _ => Unit::Events,
        };
        let name = typed.to_owned().leak();
        Ok(Event { config, ..Event::new(Family::Pmu(self.perf_type), 0, name, unit) })
    }

    fn encode(&self, terms: &str) -> Result<[u64; 3], String> {
        let (mut named, mut given) = (String::new(), Vec::new());
        for term in terms.split(',').map(str::trim) {
            match term.split_once('=') {
                Some(setting) => given.push(setting),
                None if number(term).is_some() => given.push(("config", term)),
                None if named.is_empty() => named = self.terms_of(term)?,
                None => return Err("name one event between the slashes".to_owned()),
            }
        }
        let defaults =
            named.split_terminator(',').map(|it| it.split_once('=').unwrap_or((it, "1")));
        let is_given = |field| given.iter().any(|setting| setting.0 == field);
        let mut config = [0; 3];
        for (field, value) in defaults.filter(|it| !is_given(it.0)).chain(given.iter().copied()) {
            let value = number(value).ok_or_else(|| match value {
                "?" => format!("it needs a {field}; add `,{field}=N` before the last slash"),
                _ => format!("`{value}` is not a number such as 3 or 0x6a"),
            })?;
            self.set(&mut config, field, value)?;
        }
        Ok(config)
    }

    fn terms_of(&self, name: &str) -> Result<String, String> {
        let own = self.table().and_then(|core| core.event_named(name));
        own.map_or_else(
            || self.file("events", name),
            |it| Ok(format!("config={}", it.descriptor().code)),
        )
    }

    /// Puts `value` in the bits that `format/FIELD` gives, such as `config:0-4,8`.
    fn set(&self, config: &mut [u64; 3], field: &str, value: u64) -> Result<(), String> {
        let format = match CONFIG_WORDS.contains(&field) {
            true => format!("{field}:0-63"),
            false => self.file("format", field)?,
        };
        let place = format.split_once(':').and_then(|(word, bits)| {
            Some((CONFIG_WORDS.iter().position(|&it| it == word)?, number_list(bits, 64)?))
        });
        let (word, bits) =
            place.ok_or_else(|| format!("{field} lies in {format}; leave it out"))?;
        let mut rest = value;
        for bit in &bits {
            config[word] = config[word] & !(1 << bit) | (rest & 1) << bit;
            rest >>= 1;
        }
        match rest {
            0 => Ok(()),
            _ => Err(format!("{field} has {} bits; give a smaller value", bits.len())),
        }
    }

    /// Looks among the files, so that a name is never used as a path.
    fn file(&self, folder: &str, name: &str) -> Result<String, String> {
        let folder = self.directory.join(folder);
        let named = |it: &std::path::PathBuf| {
            it.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        let found = entries(&folder).into_iter().find(named).and_then(|file| text(&file).ok());
        found.ok_or_else(|| {
            format!("{} has no `{name}`; choose from {}", self.name, folder.display())
        })
    }
}
