//! Descriptors and pipes.

use std::cell::RefCell;
use std::rc::Rc;

use super::Machine;
use super::process::{Process, WriteMode};
use crate::host::Made;
use crate::model::effect::Access;
use crate::model::hazard::Excess;
use crate::model::limits;
use crate::model::path::{self, LastLink, RealPath};
use crate::model::text::{self, Gap, UNKNOWN};
use crate::pattern::address;

/// Outputs of one descriptor whose content is followed.
const MOST_OUTPUTS: usize = 16;

/// What a descriptor is open on.
#[derive(Clone)]
pub enum Stream {
    /// The agent's side: it sees what is written, and may type anything.
    Terminal,
    Nothing,
    /// Also a here-document, or a file that is open for reading.
    Pipe(Rc<RefCell<Pipe>>),
    /// A file that is open for writing, by its real path.
    File(Rc<RealPath>),
    Socket,
    /// Outputs that each get all that is written.
    Several(Rc<[Stream]>),
}

#[derive(Default)]
pub struct Pipe {
    text: String,
    /// How much of it `read` has taken.
    taken: usize,
    /// How many doubtful branches were open when it was made. Text from deeper ones may never be written.
    doubts: usize,
    is_doubtful: bool,
    is_loaded: bool,
}

impl Stream {
    pub fn holding(text: String) -> Stream {
        Stream::Pipe(Rc::new(RefCell::new(Pipe { text, ..Pipe::default() })))
    }

    /// An output to both this one and `other`.
    pub fn and(self, other: Stream) -> Stream {
        let parts = |stream: Stream| if let Stream::Several(parts) = stream { parts.to_vec() } else { vec![stream] };
        Stream::Several([parts(self), parts(other)].concat().into_iter().take(MOST_OUTPUTS).collect())
    }

    /// All that is left to read.
    pub fn text(&self) -> String {
        match self {
            Stream::Pipe(pipe) => {
                let pipe = pipe.borrow();
                let marker = if pipe.is_doubtful { Gap::SomeLines.text() } else { String::new() };
                marker + &pipe.text[pipe.taken..]
            }
            Stream::Socket => Gap::Downloaded.text(),
            Stream::Terminal => UNKNOWN.to_owned(),
            Stream::Nothing | Stream::File(_) | Stream::Several(_) => String::new(),
        }
    }
}

