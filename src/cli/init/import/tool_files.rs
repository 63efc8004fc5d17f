//! Telling what people keep from an agent because it is bulky from what they keep from it because it is secret.
//!
//! The first kind belongs to some tool, which has to read and write it. No one sign settles it, so they are weighed from
//! the surest down: a word of secrecy in the name, a tool's own name or mark, the author's heading, a name that is
//! usual for output, what is in it, and the way that git ignores it.

use crate::host::{Host, Ignored};
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::tree::IgnoreFiles;
use crate::pattern::{braces, glob};
use crate::policy::{Policy, is_name_of_generated_folder};

/// Each of these lists holds wildcard patterns, with white space between them.
const SECRECY_WORDS: &str = "auth aws backup* cert certs certificate* classified confidential* cred creds credential* \
    customer* gnupg gpg key keys keystore* licensed nda passw* patient* personal phi pii privacy private proprietary \
    restricted secret* secure sensitive ssh ssl tls token tokens vault";

/// Names that only a tool gives.
const TOOLS_OWN: &str = "*.egg-info *.xcworkspace .angular .astro .bloop .bsp .build .bundle .ccls-cache .cpcache \
    .cxx .dart_tool .direnv .docusaurus .eggs .elixir_ls .eslintcache .expo .git .husky .hypothesis .ipynb_checkpoints .metals \
    .mypy_cache .next .nuxt .nx .nyc_output .parcel-cache .pio .pixi .pnp.* .pytest_cache .ruff_cache .sass-cache \
    .serverless .stack-work .svelte-kit .swiftpm .terraform .tox .turbo .venv .vite .yarn .zig-cache *-env.d.ts lightning_logs mlruns wandb CMakeFiles Carthage \
    DerivedData Pods __pycache__ __pypackages__ _opam bazel-* bower_components cmake-build-* dist-newstyle elm-stuff \
    jspm_packages lua_modules node_modules site-packages storybook-static zig-cache zig-out";

/// Files that a tool leaves in a folder of its own.
const MARKS: &str = ".ninja_log .package-lock.json CACHEDIR.TAG CMakeCache.txt build.ninja conda-meta meson-private \
    project.assets.json pyvenv.cfg";

/// Names that are usual for what tools write, beside those that the built-in rules know.
const USUAL: &str = "*-lock.* *.a *.aar *.apk *.beam *.class *.dll *.dylib *.exe *.gif *.gz *.ico *.jar *.jpeg *.jpg \
    *.lock *.lockb *.log *.log.* *.log\\* *.map *.min.* *.mp4 *.o *.obj *.pdb *.pid *.png *.pyc *.pyd *.pyo \
    *.rlib *.snap *.so *.svg *.swp *.tmp *.tsbuildinfo *.war *.wasm *.whl *.woff* *.zip .DS_Store .coverage .idea .vs \
    .vscode _site bin debug deps log logs obj release temp env go.sum htmlcov playwright-report \
    .terraform.lock.hcl __snapshots__ nohup.out staticfiles \
    test-results tmp vendor";

/// Words for the same, in a longer name such as `build-arm64` or in a heading.
const OUTPUT_WORDS: &str = "artifacts build builddir builds cache caches compiled coverage dependencies dist generated \
    venv virtualenv";

/// Names for what a program writes while it runs, beside those words.
const RUNTIME_NAMES: &str = "log logs pids sessions sockets temp tmp";

/// Files whose only job is to keep a folder in git.
const PLACEHOLDERS: &str = ".gitignore .gitkeep .keep";

/// How many levels of folders are looked at for what is in them.
const DEEPEST: usize = 3;

/// Names for a folder of installed or built files. Where git does not ignore it, they are the project's own.
const INSTALLED_WORDS: &str = "*_components *cache *installed *-reports arm64 binaries bs saved intermediate lib lib64 libraries library libs \
    modules packages pkg pkgs public site testresults win32 x64 x86";

/// A pattern has no more spellings than these looked at.
const MOST_SPELLINGS: usize = 64;

/// Words that name a person's own folder, although it starts with a dot.
const PERSONS_WORDS: &str = "config data* doc docs draft* env* internal journal local note* research work";

/// The folders of home that hold a tool's whole installation. One file in there may well be a login.
const IN_HOME: &str = ".android .asdf .bun .bundle .cabal .cargo .conda .deno .dotnet .gem .ghcup .gradle .hex .ivy2 \
    .julia .local/bin .local/lib .local/share/mise .local/share/pnpm .local/share/uv .m2 .mix .nuget .nvm .opam .pyenv \
    .rbenv .rustup .rvm .sbt .sdkman .stack .volta .vscode-server .yarn anaconda3 go miniconda3 miniforge3";

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|pattern| glob::matches_any_case(pattern, name))
}

fn has_word(list: &str, text: &str) -> bool {
    text.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(|word| lists(list, word))
}

/// The folder or file that a pattern names, or the whole content of which it names.
pub fn place_of(host: &Host, pattern: &str) -> RealPath {
    let whole = pattern.trim_end_matches(['/', '*']);
    let written = match whole.strip_prefix('/') {
        None if pattern.starts_with("//") => "/",
        None => whole.trim_start_matches("**/"),
        Some(rest) => rest,
    };
    host.real(&host.locate(&WrittenPath::with_gaps(written)).normalized())
}

