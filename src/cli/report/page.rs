//! The report as one page that needs nothing else.
//!
//! The template escapes every value. Beyond that, the page's own policy forbids all scripts and all requests.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary::{File, InGit, Stop, Summary, TakenBack};
use super::wording;
use crate::cli::log::local_time;
use crate::cli::session;

const STYLE: &str = include_str!("page.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// Files that have their diff, and lines of each, unless all is wanted. Past this many, the page would be slow to open.
pub const DIFFS: usize = 500;
const DIFF_LINES: usize = 1000;
/// A longer list is folded, so that what follows it can be found.
const ROWS_UNFOLDED: usize = 30;

pub fn render(summary: &Summary, shows_all: bool) -> String {
    let files = |title: &str, files: &[File]| {
        let rows = html! { @for file in files { (diff(file, if shows_all { usize::MAX } else { DIFF_LINES })) } };
        section(&wording::files_title(title, files), files.len(), rows)
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "drystone report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (summary.project) }
                p.headline { (wording::headline(summary)) }
                @if let Some(command) = &summary.rewind { p { (wording::REWIND) " " code.command { (command) } } }
                @if let Some(conclusion) = wording::conclusion(summary) { p { (conclusion) } }
                (alerts("Warnings", summary.warnings.iter()))
                (alerts(wording::LEAKED, summary.leaked.iter()))
                (stops("Waiting for you", &summary.waiting))
                (discards(summary))
                (table(wording::NOTABLE, summary.worth_a_look.iter().map(|it| html! { td { code { (it.path) } } td { (it.what) } })))
                @for git in &summary.git { (in_git(git)) }
                (failures(summary))
                (files(wording::CHANGED, &summary.files))
                (files(wording::DOUBTFUL, &summary.doubtful_files))
                (stops("Refused", &summary.refused))
                (stops(wording::DECLINED, &summary.declined))
                (list("Pushed or published", summary.sent.iter()))
                (list("Masked in results", summary.masked.iter()))
                (list("Hosts", summary.hosts.iter()))
                (list(wording::LEFT_OUT, summary.left_out.iter()))
                (files(wording::BY_USER, &summary.user_files))
                (files(wording::BY_OTHERS, &summary.other_sessions_files))
                (other_sessions(summary))
                (timeline(summary))
            }
        }
    };
    page.into_string()
}

fn section(title: &str, rows: usize, content: Markup) -> Markup {
    html! {
        @if rows > 0 {
            h2 { (title) }
            @if rows > ROWS_UNFOLDED { details { summary.note { "Show all " (rows) } (content) } } @else { (content) }
        }
    }
}

fn alerts<'a>(title: &str, items: impl ExactSizeIterator<Item = &'a String>) -> Markup {
    section(title, items.len(), html! { ul.alerts { @for item in items { li { (item) } } } })
}

fn list<'a>(title: &str, items: impl ExactSizeIterator<Item = &'a String>) -> Markup {
    section(title, items.len(), html! { ul { @for item in items { li { code { (item) } } } } })
}

fn table(title: &str, rows: impl Iterator<Item = Markup>) -> Markup {
    let rows = Vec::from_iter(rows);
    section(title, rows.len(), html! { table { @for row in &rows { tr { (row) } } } })
}

fn stops(title: &str, stops: &[Stop]) -> Markup {
    let row = |stop: &Stop| {
        html! {
            @if let Some(code) = &stop.code { td.label { code.command { "drystone approve " (code) } } }
            td {
                code { (stop.call) }
                div.note { (stop.rules.join(", ")) @if stop.times > 1 { ", " (stop.times) " times" } }
            }
        }
    };
    table(title, stops.iter().map(row))
}

fn discards(summary: &Summary) -> Markup {
    let rows = wording::discards(summary).into_iter().map(|discard| {
        html! {
            td.label {
                @if discard.taken_back == Some(TakenBack::Wholly) {
                    code.note { (discard.id) }
                } @else {
                    code.command { (discard.restore) }
                }
            }
            td {
                (Vec::from_iter(wording::discarded(discard)).join(", "))
                span.note { (wording::about_discard(discard)) }
                div.note { (wording::by(discard)) " " code { (discard.command) } }
            }
        }
    });
    table(wording::DISCARDED, rows)
}

fn in_git(git: &InGit) -> Markup {
    let rows = wording::git_rows(git).into_iter().flat_map(|(label, items)| {
        items.into_iter().map(move |item| html! { td.label.note { (label) } td { code { (item) } } })
    });
    table(&wording::git_title(git), rows)
}

fn failures(summary: &Summary) -> Markup {
    let rows = summary.failed.iter();
    table(
        wording::FAILED,
        rows.map(|it| html! { td { code { (it.command) } span.note { (wording::about_failure(it)) } } }),
    )
}

fn other_sessions(summary: &Summary) -> Markup {
    let rows = summary.other_sessions.iter().map(|other| {
        html! { td { code.command { "drystone report " (session::option(&other.name)) } div.note { (other.in_words()) } } }
    });
    table(wording::OTHER_SESSIONS, rows)
}

fn diff(file: &File, most_lines: usize) -> Markup {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        Some(' ') => "same",
        _ => "note",
    };
    let name = html! {
        code { (file.path) } " " span.note { (file.change) " " (wording::counts(file)) (wording::about_file(file)) }
    };
    html! {
        @if file.diff.is_empty() {
            div.file { (name) }
        } @else {
            details {
                summary { (name) }
                pre {
                    @for line in file.diff.iter().take(most_lines) { span class=(class(line)) { (line) "\n" } }
                    @if file.diff.len() > most_lines { span.note { "and " (file.diff.len() - most_lines) " more lines" } }
                }
            }
        }
    }
}

fn timeline(summary: &Summary) -> Markup {
    let rows = summary.timeline.iter().map(|moment| {
        html! {
            td.label.note { (local_time(moment.time)) }
            td.label.(moment.outcome) { (moment.outcome) }
            td { code { (moment.what) } div.note { (moment.note) } }
        }
    });
    table("Timeline", rows)
}