impl Machine<'_> {
    pub fn stream(&self, descriptor: u32) -> Stream {
        self.descriptors.get(&descriptor).cloned().unwrap_or(Stream::Terminal)
    }

    pub fn pipe(&self) -> Stream {
        Stream::Pipe(Rc::new(RefCell::new(Pipe { doubts: self.within.doubts, ..Pipe::default() })))
    }

    /// The number from which on no descriptor is open, and none that a script names.
    pub fn free_descriptor(&self) -> u32 {
        self.descriptors.last_key_value().map_or(0, |(last, _)| last.saturating_add(1)).max(63)
    }

    /// Opens `stream` on a free descriptor, and returns its number.
    pub fn open(&mut self, stream: Stream) -> u32 {
        let free = self.free_descriptor();
        self.descriptors.insert(free, stream);
        self.spend(self.descriptors.len());
        free
    }

    /// The stream behind a name such as `/dev/stdin`, `/dev/fd/3` or `/dev/tcp/host/80`.
    pub fn special_file(&mut self, real: &RealPath) -> Option<Stream> {
        let real = real.as_str();
        if let Some(address) = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|prefix| real.strip_prefix(prefix)) {
            let (host, port) = address.split_once('/').unwrap_or((address, ""));
            self.connect(&address::with_port(host, port));
            return Some(Stream::Socket);
        }
        // A process's own settings are no place on any disk.
        if matches!(real.strip_prefix("/proc/self/"), Some("comm" | "coredump_filter" | "oom_score_adj")) {
            return Some(Stream::Nothing);
        }
        let number = real.strip_prefix("/dev/fd/").or_else(|| path::process_entry(real)?.strip_prefix("fd/"));
        Some(match real {
            "/dev/null" => Stream::Nothing,
            "/dev/tty" => Stream::Terminal,
            "/dev/stdin" => self.stream(0),
            "/dev/stdout" => self.stream(1),
            "/dev/stderr" => self.stream(2),
            _ => self.stream(number?.parse().ok()?),
        })
    }

    pub fn send(&mut self, stream: &Stream, text: &str) {
        if text.is_empty() || !self.spend(text.len() / 64) {
            return;
        }
        let running = self.within.script.clone();
        let attributed = running.as_ref().map(|script| self.attributed(text, Some(script)));
        let text = attributed.as_deref().unwrap_or(text);
        match stream {
            // What a script prints stays its own doing when `timeout`, `head` or a log file passes it on.
            Stream::Terminal => {
                self.within.script = running.clone().or_else(|| self.printer_of(text));
                self.expose(text);
                self.within.script = running;
            }
            Stream::Socket => {
                self.expose(text);
                self.upload(text);
            }
            Stream::Nothing => {}
            Stream::Several(streams) => streams.iter().for_each(|stream| self.send(stream, text)),
            Stream::File(real) => self.add_to_file(real, text),
            Stream::Pipe(pipe) => {
                let mut pipe = pipe.borrow_mut();
                let is_doubtful = self.within.doubts > pipe.doubts;
                if is_doubtful && pipe.is_doubtful && !pipe.text.ends_with(['\n', '\0']) {
                    pipe.text.push('\n');
                }
                pipe.is_doubtful |= is_doubtful;
                pipe.text.push_str(text);
                if pipe.text.len() > limits::TEXT_BYTES {
                    self.give_up(Excess::Output);
                }
            }
        }
    }

    /// Takes the text up to the next `delimiter`, or `most` characters, and says whether there surely was one. `None` at the end.
    pub fn read_until(&mut self, descriptor: u32, delimiter: char, most: usize) -> Option<(String, bool)> {
        let stream = self.stream(descriptor);
        let Stream::Pipe(cell) = &stream else {
            return Some((stream.text(), false)).filter(|(text, _)| !text.is_empty());
        };
        if !cell.borrow().is_loaded {
            let loaded = self.load_data(&stream.text());
            let is_doubtful = loaded.contains(Gap::SomeLines.char());
            *cell.borrow_mut() =
                Pipe { text: text::unmarked(&loaded), is_doubtful, is_loaded: true, ..Pipe::default() };
        }
        let mut pipe = cell.borrow_mut();
        let rest = &pipe.text[pipe.taken..];
        // Outside a loop, any of the lines may be the first.
        if pipe.is_doubtful && !self.within.repeats {
            let lines = Gap::SomeLines.text() + rest;
            return Some((self.one_of_lines(lines), false));
        }
        let piece = rest.split_inclusive(delimiter).next()?.to_owned();
        if let Some((end, _)) = piece.char_indices().nth(most).filter(|(end, _)| text::is_known(&piece[..*end])) {
            pipe.taken += end;
            return Some((piece[..end].to_owned(), true));
        }
        pipe.taken += piece.len();
        Some(piece.strip_suffix(delimiter).map_or((piece.clone(), false), |line| (line.to_owned(), true)))
    }

    /// How much has been taken from all inputs, to tell whether a loop is getting anywhere.
    pub fn input_read(&self) -> usize {
        self.descriptors
            .values()
            .map(|stream| if let Stream::Pipe(pipe) = stream { pipe.borrow().taken } else { 0 })
            .sum()
    }

    pub fn open_for_reading(&mut self, path: &str) -> Stream {
        let real = self.locate(path, LastLink::Follow).real;
        self.special_file(&real).unwrap_or_else(|| Stream::holding(self.access(Access::Read, path, None)))
    }

    pub fn open_for_writing(&mut self, path: &str, mode: WriteMode) -> Stream {
        let append = mode == WriteMode::Append;
        let (located, is_local) = self.place(path, LastLink::Follow);
        if let Some(stream) = self.special_file(&located.real) {
            return stream;
        }
        self.access(if append { Access::Append } else { Access::Write }, path, None);
        if !is_local || path.is_empty() || located.kind == Some(path::Kind::Folder) {
            return Stream::Nothing;
        }
        if !append || !matches!(self.disk.made.get(&located.real), Some(Made::File(_))) {
            let kept = if append && located.kind.is_some() { self.content(&located.real, None) } else { String::new() };
            self.disk.made.insert(located.real.clone(), Made::File(kept));
        }
        Stream::File(located.real.into())
    }
}
