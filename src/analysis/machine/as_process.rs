//! The machine as the [`Process`] that programs and embedded code act on.

use std::rc::Rc;

use super::languages::Inheritance;
use super::process::{Elsewhere, Process, WriteMode};
use super::state::{Reach, Value};
use super::streams::Stream;
use super::{Globbing, Listed, Machine, Runner};
use crate::host::{Host, Made};
use crate::model::call::ShellLanguage;
use crate::model::contact::Receiver;
use crate::model::effect::{Access, Effect};
use crate::model::hazard::{Excess, Hazard};
use crate::model::path::{Kind, LastLink, Located, RealPath, WrittenPath};
use crate::model::text::{self, Gap, Text, UNKNOWN};
use crate::model::tree::Tree;
use crate::secrets::dotenv::{self, DotenvLine};

impl Machine<'_> {
    /// Settles which of its possible folders the running command is in.
    pub fn pick_folder(&mut self) {
        let mut folder = self.state.folder.clone();
        self.pick(&mut folder);
        self.state.folder = folder;
    }

    pub fn captured(&mut self, body: impl FnOnce(&mut Self)) -> String {
        let output = self.pipe();
        let outer = self.descriptors.insert(1, output.clone());
        body(self);
        self.descriptors.insert(1, outer.unwrap_or(Stream::Terminal));
        output.text()
    }
}

