//! Tells the profiles of 32-bit Arm apart, which no stable `cfg` does.

#[path = "src/profile.rs"]
mod profile;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cp15, mainline, pmu_bench_rig)");
    println!("cargo::rerun-if-changed=src/profile.rs");
    if let Some(profile) = profile::cfg_for(&std::env::var("TARGET").unwrap_or_default()) {
        println!("cargo::rustc-cfg={profile}");
    }
}
