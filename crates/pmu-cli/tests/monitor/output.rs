use std::fs::{File, OpenOptions};

use crate::support::{Desk, Run, arm_json, recorder};

fn desk() -> Desk {
    Desk::new().with("in", recorder::stream(3))
}

#[test]
fn an_existing_file_is_replaced_whole() {
    let desk = desk().with("out", [b'x'; 10_000]);
    assert_eq!(desk.succeed("file in -o out").stdout, b"");
    assert_eq!(desk.read("out"), arm_json(0..3).as_bytes());
}

#[test]
fn the_input_is_refused_as_output_under_any_name() {
    let desk = desk();
    std::fs::hard_link(desk.path("in"), desk.path("link")).unwrap();
    let appending = OpenOptions::new().append(true).open(desk.path("in")).unwrap();
    for output in [
        desk.command("file in -o ./in").output(),
        desk.command("file in -o link").output(),
        desk.command("file - -o in").stdin(File::open(desk.path("in")).unwrap()).output(),
        desk.command("file in").stdout(appending).output(),
        desk.command("dump ram --base 0 in -o in").output(),
    ] {
        Run::from(output.unwrap()).failed_with("is also an input");
    }
    assert_eq!(desk.read("in"), recorder::stream(3));
}

#[test]
fn an_output_that_cannot_be_written_is_an_error() {
    desk().run("file in -o nowhere/out").failed_with("its directory does not exist");
    desk().run("file in -o .").failed_with("it is a directory");
    #[cfg(target_os = "linux")]
    desk().run("file in -o /dev/full").failed_with("cannot write /dev/full");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let desk = Desk::new().with("in", recorder::stream(5000));
    let mut child = desk.command("file in").spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(Run::from(child.wait_with_output().unwrap()).succeeded().stderr, "");
}
