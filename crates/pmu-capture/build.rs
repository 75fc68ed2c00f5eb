//! Tells Cortex-M from the other 32-bit Arm profiles, which stable `cfg` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cortex_m)");
    let target = std::env::var("TARGET").unwrap_or_default();
    if ["thumbv6m", "thumbv7m", "thumbv7em", "thumbv8m"].iter().any(|m| target.starts_with(m)) {
        println!("cargo::rustc-cfg=cortex_m");
    }
}
