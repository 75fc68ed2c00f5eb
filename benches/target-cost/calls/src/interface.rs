// What the rig and its images share. benches/c/calls.c has the same in C.

/// A Cortex-M55's private peripheral bus. Code reaches it as cheaply as the real one.
const CPU_BASE: usize = 0xF000_0000;
/// An Ethos-U55.
const NPU_BASE: usize = 0xF010_2000;

#[repr(C)]
struct Rig {
    /// The cycles that have passed on the devices.
    time: u64,
    trace: extern "C" fn(*const c_char, extern "C" fn(*mut c_void), *mut c_void),
    report: extern "C" fn(*const c_char, u32),
    work: extern "C" fn(),
    start_stream: extern "C" fn(),
}
