//! GDB stubs on this machine: one from the `gdbstub` crate, and one that follows a script.

use std::collections::VecDeque;
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread::JoinHandle;

use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{BlockingEventLoop, Event, WaitForStopReasonError};
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::singlethread::{
    SingleThreadBase, SingleThreadResume, SingleThreadResumeOps,
};
use gdbstub::target::{Target, TargetError, TargetResult};
use gdbstub_arch::arm::Armv4t;
use gdbstub_arch::arm::reg::ArmCoreRegs;

use super::board::{self, FLASH, Ram};

/// A server that takes one connection.
pub struct Stub<T> {
    pub address: SocketAddr,
    thread: JoinHandle<T>,
}

impl<T: Send + 'static> Stub<T> {
    pub fn serve(serve: impl FnOnce(TcpStream) -> T + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        Self { address, thread: std::thread::spawn(move || serve(listener.accept().unwrap().0)) }
    }

    /// The arguments that download from it, with the firmware in `fw.elf`.
    pub fn arguments(&self) -> String {
        format!("gdb {} fw.elf --poll-interval 1ms", self.address)
    }

    pub fn finish(self) -> T {
        self.thread.join().unwrap()
    }
}

/// What the target does after its last moment has been seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Idles,
    Exits,
    Crashes,
    HangsUp,
}

/// A target whose RAM moves on by one moment each time that it runs.
pub struct Machine {
    pub memory: Vec<u8>,
    pub reads: usize,
    pub writes: usize,
    pub was_detached: bool,
    moments: VecDeque<Ram>,
    ending: Ending,
    has_ended: bool,
}

pub fn running(moments: Vec<Ram>, ending: Ending) -> Stub<Machine> {
    let mut moments = VecDeque::from(moments);
    let memory = board::memory(&moments.pop_front().unwrap());
    let (reads, writes, was_detached, has_ended) = Default::default();
    let mut machine = Machine { memory, reads, writes, was_detached, moments, ending, has_ended };
    Stub::serve(move |stream| {
        let end = GdbStub::new(stream).run_blocking::<Machine>(&mut machine);
        machine.was_detached = matches!(end, Ok(DisconnectReason::Disconnect));
        machine
    })
}

impl Machine {
    fn at(&mut self, address: u32, bytes: usize) -> TargetResult<&mut [u8], Self> {
        let offset = u64::from(address).wrapping_sub(FLASH) as usize;
        let found = self.memory.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes));
        found.ok_or(TargetError::Errno(14))
    }
}

impl Target for Machine {
    type Arch = Armv4t;
    type Error = ();

    fn base_ops(&mut self) -> BaseOps<'_, Armv4t, ()> {
        BaseOps::SingleThread(self)
    }

    fn guard_rail_implicit_sw_breakpoints(&self) -> bool {
        true
    }
}

impl SingleThreadBase for Machine {
    fn read_registers(&mut self, _: &mut ArmCoreRegs) -> TargetResult<(), Self> {
        Err(TargetError::Fatal(()))
    }

    fn write_registers(&mut self, _: &ArmCoreRegs) -> TargetResult<(), Self> {
        Err(TargetError::Fatal(()))
    }

    fn read_addrs(&mut self, address: u32, data: &mut [u8]) -> TargetResult<usize, Self> {
        self.reads += 1;
        data.copy_from_slice(self.at(address, data.len())?);
        Ok(data.len())
    }

