//! What a GDB stub answers, from a stub in this process; and the file of a memory map.
#![no_main]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::LazyLock;
use std::time::Duration;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use pmu_capture::TargetMemory;
use pmu_cli::transport::gdb::Gdb;
use pmu_cli::transport::{Transport, TransportError, WriteMemory, memory_map};
use pmu_fuzz::{Cuts, analysis, bytes_of};
use tempfile::NamedTempFile;

/// The stub hangs up when it has said all, so nothing waits for this long.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Arbitrary, Debug)]
enum Case<'a> {
    Hostile { server: Option<Server>, cuts: Cuts, steps: [Step; 4], replies: Vec<Reply<'a>> },
    Honest { cuts: Cuts, words: Vec<(u32, Spelling)> },
    Map { entries: Vec<[&'a str; 3]> },
    MapText(&'a [u8]),
}

/// Whose greeting comes first.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Server {
    Simulator,
    OpenOcd,
    ProbeRs,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Step {
    Read(u8),
    ReadRegister,
    Write(u8),
    Hold,
    Release,
    Wait,
}

#[derive(Arbitrary, Debug)]
enum Reply<'a> {
    Bytes(&'a [u8]),
    Packet(&'a [u8]),
    Hex(&'a [u8]),
    /// What OpenOCD's `mdw` prints.
    Words(&'a str),
    PacketSize(u64),
    Zeros(u8),
    Stop,
    Ok,
}

/// The ways in which a sound stub may send a word.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Spelling {
    Plain,
    Escaped,
    WithRuns,
    InHalves,
    AfterConsoleText,
    AfterGarbledCopy,
}

fuzz_target!(|case: Case<'_>| match case {
    Case::Hostile { server, cuts, steps, replies } => hostile(server, cuts, steps, &replies),
    Case::Honest { cuts, words } => honest(cuts, &words),
    Case::Map { entries } => {
        let entries = entries.iter().map(|[host, device, size]| {
            serde_json::json!({ "host": host, "device": device, "size": size })
        });
        map(serde_json::json!({ "memoryMap": entries.collect::<Vec<_>>() }).to_string().as_bytes());
    }
    Case::MapText(text) => map(text),
});

fn packet(data: &[u8]) -> Vec<u8> {
    let sum = data.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte));
    [b"+$", data, format!("#{sum:02x}").as_bytes()].concat()
}

fn hex(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
}

fn greeting(server: Server) -> Vec<u8> {
    let version: &[u8] = match server {
        Server::Simulator => return [packet(b"PacketSize=1000"), packet(b"S05")].concat(),
        Server::OpenOcd => b"Open On-Chip Debugger",
        Server::ProbeRs => b"info - print session information",
    };
    [packet(b"qXfer:memory-map:read+"), packet(b"S05"), packet(&hex(version))].concat()
}

/// Gives what `client` does, and what it sends, while the stub says `pieces`.
fn session<'a, T>(
    pieces: impl IntoIterator<Item = &'a [u8]> + Send,
    client: impl FnOnce(Result<Gdb, TransportError>) -> T,
) -> (T, Vec<u8>) {
    static STUB: LazyLock<TcpListener> =
        LazyLock::new(|| TcpListener::bind("127.0.0.1:0").unwrap());
    std::thread::scope(|scope| {
        let stub = scope.spawn(|| {
            let (mut stream, mut received) = (STUB.accept().unwrap().0, Vec::new());
            stream.set_nodelay(true).unwrap();
            // The client may leave at any point.
            let _ = pieces.into_iter().try_for_each(|piece| stream.write_all(piece));
            let _ = stream.shutdown(Shutdown::Write);
            let _ = stream.read_to_end(&mut received);
            received
        });
        let result = client(Gdb::connect(&STUB.local_addr().unwrap().to_string(), TIMEOUT));
        (result, stub.join().unwrap())
    })
}

fn hostile(server: Option<Server>, cuts: Cuts, steps: [Step; 4], replies: &[Reply<'_>]) {
    let mut said = server.map(greeting).unwrap_or_default();
    said.extend(replies.iter().flat_map(|reply| match *reply {
        Reply::Bytes(bytes) => bytes.to_vec(),
        Reply::Packet(data) => packet(data),
        Reply::Hex(bytes) => packet(&hex(bytes)),
        Reply::Words(words) => packet(&hex(format!("0x0: {words}").as_bytes())),
        Reply::PacketSize(bytes) => packet(format!("PacketSize={bytes:x}").as_bytes()),
        Reply::Zeros(runs) => packet(&b"0*~".repeat(8 * usize::from(runs))),
        Reply::Stop => packet(b"T02"),
        Reply::Ok => packet(b"OK"),
    }));
    let client = |gdb: Result<Gdb, TransportError>| {
        let mut gdb = gdb.map_err(|error| error.to_string())?;
        Ok::<_, String>(steps.map(|step| take(step, &mut gdb).map_err(|error| error.to_string())))
    };
    let (results, sent) = session([&said[..]], client);
    assert_eq!(results, session(cuts.pieces(&said), client).0);
    let may_write = steps.iter().any(|step| matches!(step, Step::Write(_)));
    assert!(may_write || !sent.windows(2).any(|start| start == b"$M"));
}

fn take(step: Step, gdb: &mut Gdb) -> Result<Vec<u32>, TransportError> {
    let mut words = Vec::new();
    match step {
        Step::Read(count) => {
            words.resize(count.into(), 0);
            gdb.read_words(0x2000_0000, &mut words)?;
        }
        Step::ReadRegister => words.push(gdb.read_register(0x4000_0000)?),
        Step::Write(count) => gdb.write_words(0x2000_0000, &vec![0; count.into()])?,
        Step::Hold => gdb.hold()?,
        Step::Release => gdb.release()?,
        Step::Wait => gdb.wait(TIMEOUT)?,
    }
    Ok(words)
}

fn honest(cuts: Cuts, words: &[(u32, Spelling)]) {
    let mut said = greeting(Server::Simulator);
    for &(word, spelling) in words {
        let digits = hex(&bytes_of(&[word]));
        // Six or seven repeats would be spelled `#` or `$`.
        let run = |run: &[u8]| match run.len() {
            length @ 4..=6 => vec![run[0], b'*', 28 + length as u8],
            _ => run.to_vec(),
        };
        said.extend(match spelling {
            Spelling::Plain => packet(&digits),
            Spelling::Escaped => packet(&[&[b'}', digits[0] ^ 0x20], &digits[1..]].concat()),
            Spelling::WithRuns => packet(&Vec::from_iter(digits.chunk_by(u8::eq).flat_map(run))),
            Spelling::InHalves => [packet(&digits[..4]), packet(&digits[4..])].concat(),
            Spelling::AfterConsoleText => [packet(b"O6869"), packet(&digits)].concat(),
            Spelling::AfterGarbledCopy => [b"$00000000#00".to_vec(), packet(&digits)].concat(),
        });
    }
    let mut read = vec![0; words.len()];
    session(cuts.pieces(&said), |gdb| gdb?.read_words(0, &mut read)).0.unwrap();
    assert!(words.iter().map(|(word, _)| word).eq(&read));
}

fn map(text: &[u8]) {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text).unwrap();
    match memory_map::read(file.path()) {
        Err(error) => analysis::check_message(&format!("{error:#}")),
        Ok(windows) => windows.iter().for_each(|window| {
            assert!(window.size != 0 && (window.host | window.device) % 4 == 0);
            assert!(window.host.max(window.device).checked_add(window.size).is_some());
        }),
    }
}
