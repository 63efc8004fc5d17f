//! git's settings, from the repository's and the user's config files. Where those lead to others, git is asked.

use std::rc::Rc;

use super::Repository;
use super::program::Reply;
use crate::host::Host;
use crate::model::answer::CannotSay;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::{self, Text};

/// Where the builds of git that are in common use have their system-wide settings.
#[cfg(unix)]
const SYSTEM_FILES: [&str; 3] = ["/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"];
#[cfg(windows)]
const SYSTEM_FILES: [&str; 1] = ["C:/Program Files/Git/etc/gitconfig"];

/// One value, as `git config` lists it.
pub(super) struct Setting {
    /// Such as `file:.git/config`.
    pub origin: String,
    pub key: String,
    pub value: String,
}

/// One config file. It is empty if it is missing or cannot be read.
pub(super) struct File {
    source: Text,
    /// Most questions are settled by a word that is nowhere in the file, which spares parsing it.
    lowercase: String,
}

impl File {
    fn mentions(&self, word: &str) -> bool {
        self.lowercase.contains(&word.to_lowercase())
    }

    fn value(&self, key: &str) -> Option<Text> {
        self.values(key).pop()
    }

    fn values(&self, key: &str) -> Vec<Text> {
        let is_mentioned = key.rsplit('.').next().is_some_and(|name| self.mentions(name));
        let all = if is_mentioned { settings_in(&self.source) } else { Vec::new() };
        all.into_iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| Text::with_gaps(value))
            .collect()
    }
}

/// The keys and values in the text of a config file. A key that stands alone is `true`.
pub fn settings_in(source: &str) -> Vec<(String, String)> {
    let (bytes, about) = (text::to_bytes(source), gix_config::file::Metadata::api());
    let Ok(parsed) = gix_config::File::from_bytes_no_includes(&bytes, about, Default::default()) else {
        return Vec::new();
    };
    let mut settings = Vec::new();
    for section in parsed.sections() {
        let header = section.header();
        let start = [Some(header.name()), header.subsection_name()]
            .into_iter()
            .flatten()
            .map(|name| format!("{}.", text::clean(&**name)));
        let start = String::from_iter(start);
        for name in std::collections::BTreeSet::from_iter(section.value_names().map(|name| name.to_string())) {
            let values = section.values(&name).into_iter().map(|value| text::clean(&value[..]).into_string());
            let is_bare = section.value_implicit(&name) == Some(None);
            settings.extend(
                values.chain(is_bare.then(|| "true".to_owned())).map(|value| (format!("{start}{name}"), value)),
            );
        }
    }
    settings
}

impl Host {
    /// Every value of a setting for git when it is run in `folder`, with the one that counts last.
    pub fn git_settings(&self, folder: &RealPath, key: &str) -> Vec<Text> {
        let repository = self.repository(folder);
        let files = self.users_git_configs().into_iter().rev().chain(repository.as_ref().map(Repository::config_file));
        let files = Vec::from_iter(files.map(|file| self.git_config(&file)));
        let leads_on = files.iter().any(|file| file.mentions("[include") || file.mentions("worktreeConfig"));
        match repository.filter(|_| leads_on).and_then(|git| git.ask(&git.root, &["config", "-z", "--list"]).ok()) {
            Some(listing) => {
                let all = listing.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
                all.filter(|(name, _)| name.eq_ignore_ascii_case(key))
                    .map(|(_, value)| Text::with_gaps(value))
                    .collect()
            }
            None => files.iter().flat_map(|file| file.values(key)).collect(),
        }
    }

