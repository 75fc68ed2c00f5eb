//! Appends JSON to a buffer. It is several times faster than a serialiser or `write!`.

use crate::export::is_control;

/// Each method appends `prefix`, which is JSON already, and then a value.
pub trait JsonText {
    fn raw(&mut self, prefix: impl AsRef<[u8]>) -> &mut Self;

    fn number(&mut self, prefix: impl AsRef<[u8]>, value: impl itoa::Integer) -> &mut Self {
        self.raw(prefix).raw(itoa::Buffer::new().format(value))
    }

    fn flag(&mut self, prefix: &str, value: bool) -> &mut Self {
        if value { self.raw(prefix).raw("true") } else { self.raw(prefix).raw("false") }
    }

    /// A string in hexadecimal, as many readers of JSON round a number past 53 bits.
    fn address(&mut self, prefix: &str, value: u64) -> &mut Self {
        let mut digits = [0; 16];
        hex::encode_to_slice(value.to_be_bytes(), &mut digits).expect("a byte has two digits");
        let zeros = (value | 1).leading_zeros() as usize / 4;
        self.raw(prefix).raw("\"0x").raw(&digits[zeros..]).raw("\"")
    }

    /// It escapes more than JSON requires, because the line may be shown on a terminal.
    fn string(&mut self, prefix: &str, value: &str) -> &mut Self {
        self.raw(prefix).raw("\"");
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        if value.bytes().all(is_plain) {
            return self.raw(value).raw("\"");
        }
        for character in value.chars() {
            match character {
                '"' | '\\' => self.raw([b'\\', character as u8]),
                _ if is_control(character) => self.raw(format!("\\u{:04x}", character as u32)),
                _ => self.raw(character.encode_utf8(&mut [0; 4])),
            };
        }
        self.raw("\"")
    }
}

impl JsonText for Vec<u8> {
    fn raw(&mut self, prefix: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(prefix.as_ref());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_no_leading_zero() {
        for value in [0, 1, 0xF, 0x10, 0x2000_0ABC, u64::MAX] {
            assert_eq!(Vec::new().address("", value), format!("\"{value:#x}\"").as_bytes());
        }
    }

    #[test]
    fn any_string_reads_back_and_shows_no_control_character() {
        let text: String = ('\0'..'\u{2100}').chain(['\u{1F980}']).collect();
        let mut json = Vec::new();
        json.string("", &text);
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
        assert!(!String::from_utf8(json).unwrap().contains(is_control));
    }
}
