//! Folded stacks, which flamegraph.pl, inferno and speedscope read.

use std::io::Write;

use super::{Tree, only, remarks};
use crate::Report;
use crate::export::{ExportError, Exporter, printable};
use crate::table::kind_name;

/// The `folded` format: on each line, the functions of a stack from the outermost, and a number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Folded;

impl Exporter for Folded {
    fn finish(&mut self, report: &Report, out: &mut Vec<u8>) -> Result<(), ExportError> {
        let profile = only(report)?;
        // The format has only frames, so what qualifies every number goes below them all.
        let total = profile.size(profile.total);
        let simulated = report.simulated.then_some("simulated");
        let marks = simulated.into_iter().chain(total.exact().is_none().then(|| kind_name(total)));
        let mut path: Vec<_> = marks.map(|mark| format!("[{mark}]")).collect();
        let (base, mut written) = (path.len(), Ok(()));
        Tree::new(profile).walk(|node| {
            if node.depth != 0 {
                path.truncate(base + node.depth - 1);
                // As in `[u8; 4]`.
                path.push(printable(&node.name).replace(';', ","));
            }
            if let Ok(size @ 1..) = node.own.even_if_inexact() {
                written = writeln!(out, "{} {size}", path.join(";"));
            }
            written.is_ok()
        });
        Ok(written?)
    }

    fn remarks(&self, report: &Report) -> Vec<String> {
        remarks(report)
    }
}
