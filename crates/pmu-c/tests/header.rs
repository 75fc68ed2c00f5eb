//! The header in the repository is the one that the source gives.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = root.join("include/pmu.h");
    if std::env::var_os("PMU_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(
        stored.lines().eq(str::from_utf8(&generated).unwrap().lines()),
        "include/pmu.h is out of date; run this test with PMU_WRITE_HEADER=1"
    );
}
