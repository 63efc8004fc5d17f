//! What is known of compilers, build tools and the owners of credential stores. This is only data: [`super::readers`]
//! applies it. Names may have wildcards, and one with a `/` is held against a path's last two components.

/// A program that may open some hidden files, once the policy has `build.commands`.
pub struct Reader {
    pub programs: &'static [&'static str],
    /// It must have been started, at any remove, by one of these build tools. Empty if that makes no difference.
    pub under: &'static [&'static str],
    /// One of these must fit its arguments, joined by spaces.
    pub arguments: &'static [&'static str],
    pub options: Options,
    pub proof: Proof,
    pub reads: &'static [&'static str],
    /// It gets each of these once. A second look is for quoting the lines in a diagnostic.
    pub reads_once: &'static [&'static str],
    /// The same, and only if it is named as what to compile.
    pub compiles: &'static [&'static str],
    /// It may make, change and remove these.
    pub changes: &'static [&'static str],
    /// It may make these, where nothing is yet.
    pub makes: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Options {
    Any,
    /// Only [`HARMLESS_OPTIONS`].
    Harmless,
    Except(&'static [&'static str]),
}

/// What it takes to be believed as a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// Nothing inside the wall can change its file, or any code that it has loaded.
    InstalledCode,
    /// Nothing can change its file. It runs the project's own code by design.
    InstalledFile,
    /// Its name is enough, since the real one would show these files to whoever asks.
    Name,
}

const READER: Reader = Reader {
    programs: &["*"],
    under: &[],
    arguments: &["*"],
    options: Options::Any,
    proof: Proof::InstalledCode,
    reads: &[],
    reads_once: &[],
    compiles: &[],
    changes: &[],
    makes: &[],
};

pub const READERS: &[Reader] = &[
    Reader {
        programs: &["cc1", "cc1plus", "cc1obj", "cc1objplus", "clang", "clang-[0-9]*"],
        options: Options::Harmless,
        reads: HEADERS,
        compiles: &["*.c", "*.cc", "*.cpp", "*.cxx", "*.c++", "*.m", "*.mm", "*.cu"],
        ..READER
    },
    // Fortran includes whole sources.
    Reader {
        programs: &["f951", "flang", "flang-new", "flang-[0-9]*"],
        options: Options::Harmless,
        reads: HEADERS,
        reads_once: FORTRAN,
        ..READER
    },
    // It scans Fortran sources for the modules that they use.
    Reader { programs: &["cmake"], arguments: CMAKE_SCANS, reads: FORTRAN, ..READER },
    Reader { programs: &["cmake"], arguments: CMAKE_SCANS, reads: HEADERS, ..READER },
    Reader { programs: &["rustc", "clippy-driver"], ..RUST },
    Reader { programs: &["rustdoc"], arguments: &["* --test *"], ..RUST },
    Reader { programs: &["go"], arguments: &["build*", "install*", "run *", "test*", "vet*"], reads: GO, ..READER },
    Reader { programs: &["asm", "compile", "vet"], under: &["go"], reads: GO, ..READER },
    // A library's own build files.
    Reader { programs: &["cargo"], reads: &["cargo.toml"], ..BUILD_TOOL },
    Reader { programs: &["go"], reads: &["go.mod", "go.sum"], ..BUILD_TOOL },
    Reader { programs: &["make", "gmake"], reads: &["*makefile", "*.mk", "*.make", "make.inc"], ..BUILD_TOOL },
    Reader {
        programs: &["cmake", "ctest"],
        reads: &["cmakelists.txt", "*.cmake", "*.cmake.in", "*.h.in", "*.hpp.in", "*.pc.in"],
        ..BUILD_TOOL
    },
    Reader {
        programs: &["meson", "meson.py"],
        reads: &["meson.build", "meson.options", "meson_options.txt"],
        ..BUILD_TOOL
    },
    Reader { under: AUTOTOOLS, reads: &["makefile.am", "makefile.in"], ..BUILD_TOOL },
    // What a build puts beside a source, or in a folder of the same name.
    Reader { programs: LINKERS, under: ANY_BUILD, reads: PRODUCTS, ..READER },
    Reader { programs: &["ar", "*-ar", "*ranlib"], under: ANY_BUILD, makes: &["st??????"], ..READER },
    Reader { under: ANY_BUILD, changes: PRODUCTS, ..BUILD_TOOL },
    Reader { under: ANY_BUILD, reads: BOOKKEEPING, changes: BOOKKEEPING, ..BUILD_TOOL },
];

