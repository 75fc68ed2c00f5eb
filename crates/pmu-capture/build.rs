//! Tells Cortex-M from the other 32-bit Arm profiles, which stable `cfg` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cortex_m, cortex_m_mainline, loom)");
    let target = std::env::var("TARGET").unwrap_or_default();
    let is_any = |names: &[&str]| names.iter().any(|name| target.starts_with(name));
    if is_any(&["thumbv6m", "thumbv7m", "thumbv7em", "thumbv8m"]) {
        println!("cargo::rustc-cfg=cortex_m");
    }
    if is_any(&["thumbv7m", "thumbv7em", "thumbv8m.main"]) {
        println!("cargo::rustc-cfg=cortex_m_mainline");
    }
}
