//! Reads the debug database that Vela writes with `--enable-debug-db`.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use csv::StringRecord;
use roxmltree::{Document, Node, ParsingOptions};

/// Vela refuses to write a longer command stream.
const MAX_STREAM_BYTES: u32 = 1 << 24;
const MAX_STREAMS: usize = 1024;
/// Vela writes a few dozen nodes and attributes. Parsing takes time by the square of the attributes.
const MAX_NODES: u32 = 1000;
const MAX_ATTRIBUTES: usize = 4096;
/// For each table.
const MAX_LINES: usize = 1_000_000;
const MAX_CELLS: usize = 10_000_000;
const MAX_COLUMNS: usize = 256;

/// Why a file is not a usable debug database.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DatabaseError {
    /// It is not UTF-8.
    #[error("it is not UTF-8 text, as Vela's *_debug.xml is: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    /// It is not XML.
    #[error("it is not well-formed XML, as Vela's *_debug.xml is: {0:.200}")]
    Xml(String),
    /// It is past a limit.
    #[error("it has more than {limit} {what}; is it the *_debug.xml that Vela wrote?")]
    TooMany {
        /// The limit.
        limit: usize,
        /// What it applies to.
        what: &'static str,
    },
    /// It is some other XML.
    #[error("it has no `{0}` table; give the *_debug.xml that `vela --enable-debug-db` writes")]
    MissingTable(&'static str),
    /// A table is damaged.
    #[error("line {line}, in the `{table}` table: {problem}")]
    Table {
        /// The line of the file.
        line: u64,
        /// The table.
        table: &'static str,
        /// What is wrong.
        problem: String,
    },
    /// Vela left the whole network to the CPU.
    #[error("its `queue` table is empty, so no layer runs on the NPU")]
    NoOperations,
}

/// An operator of the network that Vela was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    /// Its `id` in the `source` table.
    pub source_id: i64,
    /// Its output tensor, or else its operator and its index in the model.
    pub name: String,
    /// Such as `Conv2D`.
    pub operator: String,
    /// Vela's estimate of its cycles in one inference. The legacy core gives none.
    pub vela_cycles: Option<u64>,
}

/// One command that sets the NPU to work. A layer may have many, with other layers' in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// Where the command is in its stream. Its set-up comes before it.
    pub offset: u32,
    /// Its place in [`Database::layers`].
    pub layer: usize,
}

/// One command stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Its `cmdstream_id`.
    pub id: i64,
    /// Where it is in the model's file. Only the legacy core says.
    pub file_offset: Option<u64>,
    /// At least one, in the order of their offsets.
    pub operations: Vec<Operation>,
}

impl Stream {
    /// Its length, if only the command to stop follows its last operation.
    pub fn bytes(&self) -> u32 {
        self.operations.last().map_or(0, |last| last.offset + 8)
    }

    /// The last operation that was issued with QREAD at `qread`. The first owns its own set-up.
    pub(super) fn position(&self, qread: u32) -> usize {
        self.operations.partition_point(|operation| operation.offset <= qread).saturating_sub(1)
    }
}

/// The layers of a network, and where they are in its command streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    layers: Vec<Layer>,
    streams: Vec<Stream>,
    /// Whether it was compiled for a U85, if its memories' names tell.
    pub(super) for_u85: Option<bool>,
}

impl Database {
    /// Reads the file of either of Vela's cores.
    pub fn parse(xml: &[u8]) -> Result<Self, DatabaseError> {
        let document = document(std::str::from_utf8(xml)?)?;
        let required =
            |name| Table::find(&document, name)?.ok_or(DatabaseError::MissingTable(name));
        let (queue, optimised, source) =
            (required("queue")?, required("optimised")?, required("source")?);
        let perf = Table::find(&document, "perf")?;

        let mut known = source_layers(&source, perf.as_ref())?;
        let sources: BTreeMap<i64, i64> = optimised.map("id", "source_id")?;
        let file_offsets = match Table::find(&document, "cmdstream")? {
            Some(table) if table.has("file_offset") => table.map("id", "file_offset")?,
            _ => BTreeMap::new(),
        };

        let (mut layers, mut places) = (Vec::new(), BTreeMap::new());
        let mut streams = BTreeMap::<i64, Vec<Operation>>::new();
        let mut seen = BTreeSet::new();
        for row in queue.rows() {
            let (stream, offset) = (row.get("cmdstream_id")?, row.get::<u32>("offset")?);
            if offset % 4 != 0 || offset >= MAX_STREAM_BYTES {
                return Err(row.error(format!("no command can be at offset {offset}")));
            }
            if !seen.insert((stream, offset)) {
                return Err(row.error(format!("two operations are at offset {offset}")));
            }
            // Vela writes 0 or -1 for an operation whose origin it has lost.
            let id: i64 = row.get("optimised_id")?;
            let source_id = sources.get(&id).copied().or((id <= 0).then_some(-1));
            let source_id = source_id
                .ok_or_else(|| row.error(format!("the `optimised` table has no id {id}")))?;
            let layer = *places.entry(source_id).or_insert(layers.len());
            if layer == layers.len() {
                let added = (source_id <= 0).then(|| added_by_vela(source_id));
                layers.push(known.remove(&source_id).or(added).ok_or_else(|| {
                    row.error(format!("the `source` table has no id {source_id}"))
                })?);
            }
            streams.entry(stream).or_default().push(Operation { offset, layer });
            at_most(streams.len(), MAX_STREAMS, "command streams")?;
        }
        if layers.is_empty() {
            return Err(DatabaseError::NoOperations);
        }

        let streams = streams.into_iter().map(|(id, mut operations)| {
            operations.sort_by_key(|operation| operation.offset);
            Stream { id, file_offset: file_offsets.get(&id).copied(), operations }
        });
        let for_u85 = perf
            .filter(|perf| perf.has("lutram_ac") != perf.has("shram_ac"))
            .map(|perf| perf.has("lutram_ac"));
        Ok(Self { layers, streams: streams.collect(), for_u85 })
    }