impl Process for Machine<'_> {
    fn host(&self) -> &Host {
        self.disk.host
    }

    fn is_sealed(&self, real: &RealPath) -> bool {
        (self.is_sealed)(real)
    }

    fn is_agent(&self, program: &str) -> bool {
        (self.is_agent)(program)
    }

    fn is_remote(&self) -> bool {
        self.within.place.is_some()
    }

    fn spend(&mut self, units: usize) -> bool {
        let units = units.saturating_add(self.debt.take());
        if units >= self.work_left {
            self.give_up(Excess::Work);
        }
        self.work_left = self.work_left.saturating_sub(units);
        self.work_left > 0
    }

    fn hazard(&mut self, hazard: Hazard) {
        self.record(Effect::Hazard(hazard));
    }

    fn steps(&self) -> &[crate::model::effect::Step] {
        &self.steps
    }

    fn cwd(&self) -> WrittenPath {
        self.state.folder.values()[0].clone()
    }

    fn chdir(&mut self, folder: &str) {
        let folder = self.single(folder);
        let folder = if self.is_remote() {
            WrittenPath::with_gaps(folder).absolute(&self.cwd())
        } else {
            self.locate(&folder, LastLink::Follow).real.written().clone()
        };
        self.state.move_to(folder);
    }

    fn var(&mut self, name: &str) -> Option<String> {
        self.text_of(name)
    }

    fn set_var(&mut self, name: &str, value: Option<&str>) {
        if !self.import_from(name) {
            self.state.set(name, value.map_or(Value::Unset, Value::text), Reach::Exported);
            self.export(name);
        }
    }

    fn environment(&mut self) -> String {
        self.listing(Listed::Exported)
    }

    fn clear_environment(&mut self) {
        self.state.isolate();
        self.within.for_shell = Inheritance::default();
    }

    fn locate(&self, path: &str, follow: LastLink) -> Located {
        self.place(path, follow).0
    }

    fn names(&mut self, folder: &str) -> Vec<String> {
        let (folder, is_local) = self.place(folder, LastLink::Follow);
        let is_listable = is_local && folder.kind == Some(Kind::Folder) && self.spend(100);
        let names = if is_listable { self.disk.names(&folder.real) } else { Vec::new() };
        self.spend(names.len() * 2);
        names.into_iter().map(Text::into_string).collect()
    }

    fn glob(&mut self, pattern: &str) -> Vec<String> {
        self.matching_paths(pattern, Globbing::default())
    }

    fn glob_as_windows(&mut self, pattern: &str) -> Vec<String> {
        self.matching_paths(pattern, Globbing { with_dots: true, any_case: true })
    }

    fn below(&mut self, folder: &str, tree: Tree) -> String {
        self.select(folder, tree)
    }

    fn tree(&self, index: u16) -> Tree {
        self.selections[usize::from(index)].tree.clone()
    }

    fn single(&mut self, text: &str) -> String {
        self.one_result(text)
    }

    fn access(&mut self, access: Access, path: &str, tree: Option<Tree>) -> String {
        self.access_file(access, path, tree)
    }

    fn write(&mut self, path: &str, content: &str, mode: WriteMode) {
        let stream = self.open_for_writing(path, mode);
        self.expose_files(content);
        self.send(&stream, content);
    }

    fn make(&mut self, path: &str, made: Made) {
        let (located, is_local) =
            self.place(path, if matches!(made, Made::Link(_)) { LastLink::Keep } else { LastLink::Follow });
        if !is_local || !located.real.is_resolved() || !self.spend(located.real.as_str().len() / 4) {
            return;
        }
        if self.within.doubts > 0
            && let Some(Made::Link(target)) = self.disk.made.get(&located.real)
        {
            self.earlier_links.push((located.real.clone(), target.clone()));
        }
        let made = match made {
            Made::Copy(source) => self.disk.made.get(&source).cloned().unwrap_or(Made::Copy(source)),
            Made::Folder if located.kind.is_some() => return,
            made => made,
        };
        let missing = located.real.ancestors().skip(1).take_while(|folder| self.disk.kind(folder).is_none());
        let missing: Vec<RealPath> = missing.collect();
        self.disk.made.extend(missing.into_iter().map(|folder| (folder, Made::Folder)));
        self.disk.made.insert(located.real, made);
    }

    fn load_data(&mut self, text: &str) -> String {
        self.load_and_remember(text)
    }

    fn derived_from_files_in(&mut self, text: &str) -> String {
        if self.spend(self.spelled_out.len() * text.len() / 64) { self.files_in(text) } else { String::new() }
    }

    fn load(&mut self, text: &str) -> String {
        self.load_files(text)
    }

    fn holds_settings(&self, text: &str) -> bool {
        let is_setting = |entry: &DotenvLine<'_>| entry.is_comment() || entry.assignment().is_some();
        let holds = |c: char| match Gap::of(c) {
            Some(Gap::Content(index)) => {
                let (host, real) = (self.disk.host, &self.sources[usize::from(index)].real);
                host.kind(real).is_none()
                    || host.read(real).is_some_and(|content| dotenv::parse(&content).iter().all(is_setting))
            }
            gap => gap == Some(Gap::SomeLines) || c == '\n',
        };
        text.len() < 64 && text.chars().all(holds)
    }

    fn unmasked(&self, text: &str) -> String {
        let unmask = |c: char| match Gap::of(c) {
            Some(Gap::Secret(index)) => self.secrets[usize::from(index)].value.clone(),
            _ => c.to_string(),
        };
        if text::is_known(text) { text.to_owned() } else { text.chars().map(unmask).collect() }
    }

    fn connect(&mut self, address: &str) -> String {
        self.contact(address)
    }

    fn upload(&mut self, content: &str) {
        if !(text::is_known(content) && self.spelled_out.is_empty())
            && self.spend(self.steps.len() / 64 + self.spelled_out.len() * content.len() / 64)
            && let Some(contact) = self.last_contact().cloned()
        {
            self.note_upload(content, Receiver::Host(contact));
        }
    }

    fn upload_to(&mut self, content: &str, receiver: Receiver) {
        self.note_upload(content, receiver);
    }

    fn stdin(&mut self) -> String {
        let text = self.stream(0).text();
        self.spend(text.len() / 64);
        text
    }

    fn set_stdin(&mut self, text: &str) {
        self.descriptors.insert(0, Stream::holding(text.to_owned()));
    }

    fn print(&mut self, text: &str) {
        self.send(&self.stream(1), text);
    }

    fn is_captured(&self) -> bool {
        matches!(self.stream(1), Stream::Pipe(_) | Stream::File(_) | Stream::Several(_))
    }

    fn expose(&mut self, text: &str) {
        self.expose_files(text);
        let names = self.secrets_in(text);
        if !names.is_empty() {
            self.hazard(Hazard::RevealsSecret { names });
        }
    }

    fn expose_files(&mut self, text: &str) {
        self.mark_sources(text, |source| source.exposed = true);
    }

    fn disguised(&mut self, text: &str) -> String {
        self.attributed(text, None)
    }

    fn encode(&mut self, text: &str) {
        self.mark_sources(text, |source| source.encoded = true);
    }

    fn use_key(&mut self, text: &str) {
        self.mark_sources(text, |source| source.used = true);
    }

    fn secret(&mut self, name: &str) -> String {
        self.mask(name, UNKNOWN)
    }

    fn code(&mut self, text: &str) -> String {
        self.checked_code(text)
    }

    fn script(&mut self, path: &str, body: &mut dyn FnMut(&mut dyn Process, &str)) {
        // uv, pipx and Deno fetch such a script themselves.
        if path.starts_with("https://") || path.starts_with("http://") {
            let download = self.connect(path);
            self.code(&download);
            return;
        }
        let arguments: Vec<String> = self.within.by.iter().flat_map(|by| &by.argv).map(Text::to_string).collect();
        self.with_script(path, Access::Mention, &arguments, &mut |machine, source| body(machine, source));
    }

    fn recipes(&mut self, file: &str, body: &mut dyn FnMut(&mut dyn Process)) {
        self.follow_recipes(file, body);
    }

    fn part(&mut self, later: usize, body: &mut dyn FnMut(&mut dyn Process)) {
        self.run_part(later, body);
    }

    fn shell(&mut self, text: &str, args: &[String]) -> String {
        let code = self.code(text);
        self.captured(|machine| machine.languages.run_shell(machine, &code, args))
    }

    fn powershell(&mut self, text: &str, args: &[String]) {
        let code = self.code(text);
        self.languages.run_powershell(self, &code, args);
    }

    fn set_shell_options(&mut self, names: &[&str]) {
        self.within.for_shell.options = Some(names.iter().map(|name| (*name).to_owned()).collect());
    }

    fn set_shell_language(&mut self, language: ShellLanguage) {
        self.within.for_shell.language = language;
    }

    fn exec(&mut self, argv: &[String]) -> String {
        self.captured(|machine| machine.launch(argv.to_vec()))
    }

    fn travel(&mut self, place: Elsewhere) {
        self.clear_environment();
        self.state.move_to(place.cwd.clone());
        self.within.place = Some(Rc::new(place));
    }
}
