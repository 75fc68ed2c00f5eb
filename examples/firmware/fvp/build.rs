//! Gives each image its platform's memory map.

fn main() {
    let platforms = [
        ("corstone-300", "corstone-300"),
        ("corstone-320", "corstone-320"),
        ("base", "base"),
        ("on-models", "corstone-300"),
    ];
    for (image, platform) in platforms {
        let folder = env!("CARGO_MANIFEST_DIR");
        println!("cargo::rustc-link-arg-bin={image}=-L{folder}/link/{platform}");
    }
    println!("cargo::rerun-if-changed=link");
}
