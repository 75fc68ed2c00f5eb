pub(crate) fn note_store(_: &core::sync::atomic::AtomicU32, _: u32) {}
