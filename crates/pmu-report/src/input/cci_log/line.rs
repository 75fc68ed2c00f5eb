//! Parses one line of a trace or a kernel log.

pub(super) const NANOSECONDS: u64 = 1_000_000_000;

const COUNTERS: [&str; 4] = ["Counter_0", "Counter_1", "Counter_2", "Counter_3"];
const CYCLES: &str = "Cycles";
/// The module pads a count to this many digits.
const COUNT_DIGITS: usize = 8;

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    /// The start of a run. Times are in nanoseconds.
    Events { time: Option<u64>, ids: [u8; 4] },
    /// Cycles in units of 64, then the four counts.
    Sample { time: Option<u64>, values: [u64; 5] },
    /// The tracer's word that lines are missing.
    Dropped,
    /// Somebody else's line.
    Other,
}

pub(super) fn parse(text: &str) -> Result<Line, String> {
    let Some(first_counter) = find_field(text, COUNTERS[0]) else {
        let is_drop =
            text.contains("EVENTS") && (text.contains("LOST") || text.contains("DROPPED"));
        return Ok(if is_drop { Line::Dropped } else { Line::Other });
    };
    if text.trim_start().starts_with('#') {
        return Ok(Line::Other);
    }
    let cycles = find_field(&text[..first_counter], CYCLES);
    let (prefix, mut fields) = text.split_at(cycles.unwrap_or(first_counter));
    let mut values = [0; 5];
    if cycles.is_some() {
        values[0] = field(&mut fields, CYCLES)?;
    }
    for (value, name) in values[1..].iter_mut().zip(COUNTERS) {
        *value = field(&mut fields, name)?;
    }
    let time = timestamp(prefix);
    if cycles.is_some() {
        return Ok(Line::Sample { time, values });
    }
    let mut ids = [0; 4];
    for (id, value) in ids.iter_mut().zip(&values[1..]) {
        *id = u8::try_from(*value).map_err(|_| {
            format!("{value:#x} is not an event id, and a sample would start with `{CYCLES}:`")
        })?;
    }
    Ok(Line::Events { time, ids })
}

/// Whether a last line, which has no line end, stops within a sample's last count.
pub(super) fn is_cut_short(text: &str) -> bool {
    let digits = text.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
    find_field(text, CYCLES).is_some()
        && (find_field(text, COUNTERS[3]).is_none() || (1..COUNT_DIGITS).contains(&digits))
}

/// Where `name`, in any letter case and followed by a colon, starts.
fn find_field(text: &str, name: &str) -> Option<usize> {
    memchr::memchr_iter(b':', text.as_bytes()).find_map(|colon| {
        let start = colon.checked_sub(name.len())?;
        text.get(start..colon)?.eq_ignore_ascii_case(name).then_some(start)
    })
}

/// Takes `name: HEX` off the front of `fields`.
fn field(fields: &mut &str, name: &str) -> Result<u64, String> {
    let rest = match fields.trim_start().split_at_checked(name.len()) {
        Some((found, rest)) if found.eq_ignore_ascii_case(name) => rest.strip_prefix(':'),
        _ => None,
    };
    let rest = rest.ok_or_else(|| format!("`{name}:` is missing"))?.trim_start();
    let digits;
    (digits, *fields) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
    let bare = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    u64::from_str_radix(bare, 16)
        .map_err(|_| format!("{name} is `{digits:.40}`, which is not a hexadecimal count"))
}

/// The last `SECONDS.FRACTION` that a colon (a trace) or a bracket (dmesg) follows. Workload
/// Automation also takes whole seconds before `bprint:`.
fn timestamp(prefix: &str) -> Option<u64> {
    let is_decimal = |character| matches!(character, '0'..='9' | '.');
    memchr::memrchr2_iter(b':', b']', prefix.as_bytes()).find_map(|end| {
        let (before, after) = prefix.split_at(end);
        let (label, number) = before.split_at(before.trim_end_matches(is_decimal).len());
        if !(label.is_empty() || label.ends_with([' ', '\t', '['])) {
            return None;
        }
        let (seconds, fraction) = match number.split_once('.') {
            Some(parts) => parts,
            None if after[1..].trim_start().starts_with("bprint:") => (number, "0"),
            None => return None,
        };
        let fraction = fraction.get(..9).unwrap_or(fraction);
        let nanoseconds = fraction.parse::<u64>().ok()? * 10u64.pow(9 - fraction.len() as u32);
        seconds.parse::<u64>().ok()?.checked_mul(NANOSECONDS)?.checked_add(nanoseconds)
    })
}