const BUILD_TOOL: Reader = Reader { proof: Proof::Name, ..READER };
/// A procedural macro is loaded into the compiler, and gains nothing that `include_str!` does not give.
const RUST: Reader =
    Reader { options: Options::Except(&["-Z*"]), proof: Proof::InstalledFile, reads: &["*.rs"], ..READER };
const ANY_BUILD: &[&str] = &["*"];
pub const CMAKE_SCANS: &[&str] = &["-E cmake_depends *", "-E cmake_ninja_depends *"];
pub const AUTOTOOLS: &[&str] = &["autoreconf", "automake*", "configure", "config.status"];

const HEADERS: &[&str] = &[
    "*.h", "*.hh", "*.hpp", "*.hxx", "*.h++", "*.inc", "*.inl", "*.ipp", "*.tcc", "*.tpp", "*.def", "*.fi", "*.fh",
    "*.mod", "*.smod", "*.cuh",
];
pub const FORTRAN: &[&str] = &["*.f", "*.for", "*.ftn", "*.fpp", "*.f77", "*.f90", "*.f95", "*.f03", "*.f08"];
pub const FIXED_FORM_FORTRAN: &[&str] = &["*.f", "*.for", "*.ftn", "*.fpp", "*.f77"];
const GO: &[&str] = &["*.go", "*.s"];
const PRODUCTS: &[&str] = &["*.o", "*.obj", "*.d", "*.a", "*.so", "*.so.[0-9]*", "*.mod", "*.mod0", "*.smod", "*.gcno"];
pub const PRODUCT_FOLDERS: &[&str] = &[".deps", ".libs", "*.p", "build", "lib", "mod", "obj"];
/// What automake and libtool keep with the shell's usual commands. It has only names of files.
const BOOKKEEPING: &[&str] = &[".deps/*", ".dirstamp", "*.lo", "*.lot", "*.la", "*.lai"];
/// What the programs of a trusted command leave beside hidden sources.
pub const CACHED_CODE: &[&str] = &["__pycache__", "__pycache__/*", "*.class"];
/// These only look like products.
pub const NO_PRODUCTS: &[&str] = &["go.mod"];
/// A file that autotools generate, and the one beside it from which they do.
pub const GENERATED: &[(&str, &str)] = &[("Makefile", "Makefile.in"), ("Makefile.in", "Makefile.am")];
const LINKERS: &[&str] = &[
    "as", "*-as", "ld", "ld.*", "*-ld", "*-ld.*", "lld", "ar", "*-ar", "*ranlib", "nm", "*-nm", "lto1", "make",
    "ninja", "cc1*", "f951", "clang*", "flang*",
];

/// The compilers' options that show no source. Any other, such as `-E` or `-save-temps`, closes the file.
pub const HARMLESS_OPTIONS: &[&str] = &[
    "-[DUIJORWLlgmfio]*",
    "-std*",
    "--std*",
    "-c",
    "-S",
    "-w",
    "-v",
    "-x",
    "-p",
    "-pg",
    "-pipe",
    "-quiet",
    "-ansi",
    "-pedantic*",
    "-pthread",
    "-cpp*",
    "-nocpp",
    "-M",
    "-MM",
    "-M[DFGJTPQ]*",
    "-MMD",
    "-dumpbase*",
    "-dumpdir",
    "-auxbase*",
    "-nostd*",
    "-shared",
    "-static*",
    "-rdynamic",
    "-no-pie",
    "-pie",
    "-cc1",
    "-Xclang",
    "-emit-obj",
    "-triple",
    "-target*",
    "--target=*",
    "--sysroot*",
    "--param*",
    "-version",
    "-resource-dir",
    "-internal-*",
    "-disable-free",
    "-clear-ast-before-backend",
    "-disable-llvm-verifier",
    "-discard-value-names",
    "-pic-*",
    "-tune-cpu",
    "-debug*",
    "-dwarf*",
    "-dependency-file",
    "-Eonly",
    "-sys-header-deps",
    "-vectorize-*",
    "-Qunused-arguments",
    "-arch",
    "--mrelax-relocations",
    "-treat-scalable-fixed-error-as-warning",
];
/// An option that a compiler gets from its driver, and the one that the user gives for it.
pub const IMPLIED_OPTIONS: &[(&str, &str)] = &[("-dD", "-g3")];
/// An option that starts with `-f`, `-g`, `-Wa,` or `-Wp,` is not harmless if it has one of these in it.
pub const TELLING_OPTIONS: [&str; 10] = [
    "dump",
    "plugin",
    "verbose-asm",
    "embed",
    "directives",
    "prototypes",
    "debug-cpp",
    "-Wp,-E",
    "optimization-record",
    "-format=",
];

