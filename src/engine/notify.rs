//! Telling a user who is away, through `notify.command`. Nothing here changes a verdict, or waits for the notifier.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::agent;
use crate::host::Host;
use crate::mask::Masker;
use crate::model::call::CallId;
use crate::model::limits;
use crate::model::names::NOTICE_OPTION;
use crate::model::rule::Rule;
use crate::model::text;
use crate::policy::{Finding, Policy};
use crate::secrets::redact::Redactor;
use crate::state::folding::{self, BURST_MINUTES, Turn};
use crate::state::log::{self, Logged};
use crate::state::{self, recorded_act};

const VERSION: u8 = 1;
/// Of each text in a notice. So the whole fits in a pipe, and a notifier that does not read holds nobody up.
const TEXT_BYTES: usize = 200;

/// What the user is told of.
pub enum News<'a> {
    /// A call is left for the user under `code`, for this finding above all.
    Waiting {
        code: &'a str,
        finding: &'a Finding,
    },
    LimitReached(&'a Finding),
    /// A result held what has these labels, and could not be masked.
    Leaked(&'a BTreeSet<String>),
    /// A result held the marker of a decoy.
    Tripped,
    SaveFailed {
        cause: &'a str,
    },
}

/// Where the news has come about.
pub struct Occasion<'a> {
    pub agent: &'a str,
    pub id: &'a CallId,
    pub policy: &'a Policy<'a>,
    pub host: &'a Host,
    pub call: Option<Logged<'a>>,
}

/// What a notifier gets on its input. Every text in it is safe to print, and has no secret.
#[derive(Serialize, Deserialize)]
struct Notice {
    version: u8,
    event: String,
    /// The line that it also gets as an argument. It starts with words of drystone's, so it is never taken for an option.
    message: String,
    /// Milliseconds since 1970.
    time: u64,
    project: String,
    agent: String,
    session: Option<String>,
    rule: Option<String>,
    call: Option<String>,
    code: Option<String>,
}

impl News<'_> {
    fn event(&self) -> &'static str {
        match self {
            News::Waiting { .. } => "waiting",
            News::LimitReached(_) => "limit",
            News::Leaked(_) | News::Tripped => "leak",
            News::SaveFailed { .. } => "unsaved",
        }
    }

    /// What two of one event have in common, if the second is a repeat.
    fn subject(&self) -> String {
        match self {
            News::Waiting { code, .. } => (*code).to_owned(),
            News::LimitReached(finding) => finding.message.clone(),
            News::Leaked(labels) => format!("{labels:?}"),
            News::Tripped | News::SaveFailed { .. } => String::new(),
        }
    }

    fn rule(&self) -> Option<&str> {
        match self {
            News::Waiting { finding, .. } | News::LimitReached(finding) => Some(finding.rule.as_str()),
            News::Leaked(_) => Some(Rule::OutputLeaked.id()),
            News::Tripped => Some(Rule::HookTripwire.id()),
            News::SaveFailed { .. } => None,
        }
    }
}

/// Sends a notice, unless there is no notifier, the call is made up, or the notice is folded.
pub fn send(news: &News<'_>, occasion: &Occasion<'_>) {
    let Occasion { id, policy, host, .. } = occasion;
    if policy.notifiers().next().is_none() || state::leaves_no_trace(host) {
        return;
    }
    let turn = folding::claim(host, id, news.event(), &news.subject());
    if turn == Turn::Fold {
        return;
    }
    let mut notice = compose(news, occasion);
    if turn == Turn::SendAsLast {
        notice.message += &format!(" (more like this are held back for up to {BURST_MINUTES} minutes)");
    }
    if cfg!(target_os = "linux") && host.is_in_sandbox() {
        hand_to_judge(&notice)
    } else {
        deliver(&notice, policy, host)
    }
}

/// Sends what a hook inside the wall has handed over. Anything but a notice of the usual size is dropped.
#[cfg(unix)]
pub fn pass_on(json: &str, policy: &Policy<'_>, host: &Host) {
    const MOST_BYTES: usize = 4000;
    if let Some(notice) = serde_json::from_str(json).ok().filter(|_| json.len() <= MOST_BYTES) {
        deliver(&notice, policy, host);
    }
}

fn compose(news: &News<'_>, Occasion { agent, id, policy, host, call }: &Occasion<'_>) -> Notice {
    let mut masker = Masker::new(host, policy, Vec::new());
    let redactor = || {
        let redactor = Redactor::new(host, call.map(|it| it.seen), limits::LOG_LINE_BYTES);
        redactor.knowing(call.map_or(&[], |it| it.secrets))
    };
    // A text is cut last, since half a secret would not be recognised.
    let mut finish = |redacted: String| match masker.mask(&text::to_bytes(&redacted)) {
        Some(masked) => shown(&text::clean(&masked)),
        None => shown(&redacted),
    };
    let described = call.map(|Logged { call, .. }| {
        let mut redactor = redactor();
        let acts = call.acts.iter().map_while(|act| redactor.act(&recorded_act::without_contents(act)));
        let parts = Vec::from_iter(acts.map(|act| act.describe()));
        finish(if parts.is_empty() { call.tool.to_string() } else { parts.join(", ") })
    });
    let project = shown(host.project.name());
    let message = match news {
        News::Waiting { code, .. } => {
            format!(
                "A call in {project} waits for `drystone approve {code}`: {}",
                described.as_deref().unwrap_or_default()
            )
        }
        News::LimitReached(finding) => format!("Calls in {project} are refused. {}", shown(&finding.message)),
        News::Leaked(labels) => {
            format!("A secret in {project} could not be masked, so rotate it: {}", shown(&text::some_of(*labels)))
        }
        News::Tripped => format!("Hidden content in {project} has got out: a result held the marker of a decoy"),
        News::SaveFailed { cause } => {
            format!("The work in {project} could not be saved before a call: {}", finish(redactor().text(cause)))
        }
    };
    Notice {
        version: VERSION,
        event: news.event().to_owned(),
        message,
        time: log::now(),
        project: shown(host.project.as_str()),
        agent: (*agent).to_owned(),
        session: id.session.as_deref().map(shown),
        rule: news.rule().map(shown),
        call: described,
        code: if let News::Waiting { code, .. } = news { Some((*code).to_owned()) } else { None },
    }
}

/// On one line, with no control characters, and in about [`TEXT_BYTES`].
fn shown(words: &str) -> String {
    let whole = text::show(words, TEXT_BYTES);
    if whole.len() <= TEXT_BYTES { whole } else { format!("{}…", &whole[..whole.floor_char_boundary(TEXT_BYTES)]) }
}

fn deliver(notice: &Notice, policy: &Policy<'_>, host: &Host) {
    let input = serde_json::json!(notice).to_string() + "\n";
    for notifier in policy.notifiers() {
        // There is nobody to tell that the user cannot be told. `doctor` names a notifier that is missing.
        let _ = notifier.start(host, &notice.message, input.as_bytes());
    }
}

/// A notifier that was started from inside the wall would be held to the agent's limits.
fn hand_to_judge(notice: &Notice) {
    let Ok(binary) = agent::own_binary() else { return };
    let mut command = Command::new(&*binary.to_os());
    command.arg(NOTICE_OPTION).arg(serde_json::json!(notice).to_string());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The judge knows the hook's child by its parent, which must still be there. It does not wait for the notifier.
    let _ = command.status();
}
