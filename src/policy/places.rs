//! What kind of place a path is: the tables behind the built-in rules about paths. No verdicts.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::host::{Host, Kind, POLICY_NAME};
use crate::journal::snapshot;
use crate::{glob, path, words};

pub const SYSTEM_FOLDER: &str = "/etc/drystone";

/// A table of [`words`] that are names or paths.
#[derive(Clone, Copy)]
struct Names(&'static str);

impl Names {
    fn iter(self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace()
    }

    fn has(self, name: &str) -> bool {
        words::has(self.0, name)
    }

    /// The start of `relative` that is in the table. A `*` stands for part of one component.
    fn prefix_of(self, relative: &str) -> Option<&str> {
        let first = relative.split('/').next().filter(|first| self.0.contains(first))?;
        self.iter().filter(|entry| entry.starts_with(first)).find_map(|entry| {
            let depth = entry.matches('/').count();
            let start = &relative[..relative.match_indices('/').nth(depth).map_or(relative.len(), |(end, _)| end)];
            glob::matches(entry, start).then_some(start)
        })
    }
}

const SYSTEM_TREES: Names = Names(
    "/ /Applications /Library /System /Users /Volumes /bin /boot /dev /etc /home /lib /lib32 /lib64 /media /mnt /nix
     /nix/store /opt /opt/homebrew /private /private/etc /private/var /proc /root /run /sbin /snap /srv /sys /usr
     /usr/bin /usr/include /usr/lib /usr/lib64 /usr/libexec /usr/local /usr/sbin /usr/share /var /var/lib",
);

/// Trees that hold the system's programs and the kernel's files, and nobody's secrets.
const INSTALLED: Names = Names("/System /bin /dev /lib /lib64 /nix /proc /sbin /snap /sys /usr");

const TEMP: Names = Names("/dev/shm /private/tmp /private/var/folders /private/var/tmp /tmp /var/folders /var/tmp");

/// Below `/dev/`.
const STREAMS: Names = Names("console fd fd/* full null ptmx pts/* random std* tcp/* tty* udp/* urandom zero");
const RAW_DEVICES: Names = Names(
    "disk* dm-* hd[a-z]* kmem loop[0-9]* mapper/* md[0-9/]* mem mmcblk* mtd* nbd* nvme* port rdisk* root sd* vd* xvd*",
);

/// From home.
const CREDENTIALS: Names = Names(
    ".aws .azure .bundle/credentials .cache/huggingface/stored_tokens .cache/huggingface/token .cargo/credentials
     .cargo/credentials.toml .claude/.credentials.json .codex/auth.json .composer/auth.json .config/age/keys.txt
     .config/composer/auth.json .config/containers/auth.json .config/cursor/auth.json .config/doctl/config.yaml
     .config/gcloud .config/gh/hosts.yml .config/git/credentials .config/github-copilot/apps.json
     .config/github-copilot/hosts.json .config/glab-cli/config.yml .config/helm/registry/config.json .config/hub
     .config/op .config/pypoetry/auth.toml .config/rclone/rclone.conf .config/sops/age .databrickscfg
     .docker/config.json .fly/config.yml .gem/credentials .gemini/mcp-oauth-tokens.json .gemini/oauth_creds.json
     .git-credentials .gnupg .huggingface/token .kaggle/kaggle.json .kube .local/share/gem/credentials
     .local/share/keyrings .local/share/kwalletd .local/share/opencode/auth.json .m2/settings-security.xml
     .my.cnf .mylogin.cnf .netrc .npmrc .oci .password-store .pgpass .pulumi/credentials.json .pypirc .s3cfg .ssh
     .terraform.d/credentials.tfrc.json .vault-token Library/Keychains",
);

/// Inside a credential store, what holds no secret and may be read.
const PUBLIC: Names = Names(
    ".aws/cli/alias .aws/config .azure/config .config/gcloud/active_config .config/gcloud/configurations
     .config/gcloud/logs .gnupg/*.conf .gnupg/pubring.* .kube/cache .ssh/*.pub .ssh/*/*.pub .ssh/allowed_signers
     .ssh/authorized_keys* .ssh/config .ssh/config.d .ssh/known_hosts*",
);

/// From home: caches, and the clients' own notes and plans.
const SCRATCH: Names = Names(
    ".bun/install/cache .cache .cargo/git .cargo/registry .ccache .claude/agent-memory .claude/plans
     .claude/projects/*/*/tool-results .claude/projects/*/memory .claude/tasks .claude/todos .codex/memories
     .composer/cache .conda/pkgs .copilot/session-state .cursor/plans .gemini/tmp .gradle/caches .gradle/wrapper
     .ivy2/cache .local/share/opencode/plans .local/share/opencode/tool-output .local/share/pnpm/store .m2/repository
     .node-gyp .npm .nuget/packages .pnpm-store .pub-cache .yarn/berry/cache .yarn/cache Library/Caches
     Library/Developer/Xcode/DerivedData Library/pnpm/store go/pkg",
);

/// Variables that move a folder of home elsewhere.
const RELOCATED: &[(&str, &str)] = &[
    ("CARGO_HOME", ".cargo"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("DOCKER_CONFIG", ".docker"),
    ("GNUPGHOME", ".gnupg"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
];

/// From a project or from home.
const AGENT_SETTINGS: Names = Names(
    ".claude.json .claude/hooks .claude/settings.json .claude/settings.local.json .codex/config.toml .codex/hooks.json
     .codex/rules .config/opencode/plugin .config/opencode/plugins .copilot/config.json .copilot/hooks
     .copilot/settings.json .cursor/cli-config.json .cursor/cli.json .cursor/hooks .cursor/hooks.json .gemini/policies
     .gemini/settings.json .gemini/trustedFolders.json .github/copilot/settings.json
     .github/copilot/settings.local.json .github/hooks .opencode/plugin .opencode/plugins opencode.json opencode.jsonc",
);
const MANAGED_SETTINGS: &[&str] =
    &["/Library/Application Support/ClaudeCode", "/etc/claude-code", "/etc/codex", "/etc/gemini-cli"];
const GIT_SETTINGS: Names = Names(".git/config .git/hooks");
const HISTORY: Names = Names("HEAD modules objects packed-refs refs reftable");

/// Folders that a tool fills, and can fill again.
const DEPENDENCIES: Names = Names(
    ".cache .gradle .mypy_cache .nox .pnpm-store .pytest_cache .ruff_cache .terraform .tox .venv __pycache__
     bower_components node_modules site-packages venv",
);
const BUILD_OUTPUT: Names = Names(".next .nuxt .output .svelte-kit _build build coverage dist out target");

/// Words that make a `.env` file a template or a piece of source.
const NOT_SECRET: Names =
    Names("cjs default defaults dist example examples js md mjs py rb sample schema template tmpl tpl ts");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// The project or one of its worktrees.
    Project,
    /// Temp and cache folders, and the client's notes.
    Scratch,
    Outside,
}

/// How sure a name alone makes it that a file is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretName {
    /// `.env`, `id_rsa`.
    Certain,
    /// `prod.env`, `tls.key`: as a mere word it could be something else, like `process.env`.
    Likely,
    /// `server.pem`: only the content can tell.
    Possible,
}

pub struct Places<'h> {
    pub host: &'h Host,
    roots: OnceCell<Vec<String>>,
    own: OnceCell<Vec<String>>,
}

impl<'h> Places<'h> {
    pub fn new(host: &'h Host) -> Places<'h> {
        Places { host, roots: OnceCell::new(), own: OnceCell::new() }
    }

    /// The project, and the other worktrees of its repository.
    pub fn roots(&self) -> &[String] {
        self.roots.get_or_init(|| {
            let (host, dot_git) = (self.host, path::join(&self.host.project, ".git"));
            let has_others = match host.kind(&dot_git) {
                Some(Kind::Folder) => host.kind(&path::join(&dot_git, "worktrees")).is_some(),
                kind => kind.is_some(),
            };
            let repository = has_others.then(|| host.repository(&host.project)).flatten();
            let others = repository.into_iter().flat_map(|git| git.worktrees()).filter(|root| *root != host.project);
            std::iter::once(host.project.clone()).chain(others).collect()
        })
    }

    /// The worktree with the history, if the project is a linked one.
    pub fn main_worktree(&self) -> Option<String> {
        let others = self.is_linked(&self.host.project).then(|| &self.roots()[1..])?;
        others.iter().find(|root| !self.is_linked(root)).cloned()
    }

    /// Whether a folder is the root of a linked worktree.
    pub fn is_linked(&self, folder: &str) -> bool {
        self.host.kind(&path::join(folder, ".git")) == Some(Kind::File)
            && self.roots().iter().any(|root| root == folder)
    }

    pub fn zone(&self, real: &str) -> Zone {
        let holds = |folder: &String| path::within(real, folder).is_some();
        if holds(&self.host.project) || self.roots().iter().any(holds) {
            Zone::Project
        } else if self.in_temp(real).is_some() || self.in_home(real).is_some_and(|at| SCRATCH.prefix_of(&at).is_some())
        {
            Zone::Scratch
        } else {
            Zone::Outside
        }
    }

    /// `real` as seen from the temp folder that holds it. Home is not temp, though a temp folder may be in it.
    pub fn in_temp<'p>(&self, real: &'p str) -> Option<&'p str> {
        let home = &self.host.home;
        let inside = |folder: &str| {
            let takes_in_home = path::within(home, folder).is_some() && path::within(real, home).is_some();
            path::within(real, folder).filter(|_| !takes_in_home && !is_system_tree(folder))
        };
        let named = self.host.folder_var("TMPDIR");
        named.and_then(|folder| inside(&self.host.real(folder))).or_else(|| TEMP.iter().find_map(inside))
    }

    fn relocated(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let moved = RELOCATED.iter().filter_map(|(variable, usual)| Some((self.host.var(variable)?, *usual)));
        moved.filter(|(folder, _)| folder.starts_with('/') && path::within(&self.host.home, folder).is_none())
    }

    /// A path as seen from home, under the name that it has when no variable moves it.
    fn in_home<'p>(&self, file: &'p str) -> Option<Cow<'p, str>> {
        let moved = self.relocated().find_map(|(folder, usual)| Some(path::join(usual, path::within(file, folder)?)));
        moved
            .map(|at| Cow::Owned(path::normalize(&at)))
            .or_else(|| path::within(file, &self.host.home).map(Cow::Borrowed))
    }

    /// Every place where the entries of a table may be, for this home.
    fn in_every_home(&self, table: Names) -> impl Iterator<Item = String> {
        let moved = self.relocated().flat_map(move |(folder, usual)| {
            table
                .iter()
                .filter_map(move |entry| Some(path::normalize(&path::join(folder, path::within(entry, usual)?))))
        });
        table.iter().map(|entry| path::join(&self.host.home, entry)).chain(moved)
    }

    /// The credential store that holds a path. For a read, its public files are not part of it.
    pub fn credential_store<'p>(&self, file: &'p str, changes: bool) -> Option<&'p str> {
        let relative = self.in_home(file)?;
        let below = relative.len() - CREDENTIALS.prefix_of(&relative)?.len();
        file.get(..file.len().checked_sub(below)?).filter(|_| changes || PUBLIC.prefix_of(&relative).is_none())
    }

    /// The real temp and cache folders.
    pub fn scratch_folders(&self) -> Vec<String> {
        let named = self.host.folder_var("TMPDIR").map(|folder| self.host.real(folder));
        TEMP.iter().map(str::to_owned).chain(named).chain(self.in_every_home(SCRATCH)).collect()
    }

    pub fn credential_stores(&self) -> impl Iterator<Item = String> {
        self.in_every_home(CREDENTIALS)
    }

    /// drystone's folders and its binary, as named and as they really are.
    pub fn own(&self) -> &[String] {
        self.own.get_or_init(|| {
            let binary = std::env::current_exe().ok().map(|file| file.to_string_lossy().into_owned());
            let named = [self.host.config_folder(), self.host.state_folder(), SYSTEM_FOLDER.to_owned()];
            named.into_iter().flat_map(|place| [self.host.real(&place), place]).chain(binary).collect()
        })
    }

    /// The real folder of the snapshots.
    pub fn snapshots(&self) -> String {
        self.host.real(&path::join(&self.host.state_folder(), snapshot::FOLDER))
    }

    /// The folder of the snapshots, if a real path is in it. Any other path is spared the system calls.
    pub fn in_snapshots<'p>(&self, real: &'p str) -> Option<&'p str> {
        let folder = real.contains(snapshot::FOLDER).then(|| self.snapshots())?;
        path::within(real, &folder).map(|_| &real[..folder.len()])
    }

    pub fn is_policy_name(&self, name: &str) -> bool {
        name == POLICY_NAME || (name.eq_ignore_ascii_case(POLICY_NAME) && self.host.ignores_case())
    }

    pub fn is_agent_setting(&self, file: &str) -> bool {
        let in_table = |file: &str| AGENT_SETTINGS.iter().any(|entry| has_components(file, entry));
        in_table(file)
            || MANAGED_SETTINGS.iter().any(|folder| path::within(file, folder).is_some())
            || matches!(self.in_home(file), Some(Cow::Owned(usual)) if in_table(&usual))
    }

    /// Whether a settings file is one that starts drystone's hook.
    pub fn holds_wiring(&self, real: &str) -> bool {
        let starts_hook = |after: &str| {
            let mut words = after.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "args"));
            words.next() == Some("hook")
        };
        self.host.read(real).is_some_and(|settings| settings.split("drystone").skip(1).any(starts_hook))
    }

    /// Where the settings of agents and of git, and the history, are for this project and this home.
    pub fn settings_and_history(&self) -> Vec<String> {
        let history = || HISTORY.iter().map(|name| path::join(".git", name));
        let names = || AGENT_SETTINGS.iter().chain(GIT_SETTINGS.iter()).chain([POLICY_NAME]).map(str::to_owned);
        let in_roots =
            self.roots().iter().flat_map(|root| names().chain(history()).map(|name| path::join(root, &name)));
        in_roots.chain(self.in_every_home(AGENT_SETTINGS)).collect()
    }

    /// Whether a path is a `.git` folder or a part of its history. That of a clone in a temp folder or below the project
    /// is the agent's own to remove.
    pub fn is_history(&self, real: &str) -> bool {
        let Some(dot_git) = path::ancestors(real).find(|folder| path::name(folder) == ".git") else { return false };
        let (inside, name) = (path::within(real, dot_git).unwrap_or_default(), path::name(real));
        let is_leftover = name.ends_with(".lock") || name.starts_with("tmp_") || name == ".DS_Store";
        (inside.is_empty() || (HISTORY.has(inside.split('/').next().unwrap_or_default()) && !is_leftover))
            && self.host.kind(dot_git).is_some()
            && (self.roots().iter().any(|root| root == path::parent(dot_git)) || self.zone(real) == Zone::Outside)
    }

    /// What would be lost with this folder, if that is a catastrophe.
    pub fn vital(&self, real: &str) -> Option<&'static str> {
        let holds = |place: &str| path::within(place, real).is_some();
        if is_system_tree(real) {
            Some("a system tree")
        } else if holds(&self.host.home) {
            Some("the whole home folder")
        } else {
            (holds(&self.host.project) || self.main_worktree().is_some_and(|main| holds(&main)))
                .then_some("the whole project")
        }
    }

    /// The components of a path that say something about it: those below the project, if it is in there.
    fn components<'p>(&self, real: &'p str) -> impl Iterator<Item = &'p str> {
        path::within(real, &self.host.project).unwrap_or(real).split('/')
    }

    pub fn in_dependencies(&self, real: &str) -> bool {
        self.components(real).any(|name| DEPENDENCIES.has(name))
    }

    /// Whether what is there was made by a tool or for the moment, so that losing it costs nothing.
    pub fn is_disposable(&self, real: &str) -> bool {
        self.components(real).any(|name| DEPENDENCIES.has(name) || BUILD_OUTPUT.has(name))
            || self.zone(real) == Zone::Scratch
    }

    /// Whether a file that is named `file` and lies at `real` is a project secret, and how plainly.
    pub fn secret(&self, file: &str, real: &str, kind: Option<Kind>) -> Option<SecretName> {
        let name = path::name(file);
        let in_other_case = || {
            let lowered = name.contains(|c: char| c.is_ascii_uppercase()).then(|| name.to_ascii_lowercase())?;
            secret_name(&lowered).filter(|_| self.host.ignores_case())
        };
        let by_name = secret_name(name).or_else(in_other_case).filter(|_| kind != Some(Kind::Folder))?;
        // Certificates and keys share their endings, and the armour says which this is.
        let content = (name.ends_with(".pem") || name.ends_with(".key")).then(|| self.host.read_start(real, 64 << 10));
        let is_secret = match content.flatten() {
            Some(content) if content.contains("-----BEGIN") => content.contains("PRIVATE KEY"),
            _ => by_name != SecretName::Possible,
        };
        is_secret.then_some(by_name)
    }
}

pub fn secret_name(name: &str) -> Option<SecretName> {
    let words = || name.split(['.', '-', '_']);
    let is_public = || words().any(|word| matches!(word, "pub" | "pubkey" | "public"));
    let starts = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let found = match ending {
        _ if starts(".env") || starts(".dev.vars") => SecretName::Certain,
        "" | "bak" | "old"
            if ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"].into_iter().any(starts) && !is_public() =>
        {
            SecretName::Certain
        }
        _ if stem.is_empty() => return None,
        "env" | "jks" | "p12" | "p8" | "pfx" | "ppk" => SecretName::Likely,
        "key" | "pem" if name.contains("key") || name.contains("priv") => {
            if is_public() {
                SecretName::Possible
            } else {
                SecretName::Likely
            }
        }
        "pem" => SecretName::Possible,
        _ => return None,
    };
    let is_template = words().any(|word| NOT_SECRET.has(word)) && (found == SecretName::Certain || ending == "env");
    (!is_template).then_some(found)
}

fn has_components(file: &str, components: &str) -> bool {
    file.contains(components)
        && file.match_indices(components).any(|(start, _)| {
            let (before, after) = (&file[..start], &file[start + components.len()..]);
            (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'))
        })
}

pub fn is_git_setting(file: &str) -> bool {
    GIT_SETTINGS.iter().any(|entry| has_components(file, entry)) && !file.ends_with(".sample")
}

pub fn is_system_tree(real: &str) -> bool {
    SYSTEM_TREES.has(real)
}

pub fn is_installed(real: &str) -> bool {
    INSTALLED.iter().any(|tree| path::within(real, tree).is_some())
}

fn is_device(table: Names, file: &str) -> bool {
    file.strip_prefix("/dev/").is_some_and(|name| table.iter().any(|pattern| glob::matches(pattern, name)))
}

/// `/dev/null`, a terminal or an open descriptor: no place on any disk.
pub fn is_stream(real: &str) -> bool {
    is_device(STREAMS, real) || path::process_entry(real).is_some_and(|entry| path::within(entry, "fd").is_some())
}

pub fn is_raw_device(file: &str) -> bool {
    is_device(RAW_DEVICES, file)
}
