//! What a known agent needs in order to run inside the wall with no set-up.

use std::ffi::OsString;

use crate::agent::prefix;
use crate::host::Host;
use crate::{path, words};

/// Each text but the mark is a list of words.
pub struct Guest {
    programs: &'static str,
    /// Its own folders and files, from home.
    places: &'static str,
    /// A variable that moves the first of them.
    variable: &'static str,
    /// Patterns for the variables that it logs in with.
    keys: &'static str,
    /// Patterns for the hosts that it cannot work without.
    hosts: &'static str,
    /// What tells the scripts for its model's commands from those that it runs for itself, if anything does.
    pub command_mark: Option<&'static str>,
}

const GUESTS: [Guest; 6] = [
    Guest {
        programs: "claude claude-code",
        places: ".claude .claude.json* .claude.lock .local/state/claude .local/share/claude",
        variable: "CLAUDE_CONFIG_DIR",
        keys: "ANTHROPIC_* CLAUDE_CODE_* AWS_BEARER_TOKEN_BEDROCK",
        hosts: "*.anthropic.com claude.ai *.claude.ai *.claude.com",
        command_mark: Some(prefix::COMMAND_MARK),
    },
    Guest {
        programs: "codex",
        places: ".codex",
        variable: "CODEX_HOME",
        keys: "OPENAI_* CODEX_*",
        hosts: "*.openai.com chatgpt.com *.chatgpt.com",
        command_mark: None,
    },
    Guest {
        programs: "copilot",
        places: ".copilot",
        variable: "COPILOT_HOME",
        keys: "COPILOT_* GH_TOKEN GITHUB_TOKEN",
        hosts: "*.githubcopilot.com api.github.com",
        command_mark: None,
    },
    Guest {
        programs: "cursor-agent",
        places: ".cursor .config/cursor .local/share/cursor-agent",
        variable: "CURSOR_CONFIG_DIR",
        keys: "CURSOR_*",
        hosts: "*.cursor.sh *.cursor.com",
        command_mark: None,
    },
    Guest {
        programs: "gemini gemini-cli",
        places: ".gemini",
        variable: "",
        keys: "GEMINI_* GOOGLE_API_KEY",
        hosts: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com",
        command_mark: None,
    },
    Guest {
        programs: "opencode opencode-ai",
        places: ".config/opencode .local/share/opencode .local/state/opencode",
        variable: "OPENCODE_CONFIG_DIR",
        keys: "OPENCODE_* ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY GEMINI_API_KEY",
        hosts: "opencode.ai models.dev api.anthropic.com api.openai.com openrouter.ai",
        command_mark: None,
    },
];

impl Guest {
    /// The agent that a command starts, directly or through `npx` and its kin.
    pub fn of(argv: &[OsString]) -> Option<&'static Guest> {
        let mut words =
            argv.iter().filter_map(|word| word.to_str()).filter(|word| !word.starts_with('-')).map(path::name);
        let word = words.find(|word| !matches!(*word, "npx" | "bunx" | "node" | "pnpm" | "dlx"))?;
        let name = word.split(['@', '.']).next()?;
        GUESTS.iter().find(|guest| words::has(guest.programs, name))
    }

    /// Its own places. One may end in `*`.
    pub fn places(&self, host: &Host) -> Vec<String> {
        let moved = host.folder_var(self.variable).map(|folder| host.real(folder));
        self.places.split(' ').map(|place| host.real(&path::join(&host.home, place))).chain(moved).collect()
    }

    /// Whether it logs in with a variable: one of its usual ones, or one that its options or Codex's config name.
    pub fn needs_key(&self, name: &str, argv: &[OsString], host: &Host) -> bool {
        let names_it = |text: &str| {
            text.split("env_key").skip(1).any(|rest| rest.trim_start_matches([' ', '=', '"', '\'']).starts_with(name))
        };
        words::matches(self.keys, name)
            || argv.iter().filter_map(|word| word.to_str()).any(names_it)
            || self
                .places(host)
                .iter()
                .filter_map(|folder| host.read(&path::join(folder, "config.toml")))
                .any(|text| names_it(&text))
    }

    pub fn needs_host(&self, name: &str) -> bool {
        words::matches(self.hosts, name)
    }
}
