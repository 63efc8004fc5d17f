//! The programs that may open what others may not: compilers, build tools, named readers and the owners of credential stores.
//!
//! A program is known by the real file that its process runs. It is believed only if nothing inside the wall can have
//! changed that file, or the code that it has loaded.

use super::tools::{self, Options, Proof, Reader};
use super::{Operation, Plan, covers, program_places};
use crate::model::effect::Intent;
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::text::{self, Text};
use crate::pattern::glob;
use crate::sandbox::inherited::InheritedRights;

/// A running program, as the kernel shows it.
pub struct Process<'a> {
    pub file: RealPath,
    /// Without the program's name.
    pub arguments: Vec<Text>,
    pub variables: Vec<Text>,
    /// The command line that it was started with. It may have rewritten its own copy since, as npm does.
    pub started: &'a [Text],
    /// How other code has got into it, as the end of a sentence.
    pub tampering: Option<String>,
    pub inherited: &'a InheritedRights,
}

pub enum Opening {
    Open,
    /// To each process only once.
    Once,
    /// It may make the file, which is then no longer hidden.
    Temporary,
    /// It gets this text in the file's place.
    StandIn(String),
    /// With the reason, if the program is a reader that could have had it.
    Closed(Option<String>),
}

/// One of the things that a process may be taken for: its file, or the script or subcommand that it runs.
struct Identity {
    name: String,
    file: RealPath,
}

pub(super) fn is_named(patterns: &[&str], real: &RealPath) -> bool {
    let name = real.name().to_lowercase();
    let with_folder = || format!("{}/{name}", real.parent().name());
    let fits =
        |pattern: &&str| glob::matches(pattern, &if pattern.contains('/') { with_folder() } else { name.clone() });
    patterns.iter().any(fits)
}

/// The variables that make a program load other code, if it is an interpreter.
fn loading_variables(program: &RealPath) -> Option<&'static [&'static str]> {
    let interpreter = tools::INTERPRETERS.iter().find(|(names, _)| glob::matches_any(names, program.name()));
    interpreter.map(|(_, variables)| *variables)
}

fn is_harmless(argument: &str) -> bool {
    let is_open_ended = ["-f", "-g", "-Wa,", "-Wp,"].iter().any(|start| argument.starts_with(start));
    let name = argument.split('/').next().unwrap_or_default();
    if argument.starts_with('@') || (is_open_ended && tools::TELLING_OPTIONS.iter().any(|word| name.contains(word))) {
        return false;
    }
    !argument.starts_with('-') || glob::matches_any(tools::HARMLESS_OPTIONS, argument)
}

impl Process<'_> {
    fn identities(&self, plan: &Plan<'_>) -> Vec<Identity> {
        let of = |file: RealPath| Identity { name: file.name().to_owned(), file };
        let other = if self.file.name() == "git" {
            self.arguments.first().map(|job| Identity { name: format!("git-{job}"), file: self.file.clone() })
        } else {
            let script =
                loading_variables(&self.file).and(self.started.iter().take(2).rfind(|it| path::is_absolute(it)));
            script.map(|script| of(plan.host.real(&script.clone().into())))
        };
        [of(self.file.clone())].into_iter().chain(other).collect()
    }

    fn identity(&self, plan: &Plan<'_>, names: &[&str]) -> Option<Identity> {
        self.identities(plan).into_iter().find(|identity| glob::matches_any(names, &identity.name))
    }

    /// Why it is not believed to be what its name says.
    fn doubt(&self, plan: &Plan<'_>, identity: &Identity, proof: Proof) -> Option<String> {
        if proof == Proof::Name {
            return None;
        } else if let Some(file) = [&self.file, &identity.file].into_iter().find(|file| !plan.is_installed(file)) {
            return Some(format!("the sandbox can change its file, {}", file.show()));
        } else if proof == Proof::InstalledFile {
            return None;
        }
        let is_fixed =
            |folder: &str| path::is_absolute(folder) && plan.is_fixed(&plan.host.real(&WrittenPath::with_gaps(folder)));
        let is_safe =
            |value: &str| value.split([':', ' ']).all(|it| it.is_empty() || it.starts_with("--max-") || is_fixed(it));
        let loading = loading_variables(&self.file).unwrap_or_default();
        let mut variables = self.variables.iter().filter_map(|variable| variable.split_once('='));
        match variables.find(|(name, value)| loading.contains(name) && !is_safe(value)) {
            Some((name, _)) => Some(format!("{name} may make it load code that the sandbox can change")),
            None => self.tampering.clone(),
        }
    }

    /// Whether it is, beyond doubt, one of these programs.
    pub fn is(&self, plan: &Plan<'_>, names: &[&str]) -> bool {
        self.identity(plan, names).is_some_and(|identity| self.doubt(plan, &identity, Proof::InstalledCode).is_none())
    }

    /// Whether it goes by one of these names, truly or not.
    pub fn is_called(&self, plan: &Plan<'_>, names: &[&str]) -> bool {
        self.identity(plan, names).is_some()
    }

    fn is_under(&self, build_tools: &[&str]) -> bool {
        self.inherited.build_tools.iter().any(|tool| glob::matches_any(build_tools, tool))
    }

    /// The first option that `options` does not allow.
    fn bad_option(&self, options: Options) -> Option<&Text> {
        let follows = |index: usize, option: &str| index > 0 && self.arguments[index - 1] == option;
        // Fortran's compiler prints the source as well.
        let prints_only_dependencies =
            self.file.name().starts_with("cc1") && self.arguments.iter().any(|it| it == "-M" || it == "-MM");
        let is_bad = |(index, argument): &(usize, &Text)| match options {
            Options::Any => false,
            Options::Harmless => {
                let is_value = follows(*index, "-target-feature") || follows(*index, "-o");
                !(is_harmless(argument) || is_value || (*argument == "-E" && prints_only_dependencies))
            }
            Options::Except(refused) => glob::matches_any(refused, argument),
        };
        self.arguments.iter().enumerate().find(is_bad).map(|(_, argument)| argument)
    }
}

