//! Recognises calls, jumps and returns, from the encodings in the Arm architecture manuals.

use addr2line::gimli::{AArch64, Arm, Register};

/// An architecture, as far as its branches are known here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isa {
    /// Only Thumb instructions are decoded.
    AArch32,
    AArch64,
    #[default]
    Other,
}

/// An instruction that leaves its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Call(u64),
    IndirectCall,
    Jump(u64),
    /// To the link register.
    Return,
}

impl Isa {
    pub fn code_address(self, address: u64) -> u64 {
        if self == Self::AArch32 { address & !1 } else { address }
    }

    /// The frame pointer and the link register.
    pub fn frame_registers(self) -> Option<[Register; 2]> {
        match self {
            Self::AArch32 => Some([Arm::R7, Arm::LR]),
            Self::AArch64 => Some([AArch64::X29, AArch64::X30]),
            Self::Other => None,
        }
    }

    /// Whether the code that `return_address` points into can be decoded.
    pub fn decodes(self, return_address: u64) -> bool {
        self == Self::AArch64 || self == Self::AArch32 && return_address & 1 != 0
    }

    /// The branch at `address`, whose four bytes are `word`, if it is one.
    pub fn branch(self, address: u64, word: u32) -> Option<Branch> {
        match self {
            Self::AArch32 => thumb(address, word),
            Self::AArch64 => a64(address, word),
            Self::Other => None,
        }
    }

    /// The call that ends at `end`, if the four bytes before that, `word`, end in one.
    pub fn call_before(self, end: u64, word: u32) -> Option<Branch> {
        let whole = self.branch(end.wrapping_sub(4), word);
        let (direct, indirect) = match self {
            Self::AArch32 => (whole, thumb(end.wrapping_sub(2), word >> 16)),
            _ => (whole, whole),
        };
        let direct = direct.filter(|branch| matches!(branch, Branch::Call(_)));
        direct.or(indirect.filter(|branch| *branch == Branch::IndirectCall))
    }
}

fn a64(address: u64, word: u32) -> Option<Branch> {
    let target = address.wrapping_add_signed(((word << 6) as i32 >> 4).into());
    match word >> 26 {
        0b10_0101 => Some(Branch::Call(target)),
        0b00_0101 => Some(Branch::Jump(target)),
        // BLR, with or without pointer authentication.
        _ if word & 0xFEFF_F000 == 0xD63F_0000 => Some(Branch::IndirectCall),
        _ => (word == 0xD65F_03C0).then_some(Branch::Return),
    }
}

fn thumb(address: u64, word: u32) -> Option<Branch> {
    let (first, second) = (word & 0xFFFF, word >> 16);
    let sign = first >> 10 & 1;
    let high = |bit: u32| !(second >> bit ^ sign) & 1;
    let offset =
        sign << 23 | high(13) << 22 | high(11) << 21 | (first & 0x3FF) << 11 | second & 0x7FF;
    let target = address.wrapping_add(4).wrapping_add_signed(((offset << 8) as i32 >> 7).into());
    match (first & 0xF800, second & 0xD000) {
        (0xF000, 0xD000) => Some(Branch::Call(target)),
        // BLX, to A32 code.
        (0xF000, 0xC000) => Some(Branch::Call(target & !3)),
        (0xF000, 0x9000) => Some(Branch::Jump(target)),
        // BLX and BLXNS.
        _ if first & 0xFF83 == 0x4780 => Some(Branch::IndirectCall),
        _ => (first == 0x4770).then_some(Branch::Return),
    }
}

#[cfg(test)]
mod tests {
    use super::Branch::*;
    use super::Isa::*;

    #[test]
    fn branches_decode_as_an_assembler_wrote_them() {
        assert_eq!(AArch64.branch(0x1000, 0x9400_0010), Some(Call(0x1040)));
        assert_eq!(AArch64.branch(0x1000, 0x17FF_FFFC), Some(Jump(0xFF0)));
        assert_eq!(AArch64.call_before(0x1004, 0xD63F_0100), Some(IndirectCall));
        assert_eq!(AArch64.call_before(0x1004, 0xD65F_03C0), None);
        // The halves of `bl .` are F7FF and FFFE.
        assert_eq!(AArch32.call_before(0x1004, 0xFFFE_F7FF), Some(Call(0x1000)));
        assert_eq!(AArch32.branch(0x1000, 0xB800_F001), Some(Jump(0x2004)));
        assert_eq!(AArch32.call_before(0x1004, 0x4798_BF00), Some(IndirectCall));
        assert_eq!(AArch32.call_before(0x1004, 0xBF00_4798), None);
        assert_eq!(AArch32.branch(0x1000, 0x4770), Some(Return));
    }
}
