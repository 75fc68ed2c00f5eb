//! Decides whether the caller of an interrupted function is in the link register or in the chain of
//! frame records. A function that has no record just then is missing from the chain; in one that
//! has, the link register is stale or holds data.

use std::cell::OnceCell;

use super::branch::Branch;
use super::unwind::{Kept, Unwind};
use super::{Isa, Symbols};

/// Where the caller of an interrupted function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// In the link register, and the chain goes on from its caller.
    Link,
    /// First in the chain.
    Chain,
    /// It may be in neither.
    Unknown,
}

/// Judges return addresses by call frame information, and by the code where that leaves a doubt.
pub struct Callers<'a> {
    symbols: &'a Symbols,
    unwind: OnceCell<Unwind>,
}

impl<'a> Callers<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        Self { symbols, unwind: OnceCell::new() }
    }

    /// The caller of the code at `pc`, when `chain` is the first return address in the chain.
    pub fn of(&self, pc: u64, link: u64, chain: Option<u64>) -> Caller {
        let Self { symbols, unwind } = self;
        // Other architectures have no link register, and without symbols nothing can be judged.
        if symbols.isa == Isa::Other || symbols.functions.is_empty() || chain == Some(link) {
            return Caller::Chain;
        }
        let Some(function) = symbols.function(pc).map(|own| &own.addresses) else {
            return Caller::Unknown;
        };
        // Compilers often leave an epilogue out of the call frame information.
        let is_leaving = match symbols.word(pc).and_then(|word| symbols.isa.branch(pc, word)) {
            Some(Branch::Jump(target)) => !function.contains(&target),
            other => other == Some(Branch::Return),
        };
        let kept = unwind.get_or_init(|| Unwind::new(symbols)).at(pc);
        let kept = if is_leaving { Some(Kept::InLink) } else { kept };

        let call = self.call_before(link);
        let is_own_call = function.contains(&symbols.code_address(link).wrapping_sub(1));
        // An AArch64 callee returns through the link register, so a stale one is the function's own.
        let is_fresh = !is_own_call
            && (call == Some(Branch::Call(function.start))
                || call.is_some() && symbols.isa == Isa::AArch64);
        // A file of debug information alone has no code to look at.
        let may_return = (self.is_return_address(link))
            .unwrap_or_else(|| symbols.isa.decodes(link) && symbols.is_code(link));
        match kept {
            Some(Kept::InChain) => Caller::Chain,
            Some(Kept::InLink) if may_return => Caller::Link,
            _ if is_fresh => Caller::Link,
            Some(Kept::InRecord) => Caller::Chain,
            // To make a call, or to use the link register for data, it has saved it.
            None if is_own_call || !may_return => Caller::Chain,
            _ => Caller::Unknown,
        }
    }

    /// Whether a call returns to `address`, if the file has the code there.
    pub fn is_return_address(&self, address: u64) -> Option<bool> {
        let can_tell = self.symbols.isa.decodes(address) && self.word_before(address).is_some();
        can_tell.then(|| self.call_before(address).is_some())
    }

    fn call_before(&self, address: u64) -> Option<Branch> {
        let isa = Some(self.symbols.isa).filter(|isa| isa.decodes(address))?;
        isa.call_before(isa.code_address(address), self.word_before(address)?)
    }

    fn word_before(&self, address: u64) -> Option<u32> {
        self.symbols.word(self.symbols.code_address(address).checked_sub(4)?)
    }
}
