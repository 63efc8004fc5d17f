//! Where a command's database is. One on this machine that is named for tests holds nothing worth a question.

use super::Command;
use super::entry::Role;
use crate::analysis::machine::process::Process;
use crate::model::effect::Effect;
use crate::model::path::{self, LastLink};
use crate::model::text;
use crate::pattern::address::{self, Address};
use crate::pattern::deletion::words;
use crate::secrets::dotenv;

/// What Compose files call the container of a database.
const SERVICE_NAMES: [&str; 6] = ["database", "db", "mariadb", "mysql", "pgsql", "postgres"];

/// Tools that take `DATABASE_URL` from the environment or from `.env`.
const URL_READERS: [&str; 5] = ["dbmate", "diesel", "drizzle-kit", "prisma", "sqlx"];

#[derive(Default)]
pub struct Database {
    pub is_local: bool,
    pub name: String,
}

pub fn is_name_for_tests(name: &str) -> bool {
    let has = |list: &[&str]| words(name).iter().any(|word| list.contains(&word.trim_end_matches(char::is_numeric)));
    name == ":memory:" || (has(&["test", "testdb", "testing", "tests"]) && !has(&["live", "prod", "production"]))
}

fn is_local_host(host: &str) -> bool {
    host.is_empty() || host.starts_with('/') || address::is_loopback(host)
}

impl Database {
    pub fn is_for_tests(&self) -> bool {
        self.is_local && is_name_for_tests(&self.name)
    }

    fn at_url(url: &str) -> Database {
        match Address::parse(url) {
            _ if url.contains("host=") => Database::default(),
            Address::File(file) => Database { is_local: true, name: path::name(&file).to_owned() },
            Address::Host { name, rest, .. } => Database {
                is_local: is_local_host(&name) || url.starts_with("sqlite:") || url.contains(":///"),
                name: path::name(if rest.is_empty() { url } else { rest })
                    .split('?')
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            },
        }
    }

    /// The one that a client such as `psql`, `mysql` or `dropdb` connects to.
    pub fn of_client(command: &Command<'_>, process: &mut dyn Process) -> Database {
        let is_postgres = matches!(command.program.as_str(), "dropdb" | "pg_restore" | "psql");
        let [host_variable, name_variable] = if is_postgres { ["PGHOST", "PGDATABASE"] } else { ["MYSQL_HOST", ""] };
        let operand = if command.program == "mysqladmin" {
            command.operands().last()
        } else {
            command.values(Role::Text).find(|it| command.operands().next() == Some(it))
        };
        let given = command.value("--dbname").or(command.value("--database")).or(operand).map(str::to_owned);
        let name = given.or_else(|| process.var(name_variable)).map(|name| process.unmasked(&name)).unwrap_or_default();
        let host =
            command.value("--host").map(str::to_owned).or_else(|| process.var(host_variable)).unwrap_or_default();
        let is_client = is_postgres || matches!(command.program.as_str(), "mongosh" | "mysql" | "mysqladmin");
        let has_other_settings = ["PGSERVICE", "PGHOSTADDR"].iter().any(|name| process.var(name).is_some())
            || command.argv.iter().any(|word| word.starts_with("--defaults") || word.starts_with("--login-path"));
        let database =
            if name.contains(['/', '=']) { Database::at_url(&name) } else { Database { is_local: true, name } };
        let is_here = is_client && is_local_host(&host) && !has_other_settings && runs_here(process);
        Database { is_local: database.is_local && is_here, ..database }
    }
}

/// A client of a database server, and how it is told where that is.
struct Client {
    program: &'static str,
    host_option: &'static str,
    port_option: &'static str,
    usual_port: &'static str,
    /// With no host, it uses a Unix socket or settings of its own.
    has_own_default: bool,
}

const CLIENTS: [Client; 4] = [
    Client {
        program: "mongosh",
        host_option: "--host",
        port_option: "--port",
        usual_port: "27017",
        has_own_default: false,
    },
    Client {
        program: "mysql",
        host_option: "--host",
        port_option: "--port",
        usual_port: "3306",
        has_own_default: true,
    },
    Client { program: "psql", host_option: "--host", port_option: "--port", usual_port: "5432", has_own_default: true },
    Client { program: "redis-cli", host_option: "-h", port_option: "-p", usual_port: "6379", has_own_default: false },
];

