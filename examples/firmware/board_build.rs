//! Lets the linker find a board's memory map, for its examples and for packages that use it.

fn main() {
    println!("cargo::rustc-link-search={}/link", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=link");
}