/// The pattern with each class such as `[Bb]` replaced by one of its letters.
fn spellings(pattern: &str) -> Vec<String> {
    let class = pattern.split_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?)));
    let Some((before, (letters, after))) = class.filter(|(_, (letters, _))| !letters.starts_with(['!', '^'])) else {
        return vec![pattern.to_owned()];
    };
    let endings = spellings(after);
    let spelled =
        letters.chars().flat_map(|letter| endings.iter().map(move |ending| format!("{before}{letter}{ending}")));
    spelled.take(MOST_SPELLINGS).collect()
}

/// Whether a path pattern names what some tool writes. `heading` is the comment above it.
pub fn belongs_to_a_tool(host: &Host, built_in: &Policy<'_>, pattern: &str, heading: &str) -> bool {
    let choices = braces::alternatives(pattern).unwrap_or_default();
    choices
        .iter()
        .take(MOST_SPELLINGS)
        .flat_map(|choice| spellings(choice))
        .any(|spelling| is_a_tools(host, built_in, &spelling, heading))
}

fn is_a_tools(host: &Host, built_in: &Policy<'_>, pattern: &str, heading: &str) -> bool {
    let place = place_of(host, pattern);
    let in_project = place.within(&host.project).filter(|_| host.has_project());
    let in_home = place.within(&host.home);
    // The folders above the project or home say nothing about it.
    let own_part = in_project.or(in_home).unwrap_or(place.as_str());
    let names = || path::components(own_part);
    if has_word(SECRECY_WORDS, own_part) {
        return false;
    }
    let has_mark = host.entries(&place).any(|(name, _)| lists(MARKS, &name));
    if has_mark || names().any(|name| lists(TOOLS_OWN, name)) {
        return true;
    }
    if in_project.is_none() {
        return match in_home {
            Some(inside) => lists(IN_HOME, inside) || built_in.is_dependency(&place),
            None => matches!(place.as_str(), "/tmp" | "/private/tmp" | "/var/tmp" | "/private/var/tmp"),
        };
    }
    if has_word(SECRECY_WORDS, heading) {
        return false;
    }
    if names().any(|name| is_name_of_generated_folder(&name.to_lowercase()) || lists(USUAL, name)) {
        return true;
    }
    // A `.gitignore` of its own shows that the folder above is laid out by the same tool.
    let is_part_of_runtime_folder = || {
        is_kept_empty(host, &place)
            && !own_ignores(host, &place.parent()).is_empty()
            && is_runtime_folder(host, &place.parent(), DEEPEST)
    };
    if is_runtime_folder(host, &place, DEEPEST) || is_part_of_runtime_folder() {
        return true;
    }
    let is_ignored = Ignored::new(host).names(IgnoreFiles::Git, &place, Kind::Folder);
    let is_folder = host.kind(&place).map_or(pattern.ends_with(['/', '*']), |kind| kind == Kind::Folder);
    let is_dot_folder = is_folder && place.name().starts_with('.') && !has_word(PERSONS_WORDS, place.name());
    let is_called_output = is_folder && has_word(OUTPUT_WORDS, place.name());
    let is_installed = is_folder && lists(INSTALLED_WORDS, place.name());
    let is_tracked = || host.own_repository().is_some_and(|git| git.tracks(&place).is_yes());
    (is_called_output && !is_tracked())
        || (is_ignored && (is_dot_folder || is_installed || has_word(OUTPUT_WORDS, heading)))
}

/// The lines of a folder's own `.gitignore`.
fn own_ignores(host: &Host, folder: &RealPath) -> Vec<String> {
    let text = host.read(&folder.join(".gitignore")).unwrap_or_default();
    text.lines().map(|line| line.trim().trim_start_matches('/').to_owned()).collect()
}

/// Whether git keeps the folder and none of its content, which is how a project makes room for a program to write.
fn is_kept_empty(host: &Host, folder: &RealPath) -> bool {
    own_ignores(host, folder).iter().any(|line| line == "*")
}

/// Whether a folder only gathers the places that a program writes, as Laravel's `storage/framework` and Symfony's `var`
/// do. It holds several folders, of which one is named for output, and nothing that a person could have put there.
fn is_runtime_folder(host: &Host, folder: &RealPath, levels: usize) -> bool {
    let is_output = |name: &str| has_word(OUTPUT_WORDS, name) || lists(RUNTIME_NAMES, name);
    let (folders, files): (Vec<_>, Vec<_>) = host.entries(folder).partition(|(_, kind)| *kind == Kind::Folder);
    if levels == 0 || folders.len() < 2 || !folders.iter().any(|(name, _)| is_output(name)) {
        return false;
    }
    let expected = own_ignores(host, folder);
    let is_programs_file = |name: &str| lists(PLACEHOLDERS, name) || expected.iter().any(|line| line == name);
    let is_programs_folder = |name: &str| {
        let inner = folder.child(name);
        is_output(name) || is_kept_empty(host, &inner) || is_runtime_folder(host, &inner, levels - 1)
    };
    !folders.iter().chain(&files).any(|(name, _)| has_word(SECRECY_WORDS, name))
        && files.iter().all(|(name, _)| is_programs_file(name))
        && folders.iter().all(|(name, _)| is_programs_folder(name))
}