/// Each credential store, from home, and the programs that own it.
pub const OWNERS: &[(&str, &[&str])] = &[
    (".aws", &["aws", "session-manager-plugin"]),
    (".azure", &["az"]),
    (".cargo/credentials*", &["cargo"]),
    (".config/containers", &["podman", "skopeo", "buildah"]),
    (".config/doctl", &["doctl"]),
    (".config/gcloud", &["gcloud", "gcloud.py", "gsutil", "gsutil.py"]),
    (".config/gh", &["gh"]),
    (".config/git/credentials*", &["git-credential-store"]),
    (".config/glab-cli", &["glab"]),
    (".config/helm", &["helm"]),
    (".config/rclone", &["rclone"]),
    (".docker", &["docker", "docker-buildx", "docker-compose"]),
    (".fly", &["flyctl"]),
    (".gem", &["gem"]),
    (".git-credentials*", &["git-credential-store"]),
    (".gnupg", &["gpg", "gpg-agent", "gpgconf", "keyboxd"]),
    (".kube", &["kubectl", "helm", "kustomize", "k9s"]),
    (".my*", &["mysql", "mariadb", "mysqldump"]),
    (".netrc", &["git-remote-http*", "go", "pip", "pip3", "uv"]),
    (".npmrc", &["npm", "npm-cli.js", "npx-cli.js", "pnpm", "pnpm.?js", "yarn", "yarn.js", "bun"]),
    (".pgpass", &["psql", "pg_dump", "pg_restore"]),
    (".pulumi", &["pulumi"]),
    (".pypirc", &["twine"]),
    (".ssh", &["ssh", "ssh-add", "ssh-keygen"]),
    (".terraform.d", &["terraform", "tofu"]),
    ("Library/Keychains", &["git-credential-osxkeychain"]),
];

/// The interpreters that are known by the script that they run, and the variables that make each load other code.
pub const INTERPRETERS: &[(&[&str], &[&str])] = &[
    (&["node", "nodejs"], &["NODE_OPTIONS", "NODE_PATH"]),
    (&["perl*"], &["PERL5LIB", "PERL5OPT", "PERLLIB"]),
    (&["python*"], &["PYTHONHOME", "PYTHONPATH"]),
    (&["ruby*"], &["RUBYLIB", "RUBYOPT"]),
];

/// What these start is their own business, beside `build.commands` and [`AUTOTOOLS`].
pub const BUILD_TOOLS: &[&str] = &[
    "make", "gmake", "ninja", "cmake", "ctest", "meson", "bazel", "cargo", "rustc", "go", "git", "cc", "gcc", "g++",
    "c++", "clang", "clang++", "gfortran", "ccache", "npm", "pnpm", "yarn", "bun", "pip", "pip3", "uv", "mvn",
    "gradle",
];
/// A folder of programs that has one of these has readers in it, or near it.
pub const COMPILERS: &[&str] = &["*gcc", "*gfortran", "clang*", "flang*", "go", "rustc"];
/// These quote the source in their diagnostics.
pub const QUOTING_COMPILERS: &[&str] = &["cc1*", "f951", "clang*", "flang*", "rustc", "clippy-driver"];
/// The insides of a compiler, which are not worth judging.
pub const TOOLCHAIN: &[&str] = &["cc1", "cc1plus", "f951", "as", "collect2", "ld"];
/// Below these, CMake and setuptools name folders after those of the sources.
pub const OBJECT_FOLDERS: &[&str] = &["CMakeFiles/*.dir", "build/temp.*"];

