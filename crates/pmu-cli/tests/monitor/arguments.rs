use crate::support::Desk;

#[test]
fn no_subcommand_prints_help_and_exits_with_2() {
    let run = Desk::new().run("");
    assert_eq!(run.code, Some(2));
    assert!(run.stderr.contains("Examples:"), "{}", run.stderr);
}

#[test]
fn the_command_lines_of_arms_script_get_as_far_as_their_files() {
    for arguments in [
        "daplink missing",
        "daplink --target mps3_an540 --output-format binary missing",
        "file --output-format json missing",
        "file --output-f binary missing",
    ] {
        Desk::new().refuse(arguments, "cannot open missing");
    }
    Desk::new().run("file --output /dev/stdout missing").failed_with("cannot open missing");
}

#[test]
fn bad_values_are_explained() {
    for (arguments, hint) in [
        ("dump ram --base 2100h", "0x21000000"),
        ("gdb 127.0.0.1:0 fw.elf --duration 5", "20ms"),
        ("gdb 127.0.0.1:0 --scan 0x100", "ADDR:LEN"),
        ("gdb 127.0.0.1:0 --scan 0xffffffffffffffff:2", "past the end"),
        ("gdb 127.0.0.1:0", "<ELF>"),
    ] {
        let run = Desk::new().run(arguments);
        assert!(run.code == Some(2) && run.stderr.contains(hint), "{}", run.stderr);
    }
}

/// Each of these fails before any probe is looked for.
#[test]
fn daplink_checks_its_chip_first() {
    use crate::support::board::{RING, elf};
    let desk = Desk::new().with("fw.elf", elf(&[RING])).with("chip.yaml", "name: [\n");
    let causes = match cfg!(feature = "probe-rs") {
        true => ["cannot use --target no-such-chip", "not a probe-rs target description"],
        false => ["built without its `probe-rs` feature"; 2],
    };
    desk.refuse("daplink --target no-such-chip fw.elf", causes[0]);
    desk.refuse("daplink --chip-description chip.yaml fw.elf", causes[1]);
}
