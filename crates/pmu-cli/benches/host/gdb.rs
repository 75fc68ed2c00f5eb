//! The commands that reach a target, through a stub that is as slow as a debug probe.

use std::io::Write;
use std::time::{Duration, Instant};

use pmu_profile::histogram_layout as layout;

use crate::desk::{Desk, print_time};
use crate::inputs;
use crate::monitor::support::board::{self, FLASH, INFO, RAM, RING};
use crate::monitor::support::stub::{Stub, commands, packet, plain_reply_at};
use crate::recorded::hits;
use crate::recorded::models::Board;
use crate::recorded::program::{HISTOGRAM, Program};

/// What a request takes, and each digit of its reply: a megabyte of the target's in a second.
const LATENCY: Duration = Duration::from_millis(1);
const DIGIT_TIME: Duration = Duration::from_nanos(500);
const FEATURES: &str = "PacketSize=1000;QStartNoAckMode+";

/// One stretch in which the target stood still.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Halt {
    /// With the requests to halt and to go on.
    round_trips: usize,
    time: Duration,
}

/// A stub whose memory from `base` moves on by one moment each time that it runs. It leaves
/// Nagle's algorithm on, as a server does that has not thought of it.
fn probe(moments: Vec<Vec<u8>>, base: u64) -> Stub<Vec<Halt>> {
    Stub::serve(move |mut stream| {
        let (mut halts, mut halt, mut began) = (Vec::new(), Halt::default(), Instant::now());
        let mut acknowledges = true;
        for command in commands(&stream) {
            if command == "^C" {
                (halt, began) = (Halt::default(), Instant::now());
            } else if acknowledges {
                stream.write_all(b"+").unwrap();
            }
            halt.round_trips += 1;
            let memory = &moments[halts.len().min(moments.len() - 1)];
            let reply = match command.as_str() {
                "QStartNoAckMode" => {
                    acknowledges = false;
                    Some("OK".into())
                }
                _ if command.starts_with("qSupported") => Some(FEATURES.into()),
                _ if command.starts_with('M') => Some("OK".into()),
                _ => plain_reply_at(base, memory, &command),
            };
            std::thread::sleep(LATENCY + DIGIT_TIME * reply.as_ref().map_or(0, String::len) as u32);
            match reply {
                Some(reply) => stream.write_all(packet(&reply).as_bytes()).unwrap(),
                None => halts.push(Halt { time: began.elapsed(), ..halt }),
            }
        }
        halts.push(Halt { time: began.elapsed(), ..halt });
        halts
    })
}

pub fn measure(desk: &Desk) {
    polls(desk, "gdb_poll", RING, board::sampling(&[0], 20 * 100, 20));
    polls(
        desk,
        "gdb_event_recorder_poll",
        INFO,
        (1..=100).map(|n| board::recorded(5 * n)).collect(),
    );
    bulk(desk);
    histogram(desk);
    counting(desk);
}

/// The median poll of a ring that has a few new samples each time.
fn polls(desk: &Desk, key: &str, symbol: board::Symbol, moments: Vec<board::Ram>) {
    desk.put("fw.elf", board::elf(&[symbol]));
    let stub = probe(moments.iter().map(|ram| board::memory(ram)).collect(), FLASH);
    let arguments = format!("monitor gdb {} fw.elf --duration 1s -o /dev/null", stub.address);
    desk.expect(&arguments, " samples, 0 lost");
    let mut halts = stub.finish();
    halts.sort();
    let median = halts[halts.len() / 2];
    println!("{key}_round_trips {}", median.round_trips);
    print_time(&format!("{key}_halted"), median.time);
}

/// A full ring of 256 KiB.
fn bulk(desk: &Desk) {
    let ring = inputs::full_ring::<{ 1 << 16 }>(6400);
    desk.put("fw.elf", board::elf(&[(RING.0, RAM, ring.len() as u64)]));
    let stub = probe(vec![board::memory(&ring)], FLASH);
    let arguments = format!("monitor gdb {} fw.elf --duration 0s -o /dev/null", stub.address);
    desk.expect(&arguments, "pmu: 6400 samples, 0 lost");
    let first = stub.finish()[0];
    println!("gdb_bulk_round_trips {}", first.round_trips);
    println!("gdb_bulk_bytes_per_second {:.0}", ring.len() as f64 / first.time.as_secs_f64());
}

/// One reading of a histogram that has room for 4,096 ranges, and uses 500.
fn histogram(desk: &Desk) {
    let mut words = hits::histogram(4096, 4096, 1);
    (words[layout::RANGES], words[layout::HITS], words[layout::OUTSIDE]) = (500, 7, 7);
    let memory: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    desk.put(
        "fw.elf",
        Program { histogram_bytes: memory.len() as u64, ..Default::default() }.elf(),
    );
    let stub = probe(vec![memory], HISTOGRAM);
    desk.expect(&format!("profile gdb {} fw.elf read", stub.address), "7 hits");
    println!("gdb_profile_round_trips {}", stub.finish()[1].round_trips);
}

/// A whole measurement of an NPU, from saving its registers to putting them back.
fn counting(desk: &Desk) {
    let stub = Board::new().serve(Board::work);
    let options = "--npu 0x48102000 --npu-events mac-active --duration 1ms";
    desk.expect(&format!("stat gdb {} {options}", stub.address), "700 cycles");
    println!("gdb_stat_round_trips {}", stub.finish().len());
}
