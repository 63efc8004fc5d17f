//! The catalog's entries, and the small notation that they are written in. `docs/analysis.md` teaches it.

use strum::EnumString;

use crate::model::{path, windows};

include!(concat!(env!("OUT_DIR"), "/catalog.rs"));

/// One program, or one subcommand such as `git commit`.
#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    /// Another entry, which supplies what this one leaves out.
    pub like: &'static str,
    /// Words such as `-o|--output=write` and `-r|-R:recursive`.
    pub options: &'static str,
    /// The operands' roles, in forms such as `-i: code edit*; code read*`. The first form whose options are given applies.
    pub operands: &'static str,
    /// The [`Mark`]s that always hold.
    pub marks: &'static str,
    /// For a formatter, a wildcard for the names of the files that it takes below a folder.
    pub files: &'static str,
    /// A [`super::output::Output`].
    pub prints: &'static str,
    /// The language of its `code` and `script` arguments.
    pub language: &'static str,
    /// A row of [`super::HANDLERS`], for a program that needs code.
    pub handler: &'static str,
}

impl Entry {
    pub const NONE: Entry = Entry {
        name: "",
        like: "",
        options: "",
        operands: "",
        marks: "",
        files: "",
        prints: "",
        language: "",
        handler: "",
    };

    pub fn find(name: &str) -> Option<&'static Entry> {
        let found = ENTRIES.binary_search_by_key(&name, |(spelling, _)| spelling);
        found.ok().map(|index| &ENTRIES[index].1)
    }

    /// Whether the catalog has it under more than one name.
    pub fn has_other_names(&self) -> bool {
        ENTRIES.iter().filter(|(_, entry)| entry.name == self.name).count() > 1
    }

    pub fn has_subcommands(&'static self) -> bool {
        let starts = Vec::from_iter(self.family().map(|entry| format!("{} ", entry.name)));
        ENTRIES.iter().any(|(spelling, _)| starts.iter().any(|start| spelling.starts_with(start)))
    }

    /// The one entry that has a spelling which starts so.
    pub fn starting_with(start: &str) -> Option<&'static Entry> {
        let first = ENTRIES.partition_point(|(spelling, _)| *spelling < start);
        let mut fitting = ENTRIES[first..].iter().take_while(|(spelling, _)| spelling.starts_with(start));
        let (_, entry) = fitting.next()?;
        fitting.all(|(_, other)| other.name == entry.name).then_some(entry)
    }

    /// The entry for a command's name, which may have a folder, a version (`gcc-12`), a target
    /// (`arm-none-eabi-gcc`) or the `g` of GNU tools on a Mac.
    pub fn for_program(command: &str) -> Option<&'static Entry> {
        let name = path::name(command);
        if name.contains(' ') {
            return None;
        }
        if name.starts_with("ld") && name.contains(".so") {
            return Entry::find("ld.so");
        }
        let unversioned = name
            .split('@')
            .next()
            .unwrap_or(name)
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
        let untargeted = || Entry::find(unversioned.rsplit_once('-').filter(|(target, _)| target.contains('-'))?.1);
        (Entry::find(name).or_else(|| Entry::find(unversioned)))
            .or_else(|| Entry::find(name.strip_prefix('g')?).filter(|entry| entry.marks.contains("gnu")))
            .or_else(|| untargeted().filter(|entry| entry.family().any(|entry| entry.operands.contains("compile"))))
            .or_else(|| {
                let plain = windows::program_name(name);
                let ignores_case = cfg!(any(target_os = "macos", windows)) || plain.len() < name.len();
                if ignores_case && plain != name { Entry::for_program(&plain) } else { None }
            })
    }

    /// This entry and those that it is like.
    pub fn family(&'static self) -> impl Iterator<Item = &'static Entry> {
        std::iter::successors(Some(self), |entry| if entry.like.is_empty() { None } else { Entry::find(entry.like) })
            .take(8)
    }

    /// The first value that its family has for a field.
    pub fn inherited(&'static self, field: fn(&Entry) -> &'static str) -> &'static str {
        self.family().map(field).find(|value| !value.is_empty()).unwrap_or_default()
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = &'static Entry> {
        ENTRIES.iter().map(|(_, entry)| entry)
    }
}

