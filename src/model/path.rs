//! Paths, and the only code that knows what separates their parts and what a root looks like.
//!
//! A path may hold any bytes, and gaps. A [`WrittenPath`] is spelled as somebody wrote it. A [`RealPath`] is absolute and
//! has had its links followed, so that comparing two of them means something. Only the host makes one.
//!
//! The free functions do the same work on a mere word of a command, as `basename` does, and on the relative paths that
//! [`WrittenPath::within`] gives.
//!
//! On Windows a root is `C:/` or `//server/share`, and [`windows`] brings the other spellings to that form.

use std::borrow::Cow;
use std::path::Path;

use super::text::{self, Outside, Text};
use super::{limits, windows};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct WrittenPath(Text);

/// Its last component may still be a link, if the operation would not follow it. It is absolute, unless it starts with a
/// gap. Any real path is also a way to write that path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct RealPath(WrittenPath);

impl From<Text> for WrittenPath {
    fn from(text: Text) -> WrittenPath {
        WrittenPath(text)
    }
}

impl WrittenPath {
    /// A path from outside, or a literal.
    pub fn clean<'a>(outside: impl Into<Outside<'a>>) -> WrittenPath {
        WrittenPath(text::clean(outside)).respelled()
    }

    /// The same path, with the separators and the root that drystone uses. Only Windows has others.
    pub fn respelled(self) -> WrittenPath {
        if cfg!(windows) { WrittenPath::with_gaps(windows::respell(&self.0)) } else { self }
    }

    /// A path that is a piece of a [`Text`]. See [`Text::with_gaps`].
    pub fn with_gaps(pieces: impl Into<String>) -> WrittenPath {
        WrittenPath(Text::with_gaps(pieces))
    }

    /// Its spelling, to match a pattern against or to put into a command.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_text(&self) -> Text {
        self.0.clone()
    }

    /// Its true bytes, for a system call.
    pub fn to_os(&self) -> Cow<'_, Path> {
        match text::to_os(&self.0) {
            Cow::Borrowed(bytes) => Cow::Borrowed(Path::new(bytes)),
            Cow::Owned(bytes) => Cow::Owned(bytes.into()),
        }
    }

    /// The whole path, safe to print.
    pub fn show(&self) -> String {
        text::show(&self.0, limits::PATH_BYTES)
    }

    pub fn is_absolute(&self) -> bool {
        is_absolute(&self.0)
    }

    pub fn is_root(&self) -> bool {
        self.is_absolute() && self.0 == root(&self.0)
    }

    /// See [`text::is_known`].
    pub fn is_known(&self) -> bool {
        text::is_known(&self.0)
    }

    /// See [`text::is_resolved`].
    pub fn is_resolved(&self) -> bool {
        text::is_resolved(&self.0)
    }

    pub fn name(&self) -> &str {
        name(&self.0)
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &str> {
        components(&self.0)
    }

    pub fn parent(&self) -> WrittenPath {
        WrittenPath::with_gaps(parent(&self.0))
    }

    /// `relative` is a literal or a piece of a [`Text`].
    pub fn join(&self, relative: &str) -> WrittenPath {
        WrittenPath::with_gaps(join(&self.0, relative))
    }

    /// The path from the root, for a process whose folder is `cwd`.
    pub fn absolute(&self, cwd: &WrittenPath) -> WrittenPath {
        WrittenPath::with_gaps(absolute(&cwd.0, &self.0))
    }

    pub fn expand_home(&self, home: &WrittenPath) -> WrittenPath {
        WrittenPath::with_gaps(expand_home(&home.0, &self.0))
    }

    pub fn normalized(&self) -> WrittenPath {
        WrittenPath::with_gaps(normalize(&self.0))
    }

    /// The path as seen from `folder`, if it is inside it. The folder itself gives the empty string.
    pub fn within(&self, folder: &WrittenPath) -> Option<&str> {
        within(&self.0, &folder.0)
    }

    /// Whether it is `folder` or lies below it.
    pub fn is_within(&self, folder: &WrittenPath) -> bool {
        self.within(folder).is_some()
    }

    /// Whether either is within the other.
    pub fn overlaps(&self, other: &WrittenPath) -> bool {
        self.is_within(other) || other.is_within(self)
    }

    /// Whether whole components, such as `.git/hooks`, stand anywhere in it.
    pub fn has_components(&self, wanted: &str) -> bool {
        let (path, wanted) = (comparable(self.as_str()), comparable(wanted));
        // `contains` is far quicker than setting up a search, and mostly settles it.
        path.contains(&*wanted)
            && path.match_indices(&*wanted).any(|(start, _)| {
                let (before, after) = (&path[..start], &path[start + wanted.len()..]);
                (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'))
            })
    }
}

impl RealPath {
    pub fn root() -> RealPath {
        RealPath(WrittenPath::clean(ROOT))
    }

    /// For a path that has no links by the way it was obtained: from the kernel, from git, or on another machine.
    pub fn assume(resolved: WrittenPath) -> RealPath {
        RealPath(resolved)
    }

    pub fn written(&self) -> &WrittenPath {
        &self.0
    }

    pub fn parent(&self) -> RealPath {
        RealPath(self.0.parent())
    }

    /// An entry of this folder, or a path below it that is known to pass through no link.
    pub fn child(&self, name: &str) -> RealPath {
        RealPath(self.0.join(name))
    }

    /// The path and each folder above it, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = RealPath> {
        ancestors(self.as_str()).map(|folder| RealPath(WrittenPath::with_gaps(folder)))
    }
}

impl std::ops::Deref for RealPath {
    type Target = WrittenPath;