    /// The layers that have NPU operations, in the order in which they first run.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The command streams: one for each stretch of the network between operators on the CPU.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }
}

fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), DatabaseError> {
    if count <= limit { Ok(()) } else { Err(DatabaseError::TooMany { limit, what }) }
}

fn document(xml: &str) -> Result<Document<'_>, DatabaseError> {
    let values = xml.split('=').filter(|after| after.trim_start().starts_with(['"', '\'']));
    at_most(values.count(), MAX_ATTRIBUTES, "XML attributes")?;
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    Document::parse_with_options(xml, options).map_err(|error| match error {
        roxmltree::Error::NodesLimitReached => {
            DatabaseError::TooMany { limit: MAX_NODES as usize, what: "XML nodes" }
        }
        error => DatabaseError::Xml(error.to_string()),
    })
}

fn added_by_vela(source_id: i64) -> Layer {
    Layer {
        source_id,
        name: "(added by Vela)".into(),
        operator: "Unknown".into(),
        vela_cycles: None,
    }
}

fn source_layers(
    source: &Table,
    perf: Option<&Table>,
) -> Result<BTreeMap<i64, Layer>, DatabaseError> {
    let mut layers = BTreeMap::new();
    for row in source.rows() {
        let (source_id, operator) = (row.get("id")?, row.text("operator")?.to_owned());
        let index = row.text(if source.has("ext_key") { "ext_key" } else { "id" })?;
        let name = format!("{operator}_{index}");
        if layers
            .insert(source_id, Layer { source_id, name, operator, vela_cycles: None })
            .is_some()
        {
            return Err(row.error(format!("id {source_id} occurs twice")));
        }
    }
    for row in perf.into_iter().flat_map(Table::rows) {
        let Some(layer) = layers.get_mut(&row.get("source_id")?) else { continue };
        // The converter joins the names of all that it fused, and the first is the output's.
        let name = row.text("name")?.split(';').next().filter(|name| !name.is_empty());
        if let (Some(name), None) = (name, layer.vela_cycles) {
            name.clone_into(&mut layer.name);
        }
        let cycles = layer.vela_cycles.get_or_insert(0);
        *cycles = cycles.saturating_add(row.get("op_cycles")?);
    }
    Ok(layers)
}

/// The CSV inside a `<table>`.
struct Table {
    name: &'static str,
    first_line: u64,
    header: StringRecord,
    records: Vec<StringRecord>,
}

impl Table {
    fn find(document: &Document<'_>, name: &'static str) -> Result<Option<Self>, DatabaseError> {
        let named = |node: &Node<'_, '_>| node.attribute("name") == Some(name);
        let Some(node) = document.root_element().children().find(named) else { return Ok(None) };
        let text: String =
            node.children().filter(Node::is_text).filter_map(|part| part.text()).collect();
        at_most(text.lines().count(), MAX_LINES, "lines in a table")?;
        at_most(memchr::memchr_iter(b',', text.as_bytes()).count(), MAX_CELLS, "cells in a table")?;
        let first_line = document.text_pos_at(node.range().start).row.into();
        let mut table = Self { name, first_line, header: StringRecord::new(), records: Vec::new() };
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).trim(csv::Trim::All);
        // The reader passes over empty lines without counting them into a record's position.
        let text: String = text.lines().flat_map(|line| [line.trim(), " \n"]).collect();
        for record in reader.from_reader(text.as_bytes()).into_records() {
            let record = record.map_err(|error| table.error(0, error.to_string()))?;
            if record.iter().all(str::is_empty) {
                continue;
            } else if table.header.is_empty() {
                at_most(record.len(), MAX_COLUMNS, "columns in a table")?;
                table.header = record;
            } else {
                table.records.push(record);
            }
        }
        Ok(Some(table))
    }

    fn has(&self, column: &str) -> bool {
        self.header.iter().any(|name| name == column)
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().map(|record| Row { table: self, record })
    }

    fn map<T: FromStr>(&self, key: &str, value: &str) -> Result<BTreeMap<i64, T>, DatabaseError> {
        self.rows().map(|row| Ok((row.get(key)?, row.get(value)?))).collect()
    }

    fn error(&self, line: u64, problem: String) -> DatabaseError {
        DatabaseError::Table { line: self.first_line + line, table: self.name, problem }
    }
}

struct Row<'a> {
    table: &'a Table,
    record: &'a StringRecord,
}

impl Row<'_> {
    fn text(&self, column: &str) -> Result<&str, DatabaseError> {
        let index = self.table.header.iter().position(|name| name == column);
        index
            .and_then(|index| self.record.get(index))
            .ok_or_else(|| self.error(format!("the column `{column}` is missing")))
    }

    fn get<T: FromStr>(&self, column: &str) -> Result<T, DatabaseError> {
        let text = self.text(column)?;
        text.parse().map_err(|_| self.error(format!("\"{text:.40}\" is not a valid `{column}`")))
    }

    fn error(&self, problem: String) -> DatabaseError {
        self.table.error(self.record.position().map_or(0, |position| position.line() - 1), problem)
    }
}