/// What a program does with one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    /// Nothing that matters.
    Text,
    /// Not known, so it may be a path that is read.
    Mention,
    List,
    Use,
    Digest,
    Compile,
    Read,
    /// A file of names, each of which is one more operand.
    Names,
    Append,
    Write,
    /// Read, changed and written back.
    Edit,
    /// Gets what would otherwise be printed.
    Output,
    /// Gets what is printed too.
    Tee,
    /// The output with [`Mark::Create`], and otherwise read.
    Archive,
    Mkdir,
    Chmod,
    Delete,
    /// Read, replaced by a file of another name, and deleted, as by `gzip`.
    Convert,
    Copy,
    Move,
    Link,
    /// Where copies, moves and links go: a new name, or a folder that is there.
    To,
    /// The folder that they go into.
    Into,

    /// The folder in which the program goes on.
    Chdir,
    /// `NAME=value` for what it runs.
    Env,
    Unset,
    /// This and all the arguments after it are a command.
    Command,
    /// This and all after it are joined into shell text.
    ShellWords,
    Shell,
    /// A script of the nearest `package.json`, or a wildcard for several.
    Task,
    /// `NAME=value`, where some names make the value shell text: `ssh -o ProxyCommand=...`.
    Setting,
    /// Keys typed into a terminal. Followed by `Enter`, they may be a command.
    Keys,
    /// The program that gets the command as its arguments, as with `--entrypoint`.
    Program,
    /// A container's image. One that a program's makers publish under its name starts that program.
    Image,
    /// One string that is split into the start of the command, as by `env -S`.
    Split,
    /// Code in the entry's language.
    Code,
    /// A file of such code.
    Script,
    /// An argument for that code.
    Argument,
    /// `-v HERE:THERE` or `--mount source=HERE,target=THERE`.
    Mount,
    /// The folder in which a command starts on the other side.
    Workdir,

    /// A URL or a host.
    Url,
    /// The port of its [`Role::Url`].
    Port,
    /// The folder that it serves.
    Served,
    /// The address on which it serves.
    Bind,
    /// Text that is sent, or `@FILE` or `name=@FILE` for a file that is.
    Data,
    /// A file that is sent.
    Upload,
    /// Sent too, but an authentication header only uses its secret.
    Header,
    /// A [`Role::Header`] if it starts with `Name:`, and otherwise [`Role::Data`].
    Field,
    /// A password or token, which is used and not shown.
    Key,

    /// An expression, as for `yq`. That may be left out, so where this names a file it may be a [`Role::Read`].
    Query,
    Pattern,
    /// Only files of this name are reached.
    Include,
    /// Files and folders of this name or path are not.
    Exclude,
    ExcludeFile,
    ExcludeDir,
    /// Takes an exclusion back, as `rsync --include` does.
    Rescue,
    /// rsync's `- PATTERN` or `+ PATTERN`.
    Filter,
    /// The ending of a backup's name, which BSD's `sed -i` takes as a word of its own.
    Suffix,
    /// ripgrep's `-g`.
    Glob,
    /// ripgrep's `-t`.
    Type,
    MaxDepth,
    /// A word that switches recursion on if it starts like `recurse`, and otherwise off.
    Recursion,
}

