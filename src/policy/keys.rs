//! Which variables a command gets in the sandbox.
//!
//! A variable must get past two checks. If it is secret, a trusted layer has to list it. And each layer that has
//! `keys.only` has to list it, unless programs need it in order to run.

use super::Policy;
use super::entry::Entry;
use super::layer::Layer;
use crate::agent;
use crate::model::names::OWN_VARIABLES;
use crate::model::text::Text;
use crate::pattern::address::{self, Address};
use crate::pattern::glob;
use crate::secrets::login;

/// They say who and where the user is, and where tools are installed. None is for logging in to anything.
#[rustfmt::skip]
const NEEDED_TO_RUN: &[&str] = &[
    // The account and the shell.
    "HOME", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL", "SHLVL", "USER", "_", "BASH_ENV", "ZDOTDIR",
    "TEMP", "TMP", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_DATA_DIRS", "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "__CF_USER_TEXT_ENCODING",
    // The language and the terminal.
    "LANG", "LANGUAGE", "LC_ADDRESS", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
    "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME", "LOCALE_ARCHIVE", "TZ",
    "CI", "COLORTERM", "COLUMNS", "EDITOR", "LINES", "NO_COLOR", "PAGER", "TERM", "TERMINFO", "TERMINFO_DIRS", "VISUAL",
    // The way to the network.
    "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "all_proxy", "http_proxy", "https_proxy", "no_proxy",
    "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    // git.
    "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_NAME", "GIT_EDITOR", "GIT_EXEC_PATH",
    "GIT_PAGER", "GIT_TERMINAL_PROMPT",
    // Libraries and compilers.
    "CC", "CPATH", "CXX", "DEVELOPER_DIR", "DYLD_FALLBACK_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "FC", "LD_LIBRARY_PATH",
    "LIBRARY_PATH", "PKG_CONFIG_PATH", "SDKROOT",
    // Toolchains, and the managers of their versions.
    "ANDROID_HOME", "ASDF_DATA_DIR", "ASDF_DIR", "BUN_INSTALL", "CARGO_HOME", "CARGO_TARGET_DIR", "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX", "DOTNET_ROOT", "GEM_HOME", "GEM_PATH", "GOCACHE", "GOMODCACHE", "GOPATH", "GOROOT", "GRADLE_USER_HOME",
    "JAVA_HOME", "MAMBA_ROOT_PREFIX", "MISE_DATA_DIR", "NODE_PATH", "NVM_DIR", "PERL5LIB", "PNPM_HOME", "PYENV_ROOT",
    "PYENV_VERSION", "PYTHONHOME", "PYTHONPATH", "RBENV_ROOT", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "VIRTUAL_ENV", "VOLTA_HOME",
];

/// Whether `keys.only` lets a variable through unlisted. A secret one, such as a proxy with a login, is still withheld.
pub fn is_needed_to_run(name: &str) -> bool {
    NEEDED_TO_RUN.contains(&name) || OWN_VARIABLES.contains(&name) || agent::names_a_place(name)
}

/// Whether a layer's `keys.only` keeps a variable out.
pub(super) fn leaves_out(layer: &Layer, name: &str) -> bool {
    layer.only_keys.as_ref().is_some_and(|entries| !lists(entries, name) && !is_needed_to_run(name))
}

fn lists(entries: &[Entry], name: &str) -> bool {
    entries.iter().any(|entry| glob::matches(&entry.text, name))
}

fn is_local_login(value: &str) -> bool {
    login::password_in(value).is_some()
        && matches!(Address::parse(value), Address::Host { name, .. } if address::is_loopback(&name))
}

impl Policy<'_> {
    /// The variables that the sandbox keeps from a command. A login to this machine does not count as secret.
    pub fn withheld_variables(&self) -> Vec<&Text> {
        let classifier = self.classifier();
        let is_kept_secret = |name: &str, value: &str| {
            classifier.is_secret(name, value) && !self.passes_key(name) && !is_local_login(value)
        };
        let withheld = self.host.vars().filter(|(name, value)| !self.admits(name) || is_kept_secret(name, value));
        withheld.map(|(name, _)| name).collect()
    }

    /// Whether a variable is listed, and so gets into the sandbox even if it is secret.
    pub fn passes_key(&self, name: &str) -> bool {
        let mut trusted = self.layers.iter().filter(|layer| layer.trusted);
        self.admits(name)
            && trusted.any(|layer| {
                lists(&layer.passed_keys, name) || lists(layer.only_keys.as_deref().unwrap_or_default(), name)
            })
    }

    /// Whether any layer has `keys.only`.
    pub fn has_only_keys(&self) -> bool {
        self.layers.iter().any(|layer| layer.only_keys.is_some())
    }

    /// Whether a variable gets past every `keys.only`.
    fn admits(&self, name: &str) -> bool {
        !self.layers.iter().any(|layer| leaves_out(layer, name))
    }
}
