//! The events that counters selected before a measurement, which are put back after it.
//!
//! Firmware may choose its events once and enable the counters later. It must not then count ours.

use pmu_traits::access::SystemRegister::{Count, Type};
use pmu_traits::{Counter, RegisterAccess};

use super::BusResult;
use super::block::{Block, out_of_line};
use crate::bank::Bank;
use crate::layout::for_each_event_counter;

#[derive(Clone, Copy, Debug, Default)]
struct Selection {
    found: u16,
    ours: u16,
}

#[derive(Debug, Default)]
pub(super) struct Selections {
    /// How many counters, from 0 upwards, have been overwritten.
    borrowed: usize,
    of: [Selection; super::counting::USUAL_COUNTERS],
}

impl Selections {
    /// Gives the counters from 0 upwards the events `codes`, and the value `start`.
    #[inline(always)]
    pub fn replace<B: RegisterAccess>(
        &mut self,
        block: &mut Block<B>,
        codes: &[u16],
        start: u32,
    ) -> BusResult<(), B> {
        out_of_line(block, move |block| {
            for ((counter, selection), &code) in Counter::events().zip(&mut self.of).zip(codes) {
                if counter.index() >= self.borrowed {
                    selection.found = block.load(Type(counter))? as u16;
                    self.borrowed = counter.index() + 1;
                }
                selection.ours = code;
                block.store(Type(counter), code.into())?;
                block.store(Count(counter), start.into())?;
            }
            Ok(())
        })
    }

    /// Puts back each selection, unless other software has since made its own.
    pub fn restore<B: RegisterAccess>(&mut self, block: &mut Block<B>) -> BusResult<(), B> {
        for_each_event_counter(self.borrowed, |counter| match self.of.get(counter.index()) {
            Some(selection) if block.load(Type(counter))? as u16 == selection.ours => {
                block.store(Type(counter), selection.found.into())
            }
            _ => Ok(()),
        })?;
        self.borrowed = 0;
        Ok(())
    }
}