/// Something that an option switches on, or that always holds for a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Mark {
    /// A long option may be cut short.
    Gnu,
    /// A subcommand may be cut short. An entry that is like this one does not get that.
    ShortSubcommands,
    /// The first argument may be `+TOOLCHAIN`.
    Toolchain,
    /// Its filters count only for the operands after them.
    FiltersAhead,
    /// Of the filters that fit a name, the first decides.
    FirstFilterWins,
    /// The last one decides, and it is asked about files only.
    LastFilterWins,
    /// A filter has to fit the whole path as it is packed, and its `*` crosses slashes.
    WholePathFilters,
    /// It replaces no file that is there.
    NoClobber,
    /// It prints what anyone sends to it.
    Listens,
    /// Its [`Role::Output`] is in its [`Role::Into`].
    OutputsInto,
    /// Long options have one dash, so letters are not bundled.
    OneDash,
    /// Options end at the first operand.
    Ordered,
    /// The first argument is a bundle of options even with no dash, and `-C` counts from where it stands.
    Bundled,

    Recursive,
    /// Takes an earlier [`Mark::Recursive`] back.
    NotRecursive,
    /// Links met on the way down are followed.
    Follow,
    /// It changes and runs nothing.
    Dry,
    /// It shows nothing of what it reads.
    Quiet,
    /// It prints a password or key.
    Reveals,
    /// It prints the names of the files that it finds something in.
    NamesOnly,
    Appends,
    /// An archive is written, not read.
    Create,
    /// An archive is unpacked into its [`Role::Into`], or else where it runs, unless [`Mark::Stdout`] is on too.
    Extracts,
    /// What it converts stays, and the result is printed.
    Stdout,
    /// What it converts stays.
    Keep,
    /// What it copies or packs is deleted.
    Consume,
    /// An empty folder is deleted without recursion.
    EmptyFolders,
    Symbolic,
    /// The destination is never a folder to go into.
    Exact,
    /// `dir/` means what is in it.
    Contents,
    /// What the destination has beyond the source is deleted.
    Mirror,
    /// A path may be `host:path`.
    Hosts,

    /// What it runs starts with no environment.
    ClearEnv,
    /// What it runs is on another machine or in a container.
    Remote,
    /// With no command, it runs its input as shell text.
    StdinShell,
    /// Its input is code whatever the operands are.
    StdinCode,
    /// Its input goes to the network.
    Sends,
    /// What it sends goes to a service that takes it from anybody, and that it names no host of.
    Pastes,
    /// What it sends goes over ssh, and so only to a host that knows the user.
    OverSsh,
    /// It hands out the files in its [`Role::Served`], or else where it runs, on every address unless it has a [`Role::Bind`].
    Serves,
    /// What it is given runs later, when the session may be over.
    Schedules,
    /// Its input is a password or token.
    StdinKey,
    /// A download is saved under the URL's own name.
    SavesByName,
    /// It expands `{a,b}` and `[1-9]` in URLs and in the names of uploads, unless [`Mark::Fixed`] is on too.
    UrlGlobs,
    /// It gives the command that it runs a socket.
    Socket,
    Decode,

    Fixed,
    /// Patterns are basic regular expressions, unless [`Mark::Extended`] is on too.
    Basic,
    Extended,
    IgnoreCase,
    Invert,
    /// It prints lines near a match too, or only parts of lines.
    Context,
    SkipsIgnored,
    SkipsHidden,
    WithIgnored,
    WithHidden,
}

/// How much of an option's name a command has to give.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Whole,
    Shortened,
}

/// One word of an entry's `options`.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// All its spellings, joined by `|`.
    pub names: &'static str,
    /// The roles of its values, joined by `,`, if it takes any. A last `*` repeats up to the next option.
    pub values: Option<&'static str>,
    /// Its value may be left out, and is only ever attached.
    pub is_optional: bool,
    /// Joined by `:`.
    pub marks: &'static str,
}

impl OptionSpec {
    pub fn new(word: &'static str) -> OptionSpec {
        let (word, marks) = word.split_once(':').unwrap_or((word, ""));
        let (names, values) = word.split_once('=').map_or((word, None), |(names, values)| (names, Some(values)));
        let required = values.map(|values| values.trim_start_matches('?'));
        OptionSpec { names, values: required, is_optional: required != values, marks }
    }

    /// The words of `options` that have a spelling that fits `given`.
    pub fn find(options: &'static str, given: &str, spelling: Spelling) -> impl Iterator<Item = OptionSpec> {
        let bytes = options.as_bytes();
        let starts = options.match_indices(given).map(|(at, _)| at).filter(move |at| {
            let ends = bytes.get(at + given.len()).is_none_or(|next| b" |=:".contains(next));
            (*at == 0 || b" |".contains(&bytes[at - 1])) && (ends || spelling == Spelling::Shortened)
        });
        starts.map(move |at| {
            let word = &options[options[..at].rfind(' ').map_or(0, |space| space + 1)..];
            OptionSpec::new(word.split(' ').next().unwrap_or(word))
        })
    }

    pub fn name(&self) -> &'static str {
        self.names.split('|').next().unwrap_or_default()
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> + use<> {
        self.values.into_iter().flat_map(|values| values.split(',')).map(role)
    }
}

/// The role in a word such as `read`, `read*` or `read*=.`. The tests hold the catalog to valid ones.
pub fn role(word: &str) -> Role {
    word.split(['*', '=']).next().and_then(|name| name.parse().ok()).unwrap_or(Role::Text)
}
