//! A client of GDB's remote protocol, in all-stop mode.

mod link;
mod packet;
mod servers;

use std::time::{Duration, Instant};

use pmu_capture::TargetMemory;

use super::{Stops, Transport, TransportError, WriteMemory, fill_words};
use crate::terminal;
use crate::values::duration;
use link::Link;
use packet::Message;

/// The packet size for a stub that does not state one, and the least that is believed.
const DEFAULT_PACKET_BYTES: usize = 256;
const MIN_PACKET_BYTES: usize = 64;
/// What a packet holds beside its data, at most: the frame, a command, an address and a length.
const PACKET_OVERHEAD: usize = 32;
/// How long each step of leaving may take once the stub has failed to answer.
const PARTING_TIMEOUT: Duration = Duration::from_millis(250);

/// How to reach a stub.
#[derive(clap::Args, Debug)]
#[group(id = "stub")]
pub struct Options {
    /// Where the stub listens
    #[arg(value_name = "HOST:PORT")]
    pub address: String,
    /// How long the stub may take to answer
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Halted,
    Running,
    /// It has been told to halt, and has not yet said that it did.
    Halting,
    /// It has exited, or has been left to run. Nothing more is sent.
    Gone,
}

/// A target behind a GDB stub. A stub answers only while its target is halted.
pub struct Gdb {
    link: Link,
    state: State,
    timeout: Duration,
    words_per_packet: usize,
    has_refused_calls: bool,
    is_openocd: bool,
    /// What a `monitor` command has printed, while one is under way.
    console: Option<Vec<u8>>,
    stops: Stops,
    /// What ended a request. Its reply may still come, and would pass for that of the next.
    failure: Option<TransportError>,
}

impl Gdb {
    /// Connects to `HOST:PORT`, which halts the target. Each answer may take up to `timeout`.
    pub fn connect(address: &str, timeout: Duration) -> Result<Self, TransportError> {
        let timeout = timeout.clamp(Duration::from_millis(1), Duration::from_secs(86_400));
        let link = Link::connect(address, timeout)?;
        let mut gdb = Self {
            link,
            state: State::Halted,
            timeout,
            words_per_packet: 1,
            has_refused_calls: false,
            is_openocd: false,
            console: None,
            stops: Stops::default(),
            failure: None,
        };
        // Some stubs hang up on an empty list of features.
        let features = gdb.request("qSupported:multiprocess-")?;
        let stated = String::from_utf8_lossy(&features).split(';').find_map(|feature| {
            usize::from_str_radix(feature.strip_prefix("PacketSize=")?, 16).ok()
        });
        let size = stated.unwrap_or(DEFAULT_PACKET_BYTES);
        let size = size.clamp(MIN_PACKET_BYTES, packet::MAX_BYTES / 2);
        gdb.words_per_packet = (size - PACKET_OVERHEAD) / 8;
        if features.split(|&byte| byte == b';').any(|feature| feature == b"QStartNoAckMode+")
            && gdb.request("QStartNoAckMode")? == b"OK"
        {
            gdb.link.end_acknowledgements();
        }
        gdb.state = State::Halting;
        gdb.link.send("?");
        gdb.await_state(|gdb| gdb.state == State::Halted).map_err(|error| match error {
            // This is how a Black Magic Probe says so.
            TransportError::Exited(_) => {
                gdb.link.failure("has no attached target; attach it to one, or start the program")
            }
            error => error,
        })?;
        gdb.recognise_server(&features)?;
        Ok(gdb)
    }

    /// Sends a command to the halted target, and returns the reply.
    fn request(&mut self, command: &str) -> Result<Vec<u8>, TransportError> {
        self.link.send(command);
        let deadline = Instant::now() + self.timeout;
        loop {
            match self.expect_message(deadline) {
                Ok(None) => {}
                Ok(Some(reply)) => return Ok(reply),
                Err(error) => return Err(self.failure.insert(error).clone()),
            }
        }
    }

    fn await_state(&mut self, is_reached: fn(&Self) -> bool) -> Result<(), TransportError> {
        let deadline = Instant::now() + self.timeout;
        while !is_reached(self) {
            self.expect_message(deadline)?;
        }
        Ok(())
    }

