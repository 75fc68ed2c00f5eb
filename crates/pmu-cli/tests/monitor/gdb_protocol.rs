//! Stubs that are quirky, faulty or dead.

use crate::support::board::{FLASH, INFO, elf, memory, recorded};
use crate::support::stub::{Stub, acknowledged, like_openocd, packet, plain_reply, scripted};
use crate::support::{Desk, Run, arm_json};

fn desk() -> Desk {
    Desk::new().with("fw.elf", elf(&[INFO]))
}

/// A stub that lets `quirk` change each plain reply.
fn quirky(
    mut quirk: impl FnMut(&str, Option<String>) -> String + Send + 'static,
) -> Stub<Vec<String>> {
    let memory = memory(&recorded(5));
    scripted(move |command| quirk(command, plain_reply(&memory, command)))
}

/// The download must be whole. Returns it, with what the stub heard.
fn download(stub: Stub<Vec<String>>) -> (Run, Vec<String>) {
    let run = desk().succeed(&format!("{} --duration 0s", stub.arguments()));
    assert_eq!(run.text(), arm_json(0..5));
    (run, stub.finish())
}

#[test]
fn the_core_runs_between_polls_and_is_never_written_to() {
    let (_, mut heard) = download(quirky(|_, reply| acknowledged(reply)));
    heard.iter_mut().for_each(|command| command.truncate(2 - usize::from(command != "^C")));
    heard.dedup();
    assert_eq!(heard, ["q", "?", "m", "c", "^C", "m", "c", "^C", "q", "D"]);
}

#[test]
fn garbled_packets_are_sent_again_both_ways() {
    let (mut turn, mut intact) = (0, String::new());
    let (_, heard) = download(quirky(move |command, reply| {
        turn += usize::from(command.starts_with('m'));
        match command {
            "-" => intact.clone(),
            _ if command.starts_with('m') && turn % 2 == 1 => "-".into(),
            _ if command.starts_with('m') => {
                intact = packet(&reply.unwrap());
                format!("+$ff{}", &intact[1..])
            }
            _ => acknowledged(reply),
        }
    }));
    assert!(heard.contains(&"-".into()));
}

#[test]
fn a_stub_that_can_do_without_acknowledgements_is_not_waited_for() {
    let stub = |garbles: bool| {
        quirky(move |command, reply| match command {
            _ if command.starts_with("qSupported") => acknowledged(Some("QStartNoAckMode+".into())),
            "QStartNoAckMode" => acknowledged(Some("OK".into())),
            _ if garbles && command.starts_with('m') => "$00#ff".into(),
            _ => reply.as_deref().map(packet).unwrap_or_default(),
        })
    };
    assert_eq!(download(stub(false)).1[1], "QStartNoAckMode");
    desk().refuse(&stub(true).arguments(), "sent a garbled packet");
}

#[test]
fn short_replies_console_text_and_stray_stop_replies_do_no_harm() {
    download(quirky(|command, reply| match reply {
        Some(data) if command.starts_with('m') => {
            let short = packet(&data[..data.len().min(22)]);
            format!("{}+{}{short}", packet("T05thread:01;"), packet("O6869"))
        }
        _ => acknowledged(reply),
    }));
}

#[test]
fn reads_fit_the_stated_packet_size() {
    let (_, heard) = download(quirky(|command, reply| match command {
        _ if command.starts_with("qSupported") => {
            acknowledged(Some("vContSupported+;PacketSize=64".into()))
        }
        _ => acknowledged(reply),
    }));
    let lengths = heard.iter().filter_map(|command| command.strip_prefix('m')?.split_once(','));
    let longest = lengths.map(|(_, bytes)| usize::from_str_radix(bytes, 16).unwrap()).max();
    assert!((16..=48).contains(&longest.unwrap()), "{longest:?}");
}

#[test]
fn a_semihosting_call_is_failed_and_does_not_swallow_the_interrupt() {
    let (run, _) = download(quirky(|command, reply| match command {
        "^C" => packet("Fwrite,2,20000000,4"),
        "F-1,270f,C" => acknowledged(Some("T02".into())),
        _ => acknowledged(reply),
    }));
    assert_eq!(run.stderr.matches("target=native").count(), 1);
}

#[test]
fn a_stub_that_refuses_to_detach_is_told_to_continue() {
    let (_, heard) = download(quirky(|command, reply| {
        acknowledged(if command.starts_with('D') { Some("E22".into()) } else { reply })
    }));
    assert_eq!(heard.last().unwrap(), "c");
}

#[test]
fn a_reply_that_is_not_the_memory_asked_for_is_refused() {
    for (reply, cause) in [
        ("00".repeat(5000), "answered `0000"),
        ("\x1b[2J".into(), r"answered `\u{1b}[2J`"),
        (String::new(), "answered ``"),
        ("0*~".repeat(5000), "oversized packet"),
    ] {
        let stub = quirky(move |command, plain| {
            acknowledged(if command.starts_with('m') { Some(reply.clone()) } else { plain })
        });
        desk().refuse(&stub.arguments(), cause);
    }
}

#[test]
fn a_dead_stub_is_an_error_and_is_still_told_to_detach() {
    let silent = scripted(|_| String::new());
    desk().refuse(&format!("{} --timeout 50ms", silent.arguments()), "did not answer in 50ms");
    assert_eq!(silent.finish().last().unwrap(), "D");

    desk().refuse(&Stub::serve(drop).arguments(), "the GDB stub at");
    desk().refuse(&scripted(|_| "$garbage#00".into()).arguments(), "keeps garbling");
    // Nothing can listen on port 0.
    desk().refuse("gdb 127.0.0.1:0 fw.elf", "cannot connect to a GDB stub at 127.0.0.1:0");
    desk().refuse("gdb 127.0.0.1 fw.elf", "cannot connect");
}

#[test]
fn a_stub_with_no_target_says_so() {
    let stub = quirky(|command, reply| {
        acknowledged(if command == "?" { Some("W00".into()) } else { reply })
    });
    desk().refuse(&stub.arguments(), "has no attached target");
}

#[test]
fn the_server_of_probe_rs_is_refused_and_its_target_left_running() {
    let stub = quirky(|command, reply| match command.split([':', ',']).next() {
        Some("qSupported") => acknowledged(Some("multiprocess+;qXfer:memory-map:read+".into())),
        Some("qRcmd") => {
            let text = ["Supported Commands:\n\n    info - print", " session information\n"];
            let [first, rest] = text.map(|part| packet(&format!("O{}", hex::encode(part))));
            format!("+{first}{rest}{}", packet("OK"))
        }
        _ => acknowledged(reply),
    });
    desk().refuse(&stub.arguments(), "use `daplink` in place of `gdb`");
    assert_eq!(stub.finish().last().unwrap(), "c");
}

#[test]
fn the_zeros_of_a_read_that_fails_in_openocd_are_never_data() {
    // Every `m` fails, and so does every read of the code, which must not count as a mismatch.
    let memory = memory(&recorded(5));
    let mut openocd = like_openocd(
        |_| true,
        move |command| match command.starts_with(&format!("m{FLASH:x},")) {
            true => Some("E01".into()),
            false => plain_reply(&memory, command),
        },
    );
    download(scripted(move |command| acknowledged(openocd(command))));
}