    fn deref(&self) -> &WrittenPath {
        &self.0
    }
}

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A disk or partition.
    BlockDevice,
    /// A terminal, FIFO or socket: opening it could wait for ever.
    Other,
}

/// What becomes of a link at the very end of a path. `cat` follows it, and `rm` does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    Follow,
    Keep,
}

/// A path under both of its names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Located {
    /// As the command spelled it, from the root and less `.` and `..`.
    pub written: WrittenPath,
    pub real: RealPath,
    /// What is there now, or will be once the earlier commands of the call have run.
    pub kind: Option<Kind>,
}

impl Located {
    /// The real name, and then the written one if it differs.
    pub fn names(&self) -> impl Iterator<Item = &WrittenPath> {
        std::iter::once(self.real.written()).chain((self.written != *self.real).then_some(&self.written))
    }

    /// A path that has only one name.
    pub fn at(real: RealPath, kind: Option<Kind>) -> Located {
        Located { written: real.written().clone(), real, kind }
    }
}

const ROOT: &str = "/";

pub fn is_absolute(path: &str) -> bool {
    if cfg!(windows) { windows::is_absolute(path) } else { path.starts_with(ROOT) }
}

/// The root that a path starts with. A relative path has none.
pub fn root(path: &str) -> &str {
    if cfg!(windows) { windows::root(path) } else { &path[..usize::from(path.starts_with(ROOT))] }
}

/// A name or a path as it is compared with one of drystone's own. Windows and macOS take `A` and `a` for the same.
pub fn comparable(path: &str) -> Cow<'_, str> {
    if cfg!(any(windows, target_os = "macos")) { Cow::Owned(path.to_ascii_lowercase()) } else { Cow::Borrowed(path) }
}

/// The folders in a value of `PATH`.
pub fn in_list(list: &str) -> impl Iterator<Item = &str> {
    list.split(if cfg!(windows) { ';' } else { ':' })
}

/// The names in a path, with `.` and `..` as they stand.
pub fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// Whether it ends in a separator, which makes the kernel follow a link there and expect a folder.
pub fn ends_as_folder(path: &str) -> bool {
    path.ends_with('/')
}

/// What follows `/proc/PID` in a path. These entries describe the command, so the hook must not look at its own.
pub fn process_entry(real: &str) -> Option<&str> {
    let rest = real.strip_prefix("/proc/")?;
    let (process, entry) = rest.split_once('/').unwrap_or((rest, ""));
    let is_process =
        matches!(process, "self" | "thread-self") || process.chars().all(|c| c.is_ascii_digit() || text::is_gap(c));
    is_process.then_some(entry)
}

/// `path` from the root. One that starts with an unknown stretch could be anywhere, so it stays as it is.
pub fn absolute(cwd: &str, path: &str) -> String {
    let anywhere = path.starts_with(text::is_gap) && !path.starts_with(text::NAME);
    let full = if is_absolute(path) || anywhere { path.to_owned() } else { join(cwd, path) };
    if cfg!(windows) { windows::respell(&full) } else { full }
}

/// `path` with `home` in place of a leading `~`. `~user` is another's home, and stays.
pub fn expand_home(home: &str, path: &str) -> String {
    let is_from_home = within(path, "~").is_some() || (cfg!(windows) && path.starts_with("~\\"));
    if is_from_home { [home, &path[1..]].concat() } else { path.to_owned() }
}

/// Removes `.`, `..` and repeated slashes without looking at the disk.
pub fn normalize(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    let root = root(path);
    for part in path[root.len()..].split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_none_or(|last| text::is_resolved(last) && *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if root.is_empty() || parts.is_empty() { root.to_owned() + &parts.join("/") } else { join(root, &parts.join("/")) }
}

pub fn join(folder: &str, name: &str) -> String {
    [folder, if folder.ends_with('/') { "" } else { "/" }, name].concat()
}

/// The last component, as `basename` gives it.
pub fn name(path: &str) -> &str {
    let is_separator = |c| c == '/' || (cfg!(windows) && c == '\\');
    path.trim_end_matches(is_separator).rsplit(is_separator).next().unwrap_or_default()
}

/// All but the last component, as `dirname` gives it.
pub fn parent(path: &str) -> &str {
    let root = root(path);
    match path.trim_end_matches('/').rsplit_once('/').map(|(parent, _)| parent.trim_end_matches('/')) {
        Some(parent) if parent.len() > root.len() => parent,
        _ if root.is_empty() => ".",
        _ => root,
    }
}

/// `path` as seen from `folder`, if it is inside it. The folder itself gives the empty string.
pub fn within<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let folder = folder.trim_end_matches('/');
    let (start, rest) = path.split_at_checked(folder.len())?;
    if start != folder && !(cfg!(windows) && start.eq_ignore_ascii_case(folder)) {
        return None;
    }
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// An absolute path and each folder above it, nearest first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| {
        (path.len() > root(path).len() && path.contains('/')).then(|| parent(path))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_a_path() {
        assert_eq!([parent("a"), parent("/a"), parent("a/b/"), parent("/")], [".", "/", "a", "/"]);
        assert_eq!([within("/a/b", "/a"), within("/a", "/a"), within("/ab", "/a")], [Some("b"), Some(""), None]);
        assert_eq!(ancestors("/a/b").collect::<Vec<_>>(), ["/a/b", "/a", "/"]);
    }

    #[test]
    fn a_path_keeps_bytes_that_are_not_text() {
        let path = WrittenPath::clean(&b"/caf\xe9"[..]).join("menu");
        assert_eq!(path.to_os().as_os_str().as_encoded_bytes(), b"/caf\xe9/menu");
        assert_eq!(path.show(), "/caf\\xe9/menu");
        assert_ne!(path, WrittenPath::clean(&b"/caf\xe8/menu"[..]));
    }
}
