//! What has changed in one file, for `undo`, `rewind` and `report`.

use crate::mask::Masker;
use similar::{ChangeTag, TextDiff};

use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::file::secret_name;
use crate::state::history::{Content, Store, Target, Version};

/// Characters of one line of a diff.
const WIDTH: usize = 500;
/// The search for the shortest diff is given up after this long, and a longer one is shown.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(200);

pub struct Diff {
    /// How many lines were added and removed, if both sides are text.
    pub counts: Option<(usize, usize)>,
    /// In the unified format, safe to print. Or one line in brackets that says why there are none.
    pub lines: Vec<String>,
}

/// Compares versions. An agent may run the commands that show the result, so the policy holds for it.
pub struct Differ<'h> {
    store: Option<&'h Store>,
    /// `None` if it does not load, and then no content is shown.
    policy: Option<&'h Policy<'h>>,
    masker: Option<Masker<'h>>,
}

impl<'h> Differ<'h> {
    pub fn new(host: &'h Host, policy: Option<&'h Policy<'h>>, store: Option<&'h Store>) -> Differ<'h> {
        Differ { store, policy, masker: policy.map(|policy| Masker::new(host, policy, Vec::new())) }
    }

    pub fn between(&mut self, path: &RealPath, old: Option<&Version>, new: Option<&Version>) -> Diff {
        let texts = self.text(old).and_then(|old| Ok((old, self.text(new)?)));
        self.of_texts(path, texts)
    }

    /// How many lines were added and removed, if both sides are text.
    pub fn counts(&self, old: Option<&Version>, new: Option<&Version>) -> Option<(usize, usize)> {
        Some(counts(&compare(&self.text(old).ok()?, &self.text(new).ok()?)))
    }

    /// From what is on the disk now to what a restore would put there.
    pub fn to(&mut self, host: &Host, path: &RealPath, target: &Target) -> Diff {
        let now = match host.link(path) {
            Some(target) => Ok(target.as_str().to_owned()),
            None if host.kind(path).is_none() => Ok(String::new()),
            None => host.read(path).ok_or_else(|| "too large to show, or no file".to_owned()).and_then(as_lines),
        };
        let new = match target {
            Target::Merged { bytes, .. } => as_lines(text::clean(bytes)),
            target => self.text(target.version()),
        };
        let texts = now.and_then(|now| Ok((now, new?)));
        self.of_texts(path, texts)
    }

    /// The text of one of the project's own files, unless it is hidden or secret.
    pub fn open_text(&self, path: &RealPath, version: Option<&Version>) -> Option<String> {
        self.policy.filter(|policy| !policy.is_sealed(path) && !policy.is_dependency(path))?;
        self.text(version).ok()
    }

    fn text(&self, version: Option<&Version>) -> Result<String, String> {
        let Some(version) = version else { return Ok(String::new()) };
        if matches!(version.content, Content::Unsaved(_)) {
            return Err("not saved".to_owned());
        } else if version.stamp.size > limits::FILE_BYTES && !version.is_folder() {
            return Err("too large to show".to_owned());
        }
        as_lines(text::clean(&self.store.ok_or("not saved")?.read(version).map_err(|cause| cause.to_string())?))
    }

    fn of_texts(&mut self, path: &RealPath, texts: Result<(String, String), String>) -> Diff {
        let (old, new) = match texts {
            Ok(texts) => texts,
            Err(why) => return Diff { counts: None, lines: vec![format!("({})", text::show(&why, WIDTH))] },
        };
        let diff = compare(&old, &new);
        let counts = Some(counts(&diff));
        // The file may be gone, so its name must be enough to make it a secret.
        if secret_name(path.name()).is_some() || self.policy.is_none_or(|policy| policy.is_sealed(path)) {
            return Diff { counts, lines: vec!["(the content is hidden or secret)".to_owned()] };
        }
        let unified = diff.unified_diff().to_string();
        let masked = self.masker.as_mut().and_then(|masker| masker.mask(&text::to_bytes(&unified)));
        let unified = masked.map_or(unified, |masked| text::clean(&masked).into_string());
        Diff { counts, lines: unified.lines().map(|line| text::show(&line.replace('\t', "    "), WIDTH)).collect() }
    }
}

fn compare<'t>(old: &'t str, new: &'t str) -> TextDiff<'t, 't, str> {
    TextDiff::configure().timeout(PATIENCE).diff_lines(old, new)
}

fn counts(diff: &TextDiff<'_, '_, str>) -> (usize, usize) {
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    (count(ChangeTag::Insert), count(ChangeTag::Delete))
}

fn as_lines(content: text::Text) -> Result<String, String> {
    if content.contains('\0') { Err("binary".to_owned()) } else { Ok(content.into_string()) }
}
