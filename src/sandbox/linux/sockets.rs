//! `connect` and `bind`. The supervisor makes the call on the caller's own socket, so options and registrations made
//! earlier stay, and the address cannot change after it has been judged.

use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::time::Instant;

use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::address::{Address, parse, path_address};
use super::caller::Caller;
use super::landlock::WRITE;
use super::request::Named;
use super::resolve::through;
use super::supervisor::{Answer, Handled, Supervisor};
use super::sys::{self, Gift};
use crate::model::contact::Contact;
use crate::model::path::{Kind, LastLink, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::sandbox::plan::{Operation, covers, finding};

/// Local services that run nothing on a client's behalf.
const SERVICES: [&str; 8] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/systemd/journal",
    "/dev/log",
    "/run/postgresql",
    "/run/mysqld",
    "/tmp/.s.PGSQL.*",
];

fn closed(verb: &str, name: &str, advice: &str) -> Answer {
    let message =
        format!("It would {verb} the socket {}, which leads out of the sandbox.{advice}", text::show(name, 200));
    finding(Rule::SandboxSocket, message).into()
}

fn from_cwd(path: Vec<u8>) -> Named {
    Named { folder: libc::AT_FDCWD, path }
}

impl Supervisor<'_> {
    pub fn connect(&mut self, caller: &Caller, socket: i32, address: &[u8]) -> Handled {
        let (mut address, mut target) = (address.to_vec(), None);
        match parse(&address) {
            Address::Path(path) => {
                let object = caller.object(&from_cwd(path), LastLink::Follow)?;
                if FileType::from_raw_mode(fs::fstat(&object.handle)?.st_mode) != FileType::Socket {
                    return Err(Errno::CONNREFUSED.into());
                } else if !self.is_open_socket(&object.real) && !self.is_agent_of(caller, &object.real) {
                    let advice = " The user can open it by listing it under paths.writable.";
                    return Err(closed("connect to", object.real.as_str(), advice));
                }
                address = path_address(through(&object.handle).as_bytes());
                target = Some(object);
            }
            Address::Abstract(name) if !self.bound.has_abstract(self.plan.host, &name) => {
                return Err(closed("connect to", &format!("@{}", text::clean(&name[1..])), ""));
            }
            Address::Internet(address) if Some(address) == self.proxy => {}
            Address::Internet(address) => {
                let contact = Contact::to(address.ip().to_canonical().to_string(), Some(address.port()));
                if let Some(mut objection) = self.plan.policy.host_objection(&contact) {
                    if objection.rule == Rule::NetworkDefault {
                        objection.message += " Allowed hosts are reached through the proxy in HTTPS_PROXY.";
                    }
                    return Err(objection.into());
                }
            }
            Address::Abstract(_) | Address::Other => {}
        }
        let socket = self.share(caller, socket)?;
        let flags = fs::fcntl_getfl(&socket)?;
        let may_wait = !flags.contains(OFlags::NONBLOCK);
        if may_wait && matches!(parse(&address), Address::Internet(to) if to.ip().is_loopback()) {
            // On this machine it is nearly always made at once, and then needs no thread. The second call collects the result.
            fs::fcntl_setfl(&socket, flags | OFlags::NONBLOCK)?;
            let result = match sys::connect(socket.as_fd(), &address) {
                Err(Errno::INPROGRESS) => sys::connect(socket.as_fd(), &address),
                result => result,
            };
            fs::fcntl_setfl(&socket, flags)?;
            if result != Err(Errno::ALREADY) {
                return Ok(Answer::Done(result));
            }
        }
        let deadline = sockopt::socket_timeout(&socket, sockopt::Timeout::Send)?.map(|time| Instant::now() + time);
        let connect = move || match sys::connect(socket.as_fd(), &address) {
            Err(Errno::INTR) if deadline.is_some_and(|deadline| deadline < Instant::now()) => {
                Answer::from(if target.is_some() { Errno::AGAIN } else { Errno::INPROGRESS })
            }
            result => Answer::Done(result),
        };
        Ok(if may_wait { Answer::Slow(Box::new(connect)) } else { connect() })
    }

    fn is_open_socket(&self, real: &RealPath) -> bool {
        real.is_within(&self.plan.host.project)
            || self.bound.has_path(self.plan.host, real)
            || SERVICES.iter().any(|place| covers(&WrittenPath::clean(*place), real))
            || self.plan.policy.opens_socket(real)
    }

    /// Whether it is the socket of the ssh or gpg agent, and the caller is one of their own clients.
    fn is_agent_of(&self, caller: &Caller, real: &RealPath) -> bool {
        let host = self.plan.host;
        let is_agents =
            real.name().starts_with("S.") || host.folder_var("SSH_AUTH_SOCK").is_some_and(|it| host.real(&it) == *real);
        is_agents
            && self.process(caller, self.lineage.origin(caller)).is_some_and(|it| it.is(&self.plan, &["ssh*", "gpg*"]))
    }

    /// A socket is open for where it is, so a closed one must not get another name, by itself or with its folder.
    /// Returns the sockets, which are all open.
    pub fn check_sockets_in(&self, real: &RealPath, found: &fs::Stat) -> Handled<Vec<RealPath>> {
        let form = FileType::from_raw_mode(found.st_mode);
        let mut sockets = Vec::from_iter((form == FileType::Socket).then(|| real.clone()));
        let mut folders =
            Vec::from_iter((form.is_dir() && !real.is_within(&self.plan.host.project)).then(|| real.clone()));
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder.to_os()).map_err(|_| Errno::XDEV)?.flatten() {
                let child = || folder.child(&text::clean(&entry.file_name()));
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(child()),
                    Ok(kind) if kind.is_socket() => sockets.push(child()),
                    _ => {}
                }
            }
        }
        match sockets.iter().find(|socket| !self.is_open_socket(socket)) {
            Some(socket) => Err(closed("move or link", socket.as_str(), "")),
            None => Ok(sockets),
        }
    }

    /// Keeps open the `sockets` at or below a path that has just got a new name.
    pub fn follow_sockets(&mut self, sockets: &[RealPath], from: &RealPath, to: &RealPath) {
        for inside in sockets.iter().filter_map(|socket| socket.within(from)) {
            self.bound.add_path(self.plan.host, RealPath::assume(to.join(inside).normalized()));
        }
    }

    pub fn bind(&mut self, caller: &Caller, socket: i32, address: &[u8]) -> Handled {
        let host = self.plan.host;
        let path = match parse(address) {
            Address::Path(path) => path,
            Address::Abstract(name) => {
                // Only a name that it really gets counts as inside.
                let socket = self.share(caller, socket)?;
                sys::bind(socket.as_fd(), address)?;
                self.bound.add_abstract(host, name, fs::fstat(&socket)?.st_ino);
                return Ok(Answer::Done(Ok(())));
            }
            Address::Internet(_) | Address::Other => return Ok(Answer::Kernel),
        };
        let slot = caller.slot(&from_cwd(path), LastLink::Keep)?;
        if slot.found()?.is_some() {
            return Err(Errno::ADDRINUSE.into());
        }
        self.check(caller, Operation::Make, &slot.real, Kind::File)?;
        if self.landlock.grants(&slot.parent.real, WRITE) {
            self.bound.add_path(host, slot.real);
            return Ok(Answer::Kernel);
        }
        caller.adopt_umask();
        let socket = self.share(caller, socket)?;
        rustix::process::fchdir(&slot.parent.handle)?;
        let result = sys::bind(socket.as_fd(), &path_address(&slot.name));
        rustix::process::chdir("/")?;
        if result.is_ok() {
            self.bound.add_path(host, slot.real);
        }
        Ok(Answer::Done(result))
    }

    /// A datagram socket could send to any other by its path. One for packets does all else alike.
    pub fn socket_pair(&mut self, caller: &Caller, flags: i32, numbers: u64) -> Handled {
        let own_flags = SocketFlags::from_bits_retain(flags as u32) | SocketFlags::CLOEXEC;
        let (one, other) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, own_flags, None)?;
        let give = |end: &dyn AsFd| sys::give(self.listener.as_fd(), caller.id, end.as_fd(), Gift::Beside, flags);
        let given = [give(&one)?, give(&other)?];
        Ok(Answer::Done(sys::write_memory(caller.thread, numbers, &given.map(i32::to_ne_bytes).concat())))
    }
}
