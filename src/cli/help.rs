//! The command line's grammar, with the commands in groups for `--help`.

use std::fmt::Write;

use clap::CommandFactory;

use super::Cli;

const GROUPS: &[(&str, &[&str])] = &[
    ("Set up", &["init", "run", "uninstall"]),
    ("Check the guard", &["doctor", "prove", "card"]),
    ("Write a policy", &["check", "rules", "test", "replay"]),
    ("Answer or stop an agent", &["approve", "allow", "stop", "resume"]),
    ("See what happened, and take it back", &["sessions", "report", "log", "undo", "rewind"]),
    ("For agents", &["hook", "show"]),
    ("For shells and editors", &["completions", "manual", "schema"]),
];

pub fn grammar() -> clap::Command {
    let grammar = Cli::command();
    let heading = *grammar.get_styles().get_header();
    let mut groups = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(groups, "{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| grammar.find_subcommand(name)) {
            let _ = writeln!(groups, "  {:12} {}", command.get_name(), command.get_about().unwrap_or_default());
        }
        groups.push('\n');
    }
    grammar.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let grammar = Cli::command();
        let mut commands = Vec::from_iter(grammar.get_subcommands().map(clap::Command::get_name));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
