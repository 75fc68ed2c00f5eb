//! Tells bare-metal A- and R-profile AArch32 from Cortex-M, which no stable `cfg` does.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cp15)");
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap_or_default();
    let architecture = target.split('-').next().unwrap_or_default();
    if ["v7a", "v7r", "v8r"].iter().any(|profile| architecture.ends_with(profile)) {
        println!("cargo::rustc-cfg=cp15");
    }
}