    fn write_addrs(&mut self, address: u32, data: &[u8]) -> TargetResult<(), Self> {
        self.writes += 1;
        self.at(address, data.len())?.copy_from_slice(data);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadResume for Machine {
    fn resume(&mut self, _: Option<Signal>) -> Result<(), ()> {
        match self.moments.pop_front() {
            Some(ram) => self.memory = board::memory(&ram),
            None => self.has_ended = true,
        }
        Ok(())
    }
}

type Stop = SingleThreadStopReason<u32>;

impl BlockingEventLoop for Machine {
    type Target = Self;
    type Connection = TcpStream;
    type StopReason = Stop;

    fn wait_for_stop_reason(
        machine: &mut Self,
        stream: &mut TcpStream,
    ) -> Result<Event<Stop>, WaitForStopReasonError<(), std::io::Error>> {
        match machine.has_ended.then_some(machine.ending) {
            Some(Ending::Exits) => Ok(Event::TargetStopped(Stop::Exited(0))),
            Some(Ending::Crashes) => Ok(Event::TargetStopped(Stop::Terminated(Signal::SIGSEGV))),
            Some(Ending::HangsUp) => Err(WaitForStopReasonError::Target(())),
            _ => ConnectionExt::read(stream)
                .map(Event::IncomingData)
                .map_err(WaitForStopReasonError::Connection),
        }
    }

    fn on_interrupt(_: &mut Self) -> Result<Option<Stop>, ()> {
        Ok(Some(Stop::Signal(Signal::SIGINT)))
    }
}

pub fn packet(data: &str) -> String {
    format!("${data}#{:02x}", data.bytes().fold(0, u8::wrapping_add))
}

/// A stub that sends what `answer` gives for each command, interrupt (`^C`) and `-`, and returns
/// all that it heard.
pub fn scripted(mut answer: impl FnMut(&str) -> String + Send + 'static) -> Stub<Vec<String>> {
    Stub::serve(move |mut stream| {
        stream.set_nodelay(true).unwrap();
        let mut heard = Vec::new();
        for command in commands(&stream) {
            let answer = answer(&command);
            heard.push(command);
            if stream.write_all(answer.as_bytes()).is_err() {
                break;
            }
        }
        heard
    })
}

/// Each command, interrupt (`^C`) and `-` that comes in.
pub fn commands(stream: &TcpStream) -> impl Iterator<Item = String> + use<> {
    let mut bytes = BufReader::new(stream.try_clone().unwrap()).bytes().map_while(Result::ok);
    std::iter::from_fn(move || {
        Some(match bytes.find(|byte| b"\x03-$".contains(byte))? {
            3 => "^C".into(),
            b'-' => "-".into(),
            _ => bytes.by_ref().take_while(|&byte| byte != b'#').map(char::from).collect(),
        })
    })
}

/// The reply of a plain stub whose target has `memory`, before it is framed.
pub fn plain_reply(memory: &[u8], command: &str) -> Option<String> {
    plain_reply_at(FLASH, memory, command)
}

/// The same, with that memory at `base`.
pub fn plain_reply_at(base: u64, memory: &[u8], command: &str) -> Option<String> {
    let read = command.strip_prefix('m').and_then(|range| range.split_once(','));
    Some(match (command, read) {
        ("c", _) => return None,
        ("?" | "^C", _) => "T02".into(),
        ("D", _) => "OK".into(),
        (_, Some((address, bytes))) => {
            let [address, bytes] =
                [address, bytes].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            hex::encode(&memory[(address - base) as usize..][..bytes as usize])
        }
        _ => String::new(),
    })
}

/// An acknowledgement, and then any reply in its frame.
pub fn acknowledged(reply: Option<String>) -> String {
    format!("+{}", reply.as_deref().map(packet).unwrap_or_default())
}

/// Makes `plain` answer as OpenOCD does: with zeros for a read that it refuses or that `fails`
/// picks, and truthfully to `monitor mdw`.
pub fn like_openocd(
    mut fails: impl FnMut(&str) -> bool,
    mut plain: impl FnMut(&str) -> Option<String>,
) -> impl FnMut(&str) -> Option<String> {
    move |command| {
        let typed = command.strip_prefix("qRcmd,").map(|digits| hex::decode(digits).unwrap());
        let typed = String::from_utf8(typed.unwrap_or_default()).unwrap();
        let read = command.strip_prefix('m').and_then(|range| range.split_once(','));
        Some(match (&typed.split(' ').collect::<Vec<_>>()[..], read) {
            (["version"], _) => hex::encode("Open On-Chip Debugger 0.12.0\n"),
            (["mdw", address, words], _) => {
                let bytes = 4 * words.parse::<usize>().unwrap();
                let Ok(read) = hex::decode(plain(&format!("m{},{bytes:x}", &address[2..]))?) else {
                    return Some("E0E".into());
                };
                let word = |bytes: &[u8; 4]| format!("{:08x} ", u32::from_le_bytes(*bytes));
                let row = |row: &[u8]| row.as_chunks().0.iter().map(word).collect::<String>();
                let rows = read.chunks(32).map(|bytes| format!("{address}: {}\n", row(bytes)));
                hex::encode(rows.collect::<String>())
            }
            (_, Some((_, bytes))) => plain(command)
                .filter(|reply| !reply.starts_with('E') && !fails(command))
                .unwrap_or_else(|| "00".repeat(usize::from_str_radix(bytes, 16).unwrap())),
            _ if command.starts_with("qSupported") => "qXfer:memory-map:read-".into(),
            _ => plain(command)?,
        })
    }
}