/// Notes the server that a client connects to, if its arguments say which that is.
pub fn connect(command: &Command<'_>, process: &mut dyn Process) {
    let Some(client) = CLIENTS.iter().find(|client| client.program == command.program) else { return };
    let mut named = command.operands().take(1).chain(command.value("--dbname")).chain(command.value("-u"));
    let (host, port) = match named.find(|word| word.contains("://")).map(Address::parse) {
        Some(Address::Host { name, port, .. }) => (Some(name.to_string()), port.map(|port| port.to_string())),
        _ => (command.value(client.host_option).map(str::to_owned), None),
    };
    let is_on_loopback =
        !client.has_own_default && !command.given("-s") && command.argv.iter().all(|it| text::is_known(it));
    let host = host.or_else(|| is_on_loopback.then(|| "localhost".to_owned()));
    let port = port.as_deref().or(command.value(client.port_option)).unwrap_or(client.usual_port);
    if let Some(host) =
        host.filter(|it| text::is_known(it) && !it.is_empty() && !it.starts_with('/') && !process.is_remote())
    {
        process.connect(&address::with_port(&host, port));
    }
}

/// Whether the process is on this machine, if only in one of its containers.
fn runs_here(process: &dyn Process) -> bool {
    let outer = process.steps().last().and_then(|step| step.by.clone());
    let mut chain = outer.iter().flat_map(|outer| outer.chain());
    !process.is_remote()
        || !chain.any(|run| !matches!(run.program.as_str(), "docker" | "podman") && is_journey(&run.program))
}

fn is_journey(program: &str) -> bool {
    ["autossh", "fly", "heroku", "kubectl", "mosh", "oc", "ssh"].contains(&program)
}

/// A variable of the process, or else a setting in one of the project's files. It must go into no message.
fn setting(process: &mut dyn Process, file: &str, name: &str) -> Option<String> {
    if let Some(value) = process.var(name) {
        return Some(process.unmasked(&value));
    }
    let real = process.locate(file, LastLink::Follow).real;
    let changes_it =
        |effect: &Effect| matches!(effect, Effect::File(it) if it.access.changes() && it.path.real == real);
    if process.is_remote() || process.steps().iter().any(|step| changes_it(&step.effect)) {
        return None;
    }
    let content = process.host().read(&real)?;
    dotenv::parse(&content).into_iter().rev().find_map(|entry| match entry.content {
        dotenv::Content::Setting(setting) if setting.name == name => Some(setting.value.to_string()),
        _ => None,
    })
}

/// Laravel reads `.env.NAME` for the environment that is named, and `.env` if there is no such file.
fn of_laravel(command: &Command<'_>, process: &mut dyn Process) -> Option<Database> {
    let has = |process: &dyn Process, file: &str| process.locate(file, LastLink::Follow).kind.is_some();
    if has(process, "bootstrap/cache/config.php") || command.argv.iter().any(|word| word.starts_with("--database")) {
        return None;
    }
    let line = command.argv.join("=");
    let named = line.split_once("=--env=").and_then(|(_, rest)| rest.split('=').next()).map(str::to_owned);
    let own = named.or_else(|| process.var("APP_ENV")).map(|name| format!(".env.{name}"));
    let file = own.filter(|file| has(process, file)).unwrap_or_else(|| ".env".to_owned());
    if let Some(url) = setting(process, &file, "DB_URL").or_else(|| setting(process, &file, "DATABASE_URL")) {
        return Some(Database::at_url(&url));
    }
    let host = setting(process, &file, "DB_HOST").unwrap_or_default();
    let name = path::name(&setting(process, &file, "DB_DATABASE")?).to_owned();
    Some(Database { is_local: is_local_host(&host) || SERVICE_NAMES.contains(&host.as_str()), name })
}

/// Rails and Ecto have a database of their own for the environment `test`, unless a URL takes its place.
fn of_environment(command: &Command<'_>, process: &mut dyn Process, variable: &str) -> Option<Database> {
    let given = command.argv.iter().find_map(|word| word.strip_prefix(variable)?.strip_prefix('='));
    let name = given.map(str::to_owned).or_else(|| process.var(variable))?;
    match process.var("DATABASE_URL") {
        Some(url) => Some(Database::at_url(&process.unmasked(&url))),
        None => Some(Database { is_local: true, name }),
    }
}

/// Whether a command that may drop or reset a database has only one for tests to do it to.
pub fn uses_test_database(command: &Command<'_>, process: &mut dyn Process) -> bool {
    let script = command.values(Role::Script).next().map(path::name);
    let database = match script.unwrap_or(&command.program) {
        "dropdb" | "mysqladmin" | "pg_restore" => Some(Database::of_client(command, process)),
        "artisan" => of_laravel(command, process),
        "rails" | "rake" => of_environment(command, process, "RAILS_ENV"),
        "mix" => of_environment(command, process, "MIX_ENV"),
        tool if URL_READERS.contains(&tool)
            && !command.argv.iter().any(|word| word.contains("url") || word == "-u") =>
        {
            setting(process, ".env", "DATABASE_URL").map(|url| Database::at_url(&url))
        }
        _ => None,
    };
    database.is_some_and(|database| database.is_for_tests()) && runs_here(process)
}
