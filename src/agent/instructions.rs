//! The files of instructions that a client puts before its model, such as `CLAUDE.md`, and the files that they import.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::Event;
use crate::host::{Host, platform};
use crate::model::path::{Kind, RealPath, WrittenPath};

/// No client follows a longer chain of imports.
const DEEPEST: usize = 5;
/// Folders that are looked into below one, which also ends a loop of links.
const MOST_FOLDERS: usize = 2000;

pub struct Instructions {
    /// Those of the user and of the machine.
    pub(super) everywhere: fn(&Host) -> Vec<WrittenPath>,
    /// Those that it looks for in the folder in which it starts, and in each above that.
    pub(super) in_folder: fn(&Host, &WrittenPath) -> Vec<WrittenPath>,
    /// The folders beside the project whose instructions it loads too.
    pub(super) added_folders: fn(&Host) -> Vec<WrittenPath>,
    /// The names that a file's text imports, from that file's folder.
    pub(super) imports: fn(&str) -> Vec<String>,
    /// What it does for the custom commands that the event starts.
    pub of_commands: fn(&Event, &Host) -> Invoked,
}

/// What a client does for custom commands or skills, with no tool call.
#[derive(Default)]
pub struct Invoked {
    pub attached: Vec<Loaded>,
    /// The shell lines that it runs once the hook has answered.
    pub shell_lines: Vec<String>,
    /// The file of a command whose shell lines have run already, so that the prompt holds their output.
    pub has_run: Option<WrittenPath>,
}

/// A file that the client sends.
#[derive(Debug, PartialEq)]
pub struct Loaded {
    pub file: WrittenPath,
    pub imported_by: Option<WrittenPath>,
}

impl Instructions {
    /// What is loaded for a session that starts in `folder`.
    pub fn at_start(&self, host: &Host, folder: &WrittenPath) -> Vec<Loaded> {
        let above = Vec::from_iter(host.real(folder).ancestors());
        let added = (self.added_folders)(host).into_iter().map(|added| added.expand_home(&host.home).absolute(folder));
        let folders = above.iter().map(|folder| folder.written().clone()).chain(added.map(|it| it.normalized()));
        let in_folders = folders.flat_map(|folder| (self.in_folder)(host, &folder));
        self.with_imports(host, (self.everywhere)(host).into_iter().chain(in_folders))
    }

    /// What is loaded after a call or a mention has touched these files or folders: those of the folders on the way.
    pub fn after_touching(&self, host: &Host, files: &[RealPath]) -> Vec<Loaded> {
        let above =
            files.iter().flat_map(|file| file.ancestors().skip(usize::from(host.kind(file) != Some(Kind::Folder))));
        let between =
            BTreeSet::from_iter(above.filter(|folder| folder.is_within(&host.project) && *folder != host.project));
        self.with_imports(host, between.iter().flat_map(|folder| (self.in_folder)(host, folder)))
    }

    fn with_imports(&self, host: &Host, files: impl Iterator<Item = WrittenPath>) -> Vec<Loaded> {
        let mut pending = VecDeque::from_iter(files.map(|file| (Loaded { file, imported_by: None }, 0)));
        let mut seen = BTreeSet::new();
        let mut all = Vec::new();
        while let Some((loaded, depth)) = pending.pop_front() {
            if host.kind(&loaded.file).is_none() {
                continue;
            }
            let real = host.real(&loaded.file);
            if host.kind(&real) != Some(Kind::File) || !seen.insert(real.clone()) {
                continue;
            }
            let text = host.read(&real).filter(|_| depth < DEEPEST).unwrap_or_default();
            // Clients differ in which folder counts for a file behind a link.
            let folders = BTreeSet::from([loaded.file.parent(), real.parent().written().clone()]);
            for name in (self.imports)(text.trim_start_matches('\u{feff}')) {
                for folder in &folders {
                    let file =
                        WrittenPath::with_gaps(name.as_str()).expand_home(&host.home).absolute(folder).normalized();
                    pending.push_back((Loaded { file, imported_by: Some(loaded.file.clone()) }, depth + 1));
                }
            }
            all.push(loaded);
        }
        all
    }
}

/// The folders that follow an option on the client's command line, and those that its `settings` list.
pub fn folders_given(option: &str, settings: Vec<Value>) -> Vec<WrittenPath> {
    let (mut lists, mut is_after_option) = (Vec::new(), false);
    for word in platform::arguments_of_ancestors() {
        match word.strip_prefix(option).and_then(|rest| rest.strip_prefix('=')) {
            Some(list) => lists.push(list.to_owned()),
            None if word.starts_with('-') => is_after_option = word == option,
            None => lists.extend(is_after_option.then_some(word)),
        }
    }
    let names = lists.iter().flat_map(|list| list.split(',')).chain(settings.iter().filter_map(Value::as_str));
    names.map(WrittenPath::clean).collect()
}

/// The files at any depth of a folder, also behind links.
pub fn files_below(host: &Host, top: WrittenPath) -> Vec<WrittenPath> {
    let mut files = Vec::new();
    let mut folders = VecDeque::from_iter(host.kind(&top).map(|_| top));
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        for entry in host.entries(&host.real(&folder)).map(|(name, _)| folder.join(&name)) {
            if host.kind(&host.real(&entry)) == Some(Kind::Folder) {
                folders.push_back(entry);
            } else {
                files.push(entry);
            }
        }
    }
    files
}

/// What follows each `@` that starts a word of `text`, to the text's end.
pub fn after_marks(text: &str) -> impl Iterator<Item = &str> {
    let starts_word = |at: &usize| text[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let marks = text.match_indices('@').map(|(at, _)| at).filter(starts_word);
    marks.map(|at| &text[at + 1..text.floor_char_boundary(at + crate::model::limits::PATH_BYTES)])
}
