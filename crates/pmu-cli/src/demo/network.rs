//! A made-up image classifier, and a debug database for it in Vela's format.

use std::fmt::Write;

/// The first attribute of the database.
pub const SOURCE: &str = "pmu demo: a simulated network";

const FIRST_OFFSET: u32 = 320;
const OPERATION_BYTES: u32 = 112;

/// What holds a layer back. Each gives the NPU's events their own rates.
#[derive(Clone, Copy, Debug)]
pub enum Character {
    /// A convolution whose weights are reused.
    Dense,
    /// Little arithmetic for each byte of its feature maps.
    Depthwise,
    /// It waits for weights from flash.
    Streaming,
    /// The output unit alone.
    Elementwise,
}

pub struct Layer {
    name: &'static str,
    operator: &'static str,
    pub character: Character,
    cycles: u64,
    /// The compiler's estimate, which assumes faster flash.
    estimate: u64,
}

const fn layer(
    name: &'static str,
    operator: &'static str,
    character: Character,
    cycles: u64,
    estimate: u64,
) -> Layer {
    Layer { name, operator, character, cycles, estimate }
}

const LAYERS: [Layer; 10] = {
    use Character::*;
    [
        layer("stem/conv", "Conv2D", Dense, 168_000, 161_400),
        layer("block1/depthwise", "DepthwiseConv2D", Depthwise, 96_000, 88_700),
        layer("block1/project", "Conv2D", Dense, 142_000, 139_900),
        layer("block2/depthwise", "DepthwiseConv2D", Depthwise, 118_000, 107_300),
        layer("block2/project", "Conv2D", Dense, 204_000, 198_100),
        layer("block2/add", "Add", Elementwise, 47_000, 46_200),
        layer("head/conv", "Conv2D", Streaming, 389_000, 176_500),
        layer("head/pool", "AvgPool", Depthwise, 36_000, 33_800),
        layer("head/dense", "FullyConnected", Streaming, 131_000, 62_400),
        layer("head/softmax", "Softmax", Elementwise, 19_000, 18_300),
    ]
};

/// The layer of each operation. The first two layers are a cascade of two stripes.
const SCHEDULE: [usize; 14] = [0, 1, 0, 1, 2, 3, 4, 5, 6, 6, 6, 7, 8, 9];

/// The length of the command stream, which ends with the command to stop.
pub const STREAM_BYTES: u32 = offset(SCHEDULE.len() - 1) + 8;

const fn offset(position: usize) -> u32 {
    FIRST_OFFSET + OPERATION_BYTES * position as u32
}

/// Each operation's offset, layer and cycles.
pub fn operations() -> impl Iterator<Item = (u32, &'static Layer, u64)> {
    SCHEDULE.into_iter().enumerate().map(|(position, place)| {
        let parts = SCHEDULE.iter().filter(|&&other| other == place).count() as u64;
        (offset(position), &LAYERS[place], LAYERS[place].cycles / parts)
    })
}

/// The database, with the tables and columns that the analysis reads.
pub fn database() -> Result<String, std::fmt::Error> {
    let layers = || LAYERS.iter().zip(1..);
    let source = layers().map(|(layer, id)| format!("{id},{:?}", layer.operator));
    let optimised = layers().map(|(_, id)| format!("{id},{id}"));
    let perf = layers().map(|(layer, id)| format!("{id},{id},{:?},{}", layer.name, layer.estimate));
    let queue =
        SCHEDULE.iter().enumerate().map(|(at, place)| format!("{},1,{}", offset(at), place + 1));
    let tables: [(_, _, Vec<_>); 4] = [
        ("source", "id,operator", source.collect()),
        ("optimised", "id,source_id", optimised.collect()),
        ("perf", "id,source_id,name,op_cycles", perf.collect()),
        ("queue", "offset,cmdstream_id,optimised_id", queue.collect()),
    ];
    let mut xml = format!("<?xml version='1.0' encoding='UTF-8'?>\n<debug source={SOURCE:?}>\n");
    for (name, header, rows) in tables {
        writeln!(
            xml,
            "<table name={name:?}><![CDATA[\n{header}\n{}\n]]></table>",
            rows.join("\n")
        )?;
    }
    Ok(xml + "</debug>\n")
}