    /// Takes one message, and returns it if it is a reply.
    fn expect_message(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, TransportError> {
        let Some(message) = self.link.receive(deadline)? else {
            let waited = humantime::format_duration(self.timeout);
            self.timeout = self.timeout.min(PARTING_TIMEOUT);
            let did = format!("did not answer in {waited}; is another debugger attached?");
            return Err(self.link.failure(did));
        };
        self.take(message)
    }

    /// Acts on what a stub says unasked, and passes a reply on.
    fn take(&mut self, message: Message) -> Result<Option<Vec<u8>>, TransportError> {
        let Message::Packet(packet) = message else { return Ok(None) };
        match packet.as_slice() {
            [b'S' | b'T', code @ ..] if leading_byte(code).is_some() => self.state = State::Halted,
            [kind @ (b'W' | b'X'), code @ ..] if leading_byte(code).is_some() => {
                self.state = State::Gone;
                let code = leading_byte(code).unwrap_or_default();
                return Err(match kind {
                    b'W' => TransportError::Exited(code),
                    _ => self.link.failure(format_args!("says signal {code} ended the target")),
                });
            }
            // Text for a debugger's console, which OpenOCD also sends to keep the link alive.
            [b'O', text @ ..] if text != b"K" => self.print(text),
            [b'F', ..] if self.state != State::Halted => self.refuse_call(),
            _ => return Ok(Some(packet)),
        }
        Ok(None)
    }

    /// Fails a semihosting call, for which the target would otherwise wait for ever.
    fn refuse_call(&mut self) {
        if !std::mem::replace(&mut self.has_refused_calls, true) {
            terminal::note(
                "the stub forwards semihosting calls, and they fail here; \
                 give QEMU `-semihosting-config enable=on,target=native`",
            );
        }
        // The error is EUNKNOWN. The call has swallowed any interrupt, and `C` repeats it.
        self.link.send(if self.state == State::Halting { "F-1,270f,C" } else { "F-1,270f" });
    }

    fn detach(&mut self) -> Result<(), TransportError> {
        // Even if this fails, a stub that is only slow will come to the commands below.
        let _ = self.hold();
        if self.state == State::Gone {
            return Ok(());
        }
        // OpenOCD leaves a target halted on detaching. Other stubs refuse this command.
        let _ = self.monitor("resume");
        // A stub that an earlier debugger left in multiprocess mode wants a process number.
        if self.request("D")? != b"OK" && self.request("D;1")? != b"OK" {
            self.release()?;
        }
        Ok(())
    }
}

fn leading_byte(digits: &[u8]) -> Option<u8> {
    hex::decode(digits.get(..2)?).ok()?.first().copied()
}

fn refusal(address: u64, words: &[u32], reply: &[u8]) -> TransportError {
    let start = String::from_utf8_lossy(&reply[..reply.len().min(40)]);
    TransportError::unreachable(address, words, format_args!("the GDB stub answered `{start}`"))
}

impl TargetMemory for Gdb {
    type Error = TransportError;

    fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), TransportError> {
        self.hold()?;
        let mut bytes = Vec::with_capacity(size_of_val(words));
        while bytes.len() < size_of_val(words) {
            let wanted = (size_of_val(words) - bytes.len()).min(4 * self.words_per_packet);
            let next = address.wrapping_add(bytes.len() as u64);
            let reply = self.request(&format!("m{next:x},{wanted:x}"))?;
            // A stub may send less than it was asked for. An error has an odd number of digits.
            match hex::decode(&reply) {
                Ok(read) if (1..=wanted).contains(&read.len()) => {
                    bytes.extend(self.confirm_zeros(next, read)?);
                }
                _ => return Err(refusal(address, words, &reply)),
            }
        }
        fill_words(words, &bytes);
        Ok(())
    }
}

impl Transport for Gdb {
    fn halts_for_access(&self) -> bool {
        true
    }

    fn stops(&self) -> Stops {
        self.stops
    }

    fn hold(&mut self) -> Result<(), TransportError> {
        if self.state == State::Running {
            self.link.send_interrupt();
            self.state = State::Halting;
        }
        self.await_state(|gdb| gdb.state != State::Halting)?;
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn release(&mut self) -> Result<(), TransportError> {
        if self.state != State::Halted {
            return Ok(());
        }
        self.link.send("c");
        // A stop reply that comes before the acknowledgement is about an earlier stop.
        self.await_state(|gdb| gdb.link.is_acknowledged())?;
        self.state = State::Running;
        Ok(())
    }

    fn wait(&mut self, time: Duration) -> Result<(), TransportError> {
        let deadline = Instant::now() + time;
        let (was_running, mut stopped_at) = (self.state == State::Running, None);
        while let Some(message) = self.link.receive(deadline)? {
            self.take(message)?;
            if was_running && self.state == State::Halted {
                stopped_at.get_or_insert_with(Instant::now);
            }
        }
        // Not at once: a breakpoint that is hit again would make this a busy loop.
        if let Some(stopped_at) = stopped_at {
            self.stops.add(stopped_at.elapsed());
            self.release()?;
        }
        Ok(())
    }
}

impl WriteMemory for Gdb {
    fn read_register(&mut self, address: u64) -> Result<u32, TransportError> {
        self.hold()?;
        // A short reply is refused, as the rest would need a narrower access at another time.
        let reply = self.request(&format!("m{address:x},4"))?;
        let bytes = hex::decode(&reply).ok().filter(|bytes| bytes.len() == 4);
        let bytes = bytes.ok_or_else(|| refusal(address, &[0], &reply))?;
        let mut word = [0];
        fill_words(&mut word, &self.confirm_zeros(address, bytes)?);
        Ok(word[0])
    }

    fn write_words(&mut self, address: u64, words: &[u32]) -> Result<(), TransportError> {
        self.hold()?;
        let mut next = address;
        for chunk in words.chunks(self.words_per_packet) {
            let bytes: Vec<u8> = chunk.iter().flat_map(|word| word.to_le_bytes()).collect();
            let reply =
                self.request(&format!("M{next:x},{:x}:{}", bytes.len(), hex::encode(&bytes)))?;
            if reply != b"OK" {
                return Err(refusal(next, chunk, &reply));
            }
            next = next.wrapping_add(bytes.len() as u64);
        }
        Ok(())
    }
}

impl Drop for Gdb {
    fn drop(&mut self) {
        // It fails only if the stub is out of reach, and then nothing more can be done.
        let _ = self.detach();
    }
}
