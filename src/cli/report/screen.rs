//! The report for a terminal. Each list is cut short, so that the whole fits on one screen, unless all is wanted.

use std::cmp::Reverse;

use super::summary::{Discard, Failure, File, InGit, Stop, Summary, TakenBack};
use super::wording;
use crate::cli::session;
use crate::cli::sessions::Session;
use crate::model::text;

const FILES_SHOWN: usize = 10;
const ITEMS_SHOWN: usize = 3;
/// Characters of a call or a path.
const WIDTH: usize = 70;

struct Screen {
    lines: Vec<String>,
    shows_all: bool,
    has_cut: bool,
}

pub fn lines(summary: &Summary, shows_all: bool) -> Vec<String> {
    let mut screen = Screen { lines: vec![wording::headline(summary)], shows_all, has_cut: false };
    screen.section("Warnings", usize::MAX, &Vec::from_iter(&summary.warnings), |_, warning| (*warning).clone());
    screen.section(wording::LEAKED, usize::MAX, &Vec::from_iter(&summary.leaked), |screen, label| screen.cut(label));
    screen.files(wording::CHANGED, FILES_SHOWN, &summary.files);
    screen.set_apart(wording::DOUBTFUL, &summary.doubtful_files);
    screen.section(wording::NOTABLE, FILES_SHOWN, &summary.worth_a_look, |screen, it| {
        format!("{}: {}", screen.cut(&it.path), screen.cut(&it.what))
    });
    summary.git.iter().for_each(|git| screen.git(git));
    screen.section(wording::DISCARDED, ITEMS_SHOWN, &wording::discards(summary), |screen, it| screen.discard(it));
    screen.section(wording::FAILED, ITEMS_SHOWN, &summary.failed, Screen::failure);
    let waiting = "Waiting for you: drystone approve CODE, or drystone allow CODE";
    screen.section(waiting, ITEMS_SHOWN, &summary.waiting, Screen::stop);
    screen.section("Refused", ITEMS_SHOWN, &summary.refused, Screen::stop);
    screen.section(wording::DECLINED, ITEMS_SHOWN, &summary.declined, Screen::stop);
    screen.section("Pushed or published", ITEMS_SHOWN, &summary.sent, |screen, command| screen.cut(command));
    screen.names("Masked in results", &summary.masked);
    screen.names("Hosts", &summary.hosts);
    screen.names(wording::LEFT_OUT, &summary.left_out);
    screen.set_apart(wording::BY_USER, &summary.user_files);
    screen.set_apart(wording::BY_OTHERS, &summary.other_sessions_files);
    let other = |_: &mut Screen, other: &Session| {
        format!("drystone report {}\n    {}", session::option(&other.name), other.in_words())
    };
    screen.section(wording::OTHER_SESSIONS, ITEMS_SHOWN, &summary.other_sessions, other);

    let whole = summary.session.as_ref().filter(|_| screen.has_cut);
    let whole = whole.map(|name| format!("To see all of it: drystone report --all {}", session::option(name)));
    let rewind = summary.rewind.as_ref().map(|command| format!("{} {command}", wording::REWIND));
    let last = Vec::from_iter(whole.into_iter().chain(rewind).chain(wording::conclusion(summary).map(str::to_owned)));
    screen.lines.extend((!last.is_empty()).then(|| format!("\n{}", last.join("\n"))));
    screen.lines
}

impl Screen {
    fn section<T>(&mut self, title: &str, most: usize, items: &[T], row: impl Fn(&mut Screen, &T) -> String) {
        if !items.is_empty() {
            self.lines.push(format!("\n{title}"));
            self.rows(most, items, row);
        }
    }

    fn rows<T>(&mut self, most: usize, items: &[T], row: impl Fn(&mut Screen, &T) -> String) {
        let (shown, more) = items.split_at(if self.shows_all { items.len() } else { most.min(items.len()) });
        for item in shown {
            let row = row(self, item);
            self.lines.push(format!("  {row}"));
        }
        if !more.is_empty() {
            self.lines.push(format!("  and {} more", more.len()));
            self.has_cut = true;
        }
    }

    /// A list on one line.
    fn names<'a>(&mut self, title: &str, names: impl IntoIterator<Item = &'a String>) {
        let list = self.list(names.into_iter().cloned());
        self.lines.extend((!list.is_empty()).then(|| format!("\n{title}: {list}")));
    }

    fn list(&mut self, names: impl Iterator<Item = String>) -> String {
        let names = Vec::from_iter(names);
        let whole = names.join(", ");
        if self.shows_all {
            return whole;
        }
        let some = text::some_of(names.iter().map(|name| self.cut(name)));
        self.has_cut |= some != whole;
        some
    }

    fn cut(&self, shown: &str) -> String {
        text::show(shown, if self.shows_all { usize::MAX } else { WIDTH })
    }

    fn files(&mut self, title: &str, most: usize, files: &[File]) {
        let mut largest = Vec::from_iter(files);
        let lines = |file: &File| file.added.unwrap_or(0) + file.removed.unwrap_or(0);
        largest.sort_by_key(|file| (file.taken_back == Some(TakenBack::Wholly), Reverse(lines(file))));
        self.section(&wording::files_title(title, files), most, &largest, |screen, file| {
            let (counts, remarks) = (wording::counts(file), wording::about_file(file));
            format!("{:8} {counts:>13}  {}{remarks}", file.change, screen.cut(&file.path))
        });
    }

    /// Files that are not surely the session's get only a line, unless all is wanted.
    fn set_apart(&mut self, title: &str, files: &[File]) {
        if self.shows_all {
            self.files(title, usize::MAX, files);
        } else {
            let remark =
                |file: &File| if file.may_be_yours { format!(" ({})", wording::MAYBE_USER) } else { String::new() };
            self.names(title, &Vec::from_iter(files.iter().map(|file| file.path.clone() + &remark(file))));
        }
    }

    fn git(&mut self, git: &InGit) {
        self.lines.push(format!("\n{}", wording::git_title(git)));
        for (label, items) in wording::git_rows(git) {
            self.rows(ITEMS_SHOWN, &items, |screen, item| format!("{label:10}  {}", screen.cut(item)));
        }
    }

    fn discard(&mut self, discard: &Discard) -> String {
        let (what, remarks) = (self.list(wording::discarded(discard)), wording::about_discard(discard));
        let lead = if discard.taken_back == Some(TakenBack::Wholly) { &discard.id } else { &discard.restore };
        format!("{lead}  {what}{remarks}\n    {} {}", wording::by(discard), self.cut(&discard.command))
    }

    fn failure(&mut self, failure: &Failure) -> String {
        self.cut(&failure.command) + &wording::about_failure(failure)
    }

    /// The agent's own text comes last, where it cannot pass for a code or a rule.
    fn stop(&mut self, stop: &Stop) -> String {
        let code = stop.code.as_ref().map_or_else(String::new, |code| format!("{code}  "));
        let times = if stop.times > 1 { format!(", {} times", stop.times) } else { String::new() };
        format!("{code}[{}{times}] {}", stop.rules.join(", "), self.cut(&stop.call))
    }
}
