//! A connection to a GDB stub: acknowledgements, retries and time limits.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::packet::{self, Message, Parser};
use crate::transport::TransportError;

/// Garbled packets in a row, either way, after which the link is given up.
const MAX_RETRIES: u32 = 5;

pub struct Link {
    address: String,
    stream: BufReader<TcpStream>,
    parser: Parser,
    /// The last packet sent, until the stub acknowledges it.
    unacknowledged: Option<Vec<u8>>,
    acknowledges: bool,
    retries: u32,
}

impl Link {
    pub fn connect(address: &str, timeout: Duration) -> Result<Self, TransportError> {
        let stream = open(address, timeout).map_err(|error| {
            TransportError::Lost(format!("cannot connect to a GDB stub at {address}: {error}"))
        })?;
        Ok(Self {
            address: address.to_owned(),
            stream: BufReader::new(stream),
            parser: Parser::default(),
            unacknowledged: None,
            acknowledges: true,
            retries: 0,
        })
    }

    /// The error for a stub that `did` something after which the link is of no use.
    pub fn failure(&self, did: impl std::fmt::Display) -> TransportError {
        TransportError::Lost(format!("the GDB stub at {} {did}", self.address))
    }

    pub fn send(&mut self, command: &str) {
        let frame = packet::frame(command);
        self.write(&frame);
        self.unacknowledged = self.acknowledges.then_some(frame);
    }

    /// Call it once the stub has agreed. A stub that leaves Nagle's algorithm on holds each reply
    /// back behind its `+` until TCP has acknowledged that, which takes 40 ms or more.
    pub fn end_acknowledgements(&mut self) {
        (self.acknowledges, self.unacknowledged) = (false, None);
    }

    pub fn send_interrupt(&mut self) {
        self.write(b"\x03");
    }

    /// A failure shows in the next read, after whatever the stub said before it hung up.
    fn write(&mut self, bytes: &[u8]) {
        let _ = self.stream.get_mut().write_all(bytes);
    }

    pub fn is_acknowledged(&self) -> bool {
        self.unacknowledged.is_none()
    }

    /// The next acknowledgement or intact packet, or `None` at `deadline`.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Message>, TransportError> {
        while let Some(message) = self.next_message(deadline)? {
            match &message {
                Message::Ack => {
                    self.unacknowledged = None;
                    return Ok(Some(message));
                }
                Message::Packet(_) => {
                    if self.acknowledges {
                        self.write(b"+");
                    }
                    self.retries = 0;
                    return Ok(Some(message));
                }
                Message::TooLong => return Err(self.failure("sent an oversized packet")),
                Message::Garbled if !self.acknowledges => {
                    return Err(self.failure("sent a garbled packet"));
                }
                _ if self.retries >= MAX_RETRIES => {
                    return Err(self.failure("keeps garbling packets; is it a GDB stub?"));
                }
                Message::Garbled => self.write(b"-"),
                Message::Nak => self.write(&self.unacknowledged.clone().unwrap_or_default()),
            }
            self.retries += 1;
        }
        Ok(None)
    }

    fn next_message(&mut self, deadline: Instant) -> Result<Option<Message>, TransportError> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(None);
            }
            // For a stub that must acknowledge: see `end_acknowledgements`. The setting wears off.
            #[cfg(target_os = "linux")]
            let _ = std::os::linux::net::TcpStreamExt::set_quickack(self.stream.get_ref(), true);
            let limited = self.stream.get_ref().set_read_timeout(Some(left));
            // macOS refuses a time limit on a closed socket, whose last bytes can still be read.
            let bytes = match self.stream.fill_buf() {
                Ok([]) => return Err(self.failure("closed the connection")),
                Ok(bytes) => bytes,
                Err(error) if is_wait(&error) && limited.is_ok() => continue,
                Err(error) => return Err(self.failure(format_args!("was lost: {error}"))),
            };
            let mut rest = bytes.iter();
            let message = rest.find_map(|&byte| self.parser.push(byte));
            let used = bytes.len() - rest.len();
            self.stream.consume(used);
            if message.is_some() {
                return Ok(message);
            }
        }
    }
}

fn is_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn open(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    // GDB takes `:1234` for this machine.
    let host = if address.starts_with(':') { "localhost" } else { "" };
    let mut opened = Err(io::Error::other("the name has no address"));
    for candidate in format!("{host}{address}").to_socket_addrs()? {
        opened = opened.or_else(|_| TcpStream::connect_timeout(&candidate, timeout));
    }
    let stream = opened?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(timeout))?;
    Ok(stream)
}
