//! Takes plotly.js out of the `plotly` crate, for the HTML report.
//!
//! The crate hands it out joined to MathJax, which would add 2 MB to every page and to `pmu`.

use std::path::Path;
use std::{env, fs};

fn main() {
    let scripts = plotly::Plot::offline_js_sources();
    let library = (scripts.split_inclusive("</script>"))
        .find(|script| script.contains("* plotly.js v"))
        .expect("the plotly crate embeds plotly.js in a script element");
    let folder = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("plotly.html"), library).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
