//! Folded stacks, which flamegraph.pl, inferno and speedscope read.

use super::{only, remarks};
use crate::Report;
use crate::export::{ExportError, Exporter, printable};
use crate::table::kind_name;

/// The `folded` format: on each line, the functions of a stack from the outermost, and a number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Folded;

impl Exporter for Folded {
    fn finish(&mut self, report: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        self.finish_in_parts(report, out, &mut |_| ())
    }

    fn finish_in_parts(
        &mut self,
        report: &Report,
        out: &mut Vec<u8>,
        drain: &mut dyn FnMut(&mut Vec<u8>),
    ) -> Result<(), ExportError> {
        let profile = only(report)?;
        // The format has only frames, so what qualifies every number goes below them all.
        let total = profile.size(profile.total);
        let simulated = report.simulated.then_some("simulated");
        let marks = simulated.into_iter().chain(total.exact().is_none().then(|| kind_name(total)));
        // Each name has a separator after it.
        let mut path: String = marks.map(|mark| format!("[{mark}];")).collect();
        let mut lengths = Vec::new();
        profile.walk(|node| {
            lengths.truncate(node.depth);
            if let Some(&above) = lengths.last() {
                path.truncate(above);
                // As in `[u8; 4]`.
                path.extend([&printable(node.name).replace(';', ","), ";"]);
            }
            lengths.push(path.len());
            if let Ok(size @ 1..) = node.own.even_if_inexact() {
                for part in
                    [path.trim_end_matches(';'), " ", itoa::Buffer::new().format(size), "\n"]
                {
                    out.extend_from_slice(part.as_bytes());
                }
                drain(out);
            }
            true
        });
        Ok(())
    }

    fn remarks(&self, report: &Report) -> Vec<String> {
        remarks(report)
    }
}