fn open_unless(identity: &Identity, objection: Option<String>, opening: Opening) -> Opening {
    let name = text::show(&identity.name, 60);
    objection.map_or(opening, |why| Opening::Closed(Some(format!("{name} may open it, but not when {why}."))))
}

impl Plan<'_> {
    /// The names of the programs that may read or change a file in a credential store.
    pub fn owners_of(&self, intent: Intent, real: &RealPath) -> &'static [&'static str] {
        let usual = self.usual_name(real);
        let store = tools::OWNERS.iter().find(|(store, _)| covers(&self.host.home.join(store), &usual));
        // ssh may note a new host, and nothing else there may change.
        let is_kept = usual.parent().has_components(".ssh") && !real.name().starts_with("known_hosts");
        match store {
            Some((_, owners)) if intent == Intent::Read || !is_kept => owners,
            _ => &[],
        }
    }

    /// What the owners of a credential store get of a file in it.
    pub fn open_to_owner(&self, process: &Process<'_>, intent: Intent, real: &RealPath) -> Opening {
        match process.identity(self, self.owners_of(intent, real)) {
            Some(owner) => open_unless(&owner, process.doubt(self, &owner, Proof::InstalledCode), Opening::Open),
            None => Opening::Closed(None),
        }
    }

    /// Whether a file in home is one of the settings of this very program, such as `~/.config/NAME` or `~/.NAMErc`.
    pub fn is_own_setting(&self, process: &Process<'_>, real: &RealPath) -> bool {
        let Some(inside) = real.within(&self.host.home).and_then(|inside| inside.strip_prefix('.')) else {
            return false;
        };
        let name = path::components(inside.strip_prefix("config/").unwrap_or(inside)).next().unwrap_or_default();
        [name, name.trim_end_matches("rc")].iter().any(|name| process.is(self, &[&glob::escape(name)]))
    }

    /// What a process gets of a hidden path.
    pub fn open_to_reader(&self, process: &Process<'_>, operation: Operation, real: &RealPath, kind: Kind) -> Opening {
        let readers = self.policy.readers_of(&self.original(real).unwrap_or_else(|| self.usual_name(real)), kind);
        let is_trusted = process.inherited.trusted_as.as_deref().is_some_and(|entry| readers.trusted.contains(&entry));
        let builds = readers.includes_compilers && process.inherited.is_in_build();
        let is_generated =
            |(name, source): &(&str, &str)| real.name() == *name && real.parent().child(source).to_os().exists();

        if (is_trusted && (operation == Operation::Read || is_named(tools::CACHED_CODE, real)))
            || (builds && kind == Kind::Folder && operation == Operation::Make && self.is_for_products(real))
            || (builds && process.is_under(tools::AUTOTOOLS) && tools::GENERATED.iter().any(is_generated))
        {
            return Opening::Open;
        }
        let named = readers.named.iter().filter(|_| operation == Operation::Read);
        let known = tools::READERS.iter().filter(|_| (readers.includes_compilers || is_trusted) && kind == Kind::File);
        let mut reason = None;
        for opening in named
            .map(|name| self.open_to_named(process, name))
            .chain(known.map(|reader| self.open_to_known(process, reader, operation, real)))
        {
            match opening {
                Opening::Closed(why) => reason = reason.or(why),
                open => return open,
            }
        }
        let is_compiler =
            || tools::READERS.iter().any(|it| it.programs != ["*"] && process.is_called(self, it.programs));
        if !readers.includes_compilers && reason.is_none() && is_compiler() {
            reason = Some("A build may use it once the user has run `drystone init --build PROGRAM`.".to_owned());
        }
        let stand_in =
            (readers.includes_compilers && operation == Operation::Read).then(|| self.stand_in(process, real));
        stand_in.flatten().map_or(Opening::Closed(reason), Opening::StandIn)
    }

    /// Whether a new folder with a hidden name has a usual name for products, or the name of a folder of sources.
    fn is_for_products(&self, folder: &RealPath) -> bool {
        let mirrors = |source: &RealPath| {
            let mut namesakes = folder.ancestors().filter(|above| above.name() == source.name() && above != source);
            namesakes.any(|above| folder.within(&above).is_some_and(|inside| source.join(inside).to_os().is_dir()))
        };
        is_named(tools::PRODUCT_FOLDERS, folder) || self.landmarks.iter().any(mirrors)
    }

    fn open_to_named(&self, process: &Process<'_>, name: &str) -> Opening {
        let is_it = |it: &Identity| glob::matches(path::name(name), &it.name) || self.files_of(name).contains(&it.file);
        let Some(identity) = process.identities(self).into_iter().find(is_it) else { return Opening::Closed(None) };
        // Whoever names an interpreter means it to run the project's code.
        let proof =
            if loading_variables(&identity.file).is_some() { Proof::InstalledFile } else { Proof::InstalledCode };
        open_unless(&identity, process.doubt(self, &identity, proof), Opening::Open)
    }

    fn open_to_known(&self, process: &Process<'_>, reader: &Reader, operation: Operation, real: &RealPath) -> Opening {
        let is_input = || process.arguments.iter().any(|argument| path::name(argument) == real.name());
        let opening = match operation {
            Operation::Read if is_named(reader.reads, real) => Opening::Open,
            Operation::Read if is_named(reader.reads_once, real) || is_named(reader.compiles, real) => Opening::Once,
            Operation::Read => return Opening::Closed(None),
            Operation::Make if is_named(reader.makes, real) => Opening::Temporary,
            _ if is_named(reader.changes, real) && !is_named(tools::NO_PRODUCTS, real) => Opening::Open,
            _ => return Opening::Closed(None),
        };
        let is_at_its_job = (reader.under.is_empty() || process.is_under(reader.under))
            && glob::matches_any(reader.arguments, &process.arguments.join(" "));
        let Some(identity) = process.identity(self, reader.programs).filter(|_| is_at_its_job) else {
            return Opening::Closed(None);
        };
        let objection = match process.bad_option(reader.options) {
            Some(option) => {
                let implied = tools::IMPLIED_OPTIONS.iter().find(|(passed, _)| option == passed);
                let or_given = implied.map_or_else(String::new, |(_, given)| format!(" (as {given} gives it)"));
                Some(format!("it has the option {}{or_given}, which may show the source", text::show(option, 60)))
            }
            None if is_named(reader.compiles, real) && !is_input() => Some("another file includes it".to_owned()),
            None => process.doubt(self, &identity, reader.proof),
        };
        open_unless(&identity, objection, opening)
    }

    /// The real files of a program that the policy names. A link that the sandbox could have made does not count.
    pub fn files_of(&self, name: &str) -> Vec<RealPath> {
        let is_fixed = |place: &WrittenPath| {
            let entry = self.host.real(&place.parent()).child(place.name());
            // A reader may be kept in a read-only folder of the project.
            self.is_fixed(&entry) || self.objection(Intent::Change, &entry, Kind::File).is_some()
        };
        let places = program_places(self.host, name).filter(|place| self.host.is_executable(place) && is_fixed(place));
        places.map(|place| self.host.real(&place)).collect()
    }

    /// Whether a program's file can be believed: it is fixed, or is read-only and named as a reader.
    pub fn is_installed(&self, file: &RealPath) -> bool {
        self.is_fixed(file)
            || (self.policy.named_readers().any(|name| path::name(name) == file.name())
                && self.objection(Intent::Change, file, Kind::File).is_some())
    }

    /// Whether a program only tries a path, and goes on without it.
    pub fn is_probe(&self, inherited: &InheritedRights, intent: Intent, real: &RealPath) -> bool {
        let probed = if intent == Intent::Read { tools::PROBED_READS } else { tools::PROBED_WRITES };
        inherited.is_in_hook || is_named(probed, real) || tools::PROBING_PROGRAMS.contains(&inherited.program.as_str())
    }

    /// A sentence for each entry of `build.readers` that could never read anything.
    pub fn idle_readers(&self) -> Vec<String> {
        let why_idle = |name: &str| {
            let Some(place) = program_places(self.host, name).find(|place| self.host.is_executable(place)) else {
                let is_part_of_a_toolchain = glob::has_wildcard(name) || tools::TOOLCHAIN.contains(&name);
                return (!is_part_of_a_toolchain).then(|| "it is not on PATH".to_owned());
            };
            let file = self.host.real(&place);
            let start = self.host.read_start(&file, 256).unwrap_or_default();
            let first_line = start.strip_prefix("#!").and_then(|rest| rest.lines().next());
            let is_interpreter = |word: &str| loading_variables(&RealPath::root().child(path::name(word))).is_some();
            if !self.is_installed(&file) {
                Some(format!("the sandbox can change {}", file.show()))
            } else if first_line.is_some_and(|line| !line.split(' ').any(is_interpreter)) {
                Some(format!("{} is a script, and only the program that it starts would read", file.show()))
            } else {
                None
            }
        };
        let warning = |name: &str| {
            let why = why_idle(name)?;
            let name = text::show(name, 60);
            Some(format!("warning: the reader `{name}` cannot work: {why}. `build.trusted_commands` may suit it"))
        };
        self.policy.named_readers().filter_map(warning).collect()
    }
}