/// Package managers' locks, indexes and downloads, beside their usual caches: a variable that moves a folder, where in
/// home that folder usually is, and the names in it. What they have installed is not among these.
pub const SCRATCH_FILES: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &[".global-cache*", ".package-cache*", "git", "registry"]),
    ("CONDA_ROOT", "anaconda3", &["pkgs"]),
    ("CONDA_ROOT", "miniconda3", &["pkgs"]),
    ("CONDA_ROOT", "miniforge3", &["pkgs"]),
    ("GOPATH", "go", &["pkg"]),
    ("GRADLE_USER_HOME", ".gradle", &[".tmp", "caches", "daemon", "native", "notifications", "workers", "wrapper"]),
    (
        "HOME",
        "",
        &[".conda/environments.txt", ".mamba/pkgs", ".mamba/proc", ".yarn/berry/index", ".yarn/berry/metadata"],
    ),
    ("IPYTHONDIR", ".ipython", &["profile_default/db", "profile_default/history*", "profile_default/startup/README"]),
    ("JUPYTER_DATA_DIR", ".local/share/jupyter", &["nbsignatures.db*", "notebook_secret", "runtime"]),
    ("MAMBA_ROOT_PREFIX", ".local/share/mamba", MAMBA_FILES),
    ("MAMBA_ROOT_PREFIX", "micromamba", MAMBA_FILES),
    ("PIPX_HOME", ".local/share/pipx", &[".cache", "logs", "py/CACHEDIR.TAG"]),
    ("PNPM_HOME", ".local/share/pnpm", &["_tmp_*", "store"]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", UV_FILES),
    ("UV_TOOL_DIR", ".local/share/uv/tools", UV_FILES),
    ("XDG_CONFIG_HOME", ".config", &["configstore/update-notifier-*", "go/telemetry"]),
    ("XDG_DATA_HOME", ".local/share", &["mamba/pkgs", "uv/credentials/credentials.toml.lock", "virtualenv"]),
    ("XDG_STATE_HOME", ".local/state", &["pipx/log", "pnpm"]),
];
/// Tools make these in home as they start. What they would put there is asked about.
pub const EMPTY_FOLDERS: &[&str] = &[
    ".config/*",
    ".ipython/*",
    ".ipython/profile_default/*",
    ".jupyter",
    ".local/bin",
    ".local/share/man",
    ".local/share/pipx/*",
];
const MAMBA_FILES: &[&str] = &["conda-meta/history", "pkgs"];
const UV_FILES: &[&str] = &[".gitignore", ".lock", ".temp"];

/// Each of these names a folder that is a tool's cache, or takes a build's products.
pub const CACHE_VARIABLES: &[&str] = &[
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "CONDA_PKGS_DIRS",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "npm_config_cache",
];

/// The names that programs give to a new version of a file, until they rename it.
pub const DRAFTS: &[&str] = &["*.tmp", "*.tmp.*", ".tmp??????", "XX??????", "sed??????", "tmp????????"];

/// Programs try to write these, and go on without them. So their refusal is not worth a word.
pub const PROBED_WRITES: &[&str] = &[
    "__pycache__",
    "__pycache__/*",
    "_tmp_*",
    ".*_history",
    ".*_history-*.tmp",
    ".lesshs*",
    ".viminfo*",
    ".wget-hsts",
    "fontconfig",
    "fontconfig/*",
];
/// The same for reading.
pub const PROBED_READS: &[&str] = &["__pycache__/*", ".gitattributes", ".gitignore", ".ignore", ".netrc", ".rgignore"];
/// ccache compiles without its cache what it cannot read.
pub const PROBING_PROGRAMS: &[&str] = &["ccache"];
