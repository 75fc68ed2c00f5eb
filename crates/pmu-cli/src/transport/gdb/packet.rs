//! The packets of GDB's remote protocol: framing, checksums, escapes and runs.

/// The longest reply that is taken, before and after its runs are expanded.
pub const MAX_BYTES: usize = 128 * 1024;

/// What a stub sends.
#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    /// It received the last packet.
    Ack,
    /// It wants the last packet again.
    Nak,
    Packet(Vec<u8>),
    /// A packet that fails its checksum, or cannot be expanded.
    Garbled,
    TooLong,
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:02x}", bytes.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte)))
}

/// A command in its frame. Commands are words and hexadecimal digits, which need no escapes.
pub fn frame(command: &str) -> Vec<u8> {
    format!("${command}#{}", checksum(command.as_bytes())).into_bytes()
}

/// Finds the messages in a stub's bytes.
#[derive(Debug, Default)]
pub struct Parser {
    /// What has followed a `$`, if a packet is open.
    body: Option<Vec<u8>>,
}

impl Parser {
    pub fn push(&mut self, byte: u8) -> Option<Message> {
        match (&mut self.body, byte) {
            (body, b'$') => *body = Some(Vec::new()),
            (None, b'+') => return Some(Message::Ack),
            (None, b'-') => return Some(Message::Nak),
            (None, _) => {}
            (Some(body), _) => {
                body.push(byte);
                let message = match body.as_slice() {
                    [data @ .., b'#', high, low] => check(data, [*high, *low]),
                    _ if body.len() > MAX_BYTES => Message::TooLong,
                    _ => return None,
                };
                self.body = None;
                return Some(message);
            }
        }
        None
    }
}

fn check(data: &[u8], digits: [u8; 2]) -> Message {
    let is_intact = digits.eq_ignore_ascii_case(checksum(data).as_bytes());
    match is_intact.then(|| expand(data)).flatten() {
        Some(packet) if packet.len() > MAX_BYTES => Message::TooLong,
        Some(packet) => Message::Packet(packet),
        None => Message::Garbled,
    }
}

fn expand(data: &[u8]) -> Option<Vec<u8>> {
    let mut packet = Vec::with_capacity(data.len());
    let mut bytes = data.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'}' => packet.push(bytes.next()? ^ 0x20),
            b'*' => {
                let repeats = usize::from(bytes.next()?.checked_sub(29)?);
                packet.resize(packet.len() + repeats, *packet.last()?);
            }
            _ => packet.push(byte),
        }
    }
    Some(packet)
}

#[cfg(test)]
mod tests {
    use super::Message::*;
    use super::*;

    fn parse(bytes: &[u8]) -> Vec<Message> {
        let mut parser = Parser::default();
        bytes.iter().filter_map(|&byte| parser.push(byte)).collect()
    }

    #[test]
    fn frames_carry_the_sum_of_their_bytes() {
        assert_eq!(frame("qSupported"), b"$qSupported#37");
        assert_eq!(parse(b"+noise$OK#9A-$OK#9b"), [Ack, Packet(b"OK".into()), Nak, Garbled]);
    }

    #[test]
    fn runs_and_escapes_are_expanded() {
        assert_eq!(parse(&frame("0* 1}]")), [Packet(b"00001}".into())]);
        for malformed in ["* ", "0*", "0*\x01", "0}"] {
            assert_eq!(parse(&frame(malformed)), [Garbled], "{malformed:?}");
        }
    }

    #[test]
    fn a_packet_that_is_cut_off_does_not_spoil_the_next() {
        assert_eq!(parse(b"$12$OK#9a"), [Packet(b"OK".into())]);
    }

    #[test]
    fn a_reply_cannot_grow_without_bound() {
        assert_eq!(parse(&frame(&"0".repeat(2 * MAX_BYTES))), [TooLong]);
        assert_eq!(parse(&frame(&"0*~".repeat(2000))), [TooLong]);
    }
}
