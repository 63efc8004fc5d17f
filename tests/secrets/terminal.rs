//! A masked command on a terminal, where it must behave as it does with no guard. Each test waits for what is shown.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::{BINARY, PASSWORD, World};

/// A client starts its command as the leader of a session that the terminal controls.
const PLAIN: &[&str] = &["--ctty"];
/// Its sandbox does that with a process of its own, and starts the command in another session.
const SANDBOX: &[&str] =
    &["--ctty", "sh", "-c", "trap 'exit 70' INT; exec 3<&0; setsid \"$@\" <&3 3<&- & wait $!", "sh"];
/// A program that leads the session starts the command, and shares the terminal with it.
const SHARED: &[&str] = &["--ctty", "sh", "-c", "trap : INT; \"$@\"; exit $?", "sh"];
const SAY: &str = "sed -n 's/DB_PASSWORD=//p' .env";

struct Screen {
    end: File,
    child: Child,
    shown: String,
    /// How much of that has been waited for.
    seen: usize,
}

impl Screen {
    fn start(world: &World, client: &[&str], script: &str, typed_ahead: &str) -> Screen {
        let mut end = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        grantpt(&end).and_then(|()| unlockpt(&end)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(ptsname(&end, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        resize(&end, 24);
        end.write_all(typed_ahead.as_bytes()).unwrap();
        let stream = || terminal.try_clone().unwrap();
        let mut command = world.command("setsid");
        command.args(client).args([BINARY, "--masked", "bash", "-c"]).env("DRYSTONE_SCRIPT", script);
        command.env("DRYSTONE_OWNER", shell_words::join([world.path("").to_str().unwrap(), "codex", "day"]));
        let child = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Screen { end, child, shown: String::new(), seen: 0 }
    }

    /// Returns whether more may come.
    #[track_caller]
    fn read(&mut self) -> bool {
        let ready = poll(&mut [PollFd::new(&self.end, PollFlags::IN)], Some(&Timespec { tv_sec: 60, tv_nsec: 0 }));
        assert_eq!(ready, Ok(1), "it hangs after {:?}", self.shown);
        let mut piece = [0; 4096];
        let length = self.end.read(&mut piece).unwrap_or(0);
        self.shown += &String::from_utf8_lossy(&piece[..length]);
        length > 0
    }

    #[track_caller]
    fn after(&mut self, text: &str) -> &mut Screen {
        while !self.shown[self.seen..].contains(text) {
            assert!(self.read(), "no {text:?} in {:?}", self.shown);
        }
        self.seen += self.shown[self.seen..].find(text).unwrap() + text.len();
        self
    }

    fn press(&mut self, keys: &str) -> &mut Screen {
        self.end.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn finish(&mut self) -> (String, ExitStatus) {
        while self.read() {}
        (self.shown.clone(), self.child.wait().unwrap())
    }
}

fn resize(end: &File, rows: u16) {
    tcsetwinsize(end, Winsize { ws_row: rows, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

#[test]
fn what_is_written_to_the_controlling_terminal_is_masked_and_in_order() {
    let world = World::with_secrets();
    let script = format!("echo a; {SAY} | tee /dev/tty | wc -l; cat restricted/solver.c >/dev/tty; exit 3");
    for client in [PLAIN, SHARED] {
        let (shown, status) = Screen::start(&world, client, &script, "").finish();
        assert!(shown.starts_with("a\r\n[hidden:DB_PASSWORD]\r\n1\r\n"), "{shown:?}");
        assert!(!shown.contains(PASSWORD) && !shown.contains("guarded_formula"), "{shown:?}");
        assert_eq!(status.code(), Some(3));
    }
}

#[test]
fn a_pager_reads_its_keys_from_the_terminal_that_it_writes_to() {
    let world = World::with_secrets();
    for client in [PLAIN, SANDBOX, SHARED] {
        let script = "stty -icanon -echo opost onlcr <&2; echo page; head -c 1 <&2 | tr q Q";
        let (shown, status) = Screen::start(&world, client, script, "").after("page").press("q").finish();
        assert_eq!((shown.as_str(), status.code()), ("page\r\nQ", Some(0)));
    }
}

#[test]
fn input_is_echoed_once_and_ends_with_ctrl_d_whenever_it_is_typed() {
    let world = World::with_secrets();
    for client in [PLAIN, SANDBOX, SHARED] {
        let mut screen = Screen::start(&world, client, "wc -c; wc -c", "one\ntwo\x04\x04th");
        let (shown, _) = screen.after("7\r\n").press("ree").after("ree").press("\n\x04").finish();
        assert_eq!(shown, "one\r\ntwoth7\r\nree\r\n6\r\n");
    }
}

#[test]
fn an_interactive_shell_has_job_control() {
    let world = World::with_secrets();
    let mut screen = Screen::start(&world, PLAIN, "PS1='ready> ' bash --norc", "");
    screen.after("ready> ").press("sh -c 'echo $((6 * 7)); exec sleep 100'\n").after("42").press("\x1a");
    let (shown, status) = screen.after("Stopped").after("ready> ").press("kill -9 %1; wait; exit 5\nexit 5\n").finish();
    assert!(status.code() == Some(5) && !shown.contains("job control"), "{shown:?}");
}

#[test]
fn ctrl_c_reaches_whom_it_would_with_no_guard() {
    let world = World::with_secrets();
    let script = "echo up; exec head -n 1";
    let (shown, status) = Screen::start(&world, PLAIN, script, "").after("up\r\n").press("\x03").finish();
    assert_eq!((shown.as_str(), status.signal()), ("up\r\n^C", Some(2)));

    let mut screen = Screen::start(&world, SANDBOX, script, "");
    assert_eq!(screen.after("up\r\n").press("\x03").child.wait().unwrap().code(), Some(70));

    let mut screen = Screen::start(&world, SANDBOX, "stty raw -echo; echo up; head -c 1 | od -An -tx1", "");
    screen.after("up");
    while tcgetattr(&screen.end).unwrap().local_modes.contains(LocalModes::ISIG) {
        std::thread::yield_now();
    }
    assert_eq!(screen.press("\x03").finish().0, "up\n 03\n");
}

#[test]
fn a_change_of_size_is_passed_on_and_the_modes_are_given_back() {
    let world = World::with_secrets();
    let script = "trap 'stty size; exit' WINCH; stty size; for _ in {1..900}; do sleep 0.1; done";
    let mut screen = Screen::start(&world, PLAIN, script, "");
    resize(&screen.after("24 80").end, 50);
    assert_eq!(screen.finish().0, "24 80\r\n50 80\r\n");
    assert!(tcgetattr(&screen.end).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
}

#[test]
fn the_command_ends_when_the_client_kills_its_group_or_hangs_up() {
    let world = World::with_secrets();
    let script = "trap '' HUP; echo up; sleep 100";
    let mut screen = Screen::start(&world, PLAIN, script, "");
    kill_process_group(Pid::from_child(&screen.after("up").child), Signal::KILL).unwrap();
    assert_eq!(screen.finish().1.signal(), Some(9));

    let mut screen = Screen::start(&world, PLAIN, "echo up; exec sleep 100", "");
    screen.after("up");
    drop(screen.end);
    assert_eq!(screen.child.wait().unwrap().signal(), Some(1));
}

#[test]
fn a_background_job_is_still_masked_after_the_command_has_ended() {
    let world = World::with_secrets();
    let script = format!("trap '' HUP; (while kill -0 $PPID 2>/dev/null; do sleep 0.1; done; {SAY}) & echo last");
    let mut screen = Screen::start(&world, PLAIN, &script, "");
    screen.child.wait().unwrap();
    assert_eq!(screen.finish().0, "last\r\n[hidden:DB_PASSWORD]\r\n");
}

#[test]
fn signals_for_the_group_reach_a_command_on_a_shared_terminal() {
    let world = World::with_secrets();
    let mut screen = Screen::start(&world, SHARED, "echo up; exec head -n 1", "");
    assert_eq!(screen.after("up\r\n").press("\x03").finish().1.code(), Some(130));

    let mut screen = Screen::start(&world, SHARED, "trap '' HUP; echo up; sleep 100", "");
    kill_process_group(Pid::from_child(&screen.after("up").child), Signal::KILL).unwrap();
    assert_eq!(screen.finish().1.signal(), Some(9));
}

#[test]
#[ignore = "needs the kernel wall and python3"]
fn a_command_that_an_agent_starts_on_a_terminal_in_the_sandbox_has_a_whole_one() {
    let world = World::with_secrets();
    world.write("note", &format!("{PASSWORD}\n"));
    let agent = r#"import os, pty, signal
signal.alarm(60)
child, end = pty.fork()
if not child:
    os.execvp('sh', ['sh', '-c', 'cat note >/dev/tty; stty -icanon -echo; echo page; head -c 1 <&2; head -c 1 /dev/tty; exit 3'])
shown = b''
while b'page' not in shown:
    shown += os.read(end, 99)
os.write(end, b'qr')
while b'qr' not in shown:
    shown += os.read(end, 99)
open('seen', 'wb').write(shown + b' %d' % os.WEXITSTATUS(os.waitpid(child, 0)[1]))"#;
    world.write("agent.py", agent);
    world.drystone(&["run", "--", "python3", "agent.py"]).succeeds();
    assert_eq!(world.read("seen"), "[hidden:DB_PASSWORD]\r\npage\r\nqr 3");
}
