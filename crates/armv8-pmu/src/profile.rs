//! Part of the build script: which of the crate's 32-bit instructions a target has.

/// `cp15` for the A and R profiles, and `mainline` for a Cortex-M with all of Thumb-2.
pub fn cfg_for(target: &str) -> Option<&'static str> {
    let architecture = target.split('-').next()?;
    match ["armeb", "arm", "thumb"].iter().find_map(|set| architecture.strip_prefix(set))? {
        "v7a" | "v7r" | "v8r" => Some("cp15"),
        "v7m" | "v7em" | "v8m.main" | "v8.1m.main" => Some("mainline"),
        _ => None,
    }
}

#[test]
fn a_target_gets_only_instructions_that_it_has() {
    for (target, expected) in [
        ("armv7a-none-eabi", Some("cp15")),
        ("armebv7r-none-eabihf", Some("cp15")),
        ("thumbv8r-none-eabihf", Some("cp15")),
        ("thumbv8m.main-none-eabihf", Some("mainline")),
        ("thumbv8m.base-none-eabi", None),
        ("aarch64v8r-unknown-none", None),
        ("armv7-unknown-linux-gnueabihf", None),
    ] {
        assert_eq!(cfg_for(target), expected, "{target}");
    }
}