    /// The value that the variables, or else those files themselves, have. This never starts git.
    pub(super) fn git_setting(&self, folder: &RealPath, key: &str) -> Option<Text> {
        let count = self.var("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let keys = (0..count).map_while(|number: usize| Some((number, self.var(&format!("GIT_CONFIG_KEY_{number}"))?)));
        if let Some((number, _)) = keys.filter(|(_, name)| name.eq_ignore_ascii_case(key)).last() {
            return self.var(&format!("GIT_CONFIG_VALUE_{number}")).cloned();
        }
        let own = self.repository(folder).map(|repository| repository.config_file());
        own.into_iter().chain(self.users_git_configs()).find_map(|file| self.git_config(&file).value(key))
    }

    fn users_git_configs(&self) -> Vec<WrittenPath> {
        match self.own_view().var("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![WrittenPath::from(file.clone()).respelled().absolute(&self.project)],
            None => vec![self.home.join(".gitconfig"), self.users_git_folder().join("config")],
        }
    }

    /// The user's and the system's files, wherever a variable may point git instead.
    pub(super) fn usual_git_configs(&self) -> Vec<WrittenPath> {
        let own = [".gitconfig", ".config/git/config"].map(|name| self.home.join(name));
        own.into_iter().chain(SYSTEM_FILES.map(WrittenPath::clean)).collect()
    }

    /// It is the same on every platform.
    fn users_git_folder(&self) -> WrittenPath {
        self.folder_var("XDG_CONFIG_HOME").unwrap_or_else(|| self.home.join(".config")).join("git")
    }

    fn git_config(&self, file: &WrittenPath) -> Rc<File> {
        let mut configs = self.git.configs.borrow_mut();
        let read = || {
            let source = self.read(&self.real(file)).unwrap_or_default();
            Rc::new(File { lowercase: source.to_lowercase(), source })
        };
        configs.entry(file.clone()).or_insert_with(read).clone()
    }
}

impl Repository<'_> {
    fn config_file(&self) -> WrittenPath {
        self.common_folder().join("config")
    }

    /// The addresses of the remotes that its own config file has.
    pub fn remote_addresses(&self) -> Vec<String> {
        let is_address = |key: &str| key.starts_with("remote.") && key.to_lowercase().ends_with("url");
        let settings = settings_in(&self.host.git_config(&self.config_file()).source);
        settings.into_iter().filter(|(key, _)| is_address(key)).map(|(_, address)| address).collect()
    }

    /// The user's ignore file for all repositories.
    pub fn global_ignore_file(&self) -> WrittenPath {
        self.global_file("core.excludesFile", "ignore")
    }

    pub(super) fn global_attributes_file(&self) -> WrittenPath {
        self.global_file("core.attributesFile", "attributes")
    }

    fn global_file(&self, key: &str, usual_name: &str) -> WrittenPath {
        match self.host.git_setting(&self.root, key) {
            Some(named) => WrittenPath::from(named).expand_home(&self.host.home).absolute(&self.root),
            None => self.host.users_git_folder().join(usual_name),
        }
    }

    pub(super) fn hash_kind(&self) -> gix_hash::Kind {
        match self.host.git_config(&self.config_file()).value("extensions.objectFormat") {
            Some(name) if name == "sha256" => gix_hash::Kind::Sha256,
            _ => gix_hash::Kind::Sha1,
        }
    }

    /// Whether any of git's settings could name a filter or a hook.
    pub(super) fn may_name_programs(&self) -> bool {
        let host = self.host;
        let has_variables = host.own_view().vars().any(|(name, _)| name.starts_with("GIT_CONFIG_"));
        let is_unreadable = host.git_config(&self.config_file()).source.is_empty();
        let mut files = [self.config_file()]
            .into_iter()
            .chain(host.own_view().users_git_configs())
            .chain(SYSTEM_FILES.map(WrittenPath::clean));
        let leads_to_one = |file: WrittenPath| {
            let config = host.git_config(&file);
            ["filter", "[hook", "include", "worktreeConfig"].iter().any(|word| config.mentions(word))
        };
        has_variables || is_unreadable || files.any(leads_to_one)
    }

    /// The settings of every filter, and those that say when a hook runs. The one that counts is last.
    pub(super) fn program_settings(&self) -> Result<Vec<Setting>, CannotSay> {
        if !self.may_name_programs() {
            return Ok(Vec::new());
        }
        let question = ["config", "-z", "--show-origin", "--get-regexp", r"^filter\.|^hook\..*\.event$"];
        let listing = match self.reply(&self.root, &question) {
            Reply::Output(listing) => listing,
            Reply::No => return Ok(Vec::new()),
            Reply::CannotSay => return Err(CannotSay),
        };
        let fields = Vec::from_iter(listing.split_terminator('\0'));
        let settings = fields.chunks_exact(2).map(|about| {
            let (key, value) = about[1].split_once('\n').unwrap_or((about[1], ""));
            Setting { origin: about[0].into(), key: key.into(), value: value.into() }
        });
        Ok(settings.collect())
    }
}
