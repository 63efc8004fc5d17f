//! The secrets in a file: a `.env`, a key, a credential store, a shell's start-up file, or any other settings.

use std::collections::BTreeSet;

use super::classify::{self, Certainty, Classifier, Place, Reason, Secret};
use super::known::RUN;
use super::name::{self, Hint};
use super::settings::{Format, Setting};
use super::{shape, value};
use crate::model::text;

/// Only these parts of a client's large file of state are read.
const SERVERS_KEY: &str = "\"mcpServers\":";

const HAND_WRITTEN_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stored {
    /// Empty for what has no name but that of its file, such as a line of a key.
    pub name: String,
    pub secret: Secret,
    /// A part of it may stand in the public key too.
    pub counts_only_whole: bool,
}

/// A file's settings, as each of the programs that read it may take them.
pub fn settings_in(file_name: &str, content: &str) -> Vec<Setting> {
    readings(content).iter().flat_map(|text| settings_in_text(file_name, text)).collect()
}

pub fn secrets_in(file_name: &str, content: &str, place: Place, classifier: &Classifier) -> Vec<Stored> {
    let mut found = Vec::new();
    let settings = settings_in(file_name, content);
    let is_short = content.len() < HAND_WRITTEN_BYTES;
    let place = match place {
        Place::Elsewhere if is_short && is_hand_written(file_name, &settings, classifier) => Place::HandWritten,
        place => place,
    };
    let mut descriptions = BTreeSet::new();
    for setting in settings {
        let counts_only_whole = setting.value.contains("OPENSSH PRIVATE KEY");
        let secrets = classifier.weigh(&setting, place).secrets;
        if secrets.is_empty() && name::is_description(&setting.name) {
            descriptions.insert(setting.value.clone());
        }
        // The name goes into masks and the log. What was taken for one may be a key itself.
        let name = if setting.name.split(['_', '.', ' ']).any(value::is_made_by_chance) { "" } else { &setting.name };
        found.extend(secrets.into_iter().map(|secret| Stored { name: name.to_owned(), secret, counts_only_whole }));
    }
    for text in readings(content) {
        let counts_only_whole = text.contains("OPENSSH PRIVATE KEY");
        let key_lines = shape::key_lines(text.as_bytes()).into_iter().map(|line| &text[line]);
        let nameless = key_lines.chain(bare_secrets(file_name, &text, place)).map(|text| {
            let certainty = if counts_only_whole { Certainty::Plain } else { classify::certainty_of(text) };
            Stored { name: String::new(), secret: Secret { text: text.to_owned(), certainty }, counts_only_whole }
        });
        found.extend(nameless);
    }
    // A local database often has its user's name for a password.
    for stored in found
        .iter_mut()
        .filter(|it| it.secret.certainty == Certainty::Doubtful && descriptions.contains(&it.secret.text))
    {
        stored.secret.certainty = Certainty::Weak;
    }
    drop_readings_with_syntax(&mut found);
    // Of two with the same text, the one with a name stays, and is as sure as either.
    found.sort_by_cached_key(|it| (it.secret.text.clone(), it.name.is_empty()));
    found.dedup_by(|later, first| {
        let is_same = later.secret.text == first.secret.text && (later.name.is_empty() || later.name == first.name);
        if is_same {
            first.secret.certainty = first.secret.certainty.max(later.secret.certainty);
            first.counts_only_whole |= later.counts_only_whole;
        }
        is_same
    });
    found
}

/// Programs write JSON and XML full of random ids, so there it takes a sign: the file's name, or a secret that is named as one.
fn is_hand_written(file_name: &str, settings: &[Setting], classifier: &Classifier) -> bool {
    let is_named_as_secret = |setting| classifier.weigh(setting, Place::Elsewhere).reason == Reason::Named;
    let is_named_as_settings =
        || name::words(file_name).split('_').any(|word| ["CONFIG", "LOCAL", "SETTINGS"].contains(&word));
    match Format::of(file_name) {
        Some(Format::Code | Format::Lines | Format::Properties | Format::Toml | Format::Yaml) => true,
        _ if name::hint(file_name) >= Hint::Key => true,
        Some(Format::Json | Format::Xml) if !file_name.contains(".tfstate") => {
            is_named_as_settings() || settings.iter().any(is_named_as_secret)
        }
        _ => false,
    }
}

/// One reading of a line may take in the quotes and signs that another has rightly left out.
fn drop_readings_with_syntax(found: &mut Vec<Stored>) {
    let texts = BTreeSet::from_iter(found.iter().map(|it| it.secret.text.clone()));
    found.retain(|Stored { secret, .. }| {
        let bare =
            secret.text.trim_start_matches(['"', '\'', '=', ' ']).trim_end_matches(['"', '\'', ';', ',', ')', ']']);
        bare == secret.text || bare.len() < RUN || !texts.contains(bare)
    });
}

/// Where both PowerShell and another shell have added to a file, only a part of it is UTF-16.
fn readings(content: &str) -> Vec<String> {
    // Java reads its properties as Latin-1.
    let in_latin =
        text::has_raw_bytes(content).then(|| encoding_rs::mem::decode_latin1(&text::to_bytes(content)).into_owned());
    let all = [content.into(), super::decoded(content), content.replace('\0', "").into()];
    let mut readings = Vec::from(all.map(|text| text.trim_start_matches('\u{feff}').to_owned()));
    readings.extend(in_latin.filter(|_| !content.contains('\0')));
    readings.dedup();
    readings
}

fn settings_in_text(file_name: &str, text: &str) -> Vec<Setting> {
    if text.trim_start().starts_with("-----BEGIN") {
        return Vec::new();
    } else if text.contains(SERVERS_KEY) && file_name.starts_with('.') {
        return servers_in(text).into_iter().flat_map(|part| Format::Json.read(part)).collect();
    }
    Format::of(file_name).unwrap_or(Format::Lines).read(text)
}

/// The secrets of the few formats that give them no name.
fn bare_secrets<'t>(file_name: &str, text: &'t str, place: Place) -> Vec<&'t str> {
    let words = || text.split_whitespace();
    let is_one_word =
        words().count() == 1 && !text.contains([':', '{', '<']) && !text.trim_end().trim_end_matches('=').contains('=');
    match file_name {
        ".pgpass" | "pgpass.conf" => text.lines().filter_map(|line| line.splitn(5, ':').nth(4)).collect(),
        "userlist.txt" => text.lines().filter_map(|line| line.split('"').nth(3)).collect(),
        _ if file_name.contains("redis") && file_name.ends_with(".conf") => {
            let rules = text.lines().filter(|line| line.starts_with("user ")).flat_map(str::split_whitespace);
            rules.filter_map(|rule| rule.strip_prefix('>')).collect()
        }
        ".netrc" | "_netrc" => {
            let passwords = words().zip(words().skip(1)).filter(|(keyword, _)| *keyword == "password");
            passwords.map(|(_, password)| password.trim_matches('"')).collect()
        }
        _ if is_one_word && !value::is_placeholder(text.trim()) => {
            let is_named = place == Place::SecretFile || name::hint(file_name) >= Hint::Key;
            Vec::from_iter(is_named.then(|| text.trim()))
        }
        _ => Vec::new(),
    }
}

fn servers_in(mut rest: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((_, after)) = rest.split_once(SERVERS_KEY) {
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<serde::de::IgnoredAny>();
        let length = if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { after.len() };
        parts.push(&after[..length]);
        rest = &after[length..];
    }
    parts
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn texts(file: &str, content: &str) -> Vec<String> {
        let found = secrets_in(file, content, Place::SecretFile, &Classifier::default()).into_iter();
        let mut texts =
            Vec::from_iter(found.filter(|it| it.secret.certainty > Certainty::Weak).map(|it| it.secret.text));
        texts.dedup();
        texts
    }

    #[test]
    fn translations_are_no_secrets() {
        let labels = r#"{"password": "Mot de passe", "badToken": "Token expired", "newPassword": "新しいパスワード"}"#;
        assert_eq!(secrets_in("labels.json", labels, Place::Elsewhere, &Classifier::default()), []);
    }

    #[test]
    fn a_random_value_counts_in_json_that_a_person_wrote_and_where_terraform_marks_it() {
        let finds = |file: &str, content: &str| {
            let found = secrets_in(file, &content.replace('@', KEY), Place::Elsewhere, &Classifier::default());
            found.iter().any(|it| it.secret.text == KEY)
        };
        const KEY: &str = "Lk28Dj47Qp19Zm56Xw30";
        assert!(finds("app.local.json", r#"{"headers": {"X-Api": "@"}}"#));
        assert!(finds("a.json", r#"{"password": "Winter2024!", "smtp": ["me", "@"]}"#));
        assert!(!finds("results.json", r#"{"runs": ["@"]}"#));
        let state = r#"{"resources": [{"type": "KIND", "instances": [{"attributes": {"result": "@"}}]}]}"#;
        assert!(finds("a.tfstate", &state.replace("KIND", "random_password")));
        assert!(!finds("a.tfstate", &state.replace("KIND", "random_id")));
        assert!(finds("a.tfstate", r#"{"outputs": {"db": {"value": "@", "sensitive": true}}}"#));
    }

    #[test]
    fn a_schema_and_a_manifest_hold_no_secret() {
        let schema = "
license: Apache-2.0
style: color:#000000;margin:0
link: https://example.com/?p=396#comment-10614
output_token: nextPageToken
password_switch: --with-passphrase
secret_shape: ^[a-z0-9-]+$
password:
  description: Password for the Oracle connection
  widget: password_input
api_keys:
  more: The `v2` key of the 3 that are used for signing.
";
        assert_eq!(secrets_in("a.yaml", schema, Place::Elsewhere, &Classifier::default()), []);
    }

    #[test]
    fn a_folder_in_the_name_of_a_section_is_no_secret() {
        let settings = "[url \"/srv/t.Xk3bQa/home/mirrors/\"]\n\tinsteadOf = local:\n";
        assert_eq!(secrets_in(".gitconfig", settings, Place::Elsewhere, &Classifier::default()), []);
    }

    #[test]
    fn code_in_a_manual_is_no_secret() {
        let manual = ">>> decode(text, \"secret\", kinds=[\"HS256\"])\npassword = os.environ['DB_PASSWORD1']\n";
        assert_eq!(secrets_in("usage", manual, Place::Elsewhere, &Classifier::default()), []);
        assert_eq!(["PKG-INFO", "README", "CREDENTIALS"].map(Format::of), [None, None, Some(Format::Lines)]);
    }

    #[test]
    fn each_format_gives_its_secret_and_nothing_else() {
        const SECRET: &str = "s3cr3t-Value";
        let mut wrong = Vec::new();
        for (file, content) in [
            (".env", "PORT=3000\nHOST=db.internal.example\nDB_PASSWORD=\"@\"\nPGPASSWORD=postgres"),
            (".env", "API_KEY=\"@\nPORT=3000"),
            (".env", "API_KEY: @"),
            ("credentials", "[default]\nregion = eu-central-1\naws_secret_access_key = @ ; of May"),
            ("hosts.yml", "github.com:\n  user: octocat-1234\n  oauth_token: @"),
            ("broken.yml", "a: [\n\tpassword: @\n"),
            ("pod.yaml", "env:\n- name: DB_PASSWORD\n  value: @\n- name: SORT_KEY\n  value: by-date-and-name"),
            ("compose.yml", "environment:\n  - DB_PASSWORD=@\n  - DB_HOST=db.internal"),
            (".npmrc", "registry=https://npm.example.com/\n//npm.example.com/:_authToken=@"),
            (".netrc", "machine example.com login someone-99 password @"),
            (".pgpass", "localhost:5432:shop_development:app:@"),
            (".vault-token", "@\n"),
            (".bashrc", "export PATH=\"$HOME/bin:$PATH\"\nexport A_TOKEN='@'\nexport B_TOKEN=$(pass show b)"),
            ("config.fish", "set -gx EDITOR nvim-qt5\nset -gx A_TOKEN @"),
            ("app.yml", "password: ${DB_PASSWORD:@}\nuser: ${DB_USER:shop_reader}\neos_token: <|endoftext|>"),
            ("mail.yml", "password: <%= ENV['SMTP_PASSWORD'] || '@' %>\nexistingSecret: shop-db-credentials"),
            ("env.rb", "ENV['SMTP_PASSWORD'] ||= '@'"),
            ("env.sh", ": \"${API_TOKEN:=@}\""),
            ("local.js", "const a = { apiKey: `@`, token: `${other}` }"),
            ("rootkey.csv", "User name,Secret access key\nshop_reader,@"),
            ("api.http", "token = @"),
            ("profiles.clj", "{:db-user \"shop_reader\" :db-password \"@\"}"),
            ("home.yaml", "password: !secret mqtt_password_main\ntoken: @"),
            ("env.bat", "set DB_PASSWORD=@"),
            ("keys.h", "#define API_KEY \"@\""),
            ("site.conf", "fastcgi_param DB_PASSWORD @;"),
            ("a.tfvars", "passwords = {\n  user = \"shop_reader\"\n  orders = \"@\"\n}\nzone = \"eu-central-1a\""),
            ("b.tfvars", "api_token = <<EOT\n@\nEOT\nzone = \"eu-central-1a\""),
            ("a.py", "KEY = env('SECRET_KEY', default='@')\nPASSWORD_HASHERS = ['app.auth.QuickHasher']"),
            ("b.py", "client = Client(http_auth=('elastic', '@'))"),
            ("c.json", r#"{"test": ["mysqladmin", "ping", "-p@"]}"#),
            ("d.json", r#"{"Db": "Server=db;Password='@';Encrypt=true"}"#),
            (".env", "JAVA_OPTS=-Xmx512m -Dssl.keyStorePassword=@"),
            ("redis.conf", "user app on >@ ~* +all"),
            ("userlist.txt", "\"shop_reader\" \"@\""),
            ("old.yml", "db:\n  # password: @\n  host: db"),
            ("a.runsettings", "<a><Parameter name=\"adminPassword\" value=\"@\"/></a>"),
            ("me_accessKeys.csv", "User name,Secret access key\nshop_reader,@"),
            (".env", "# prod login: admin / @\nDB_USER=shop_reader\nDB_PASSWORD=shop_reader"),
            ("config.mk", "DEPLOY_TOKEN := @"),
            ("values.yaml", "secretKeyRef:\n  key: postgres-password\ntoken: @"),
            ("redis.conf", "bind 127.0.0.1\nrequirepass @"),
            ("prod.tfvars", "region = \"eu-central-1\"\napi_tokens = [\n  \"@\",\n]"),
            ("app.properties", "db.user=shop_reader\ndb.password : s3cr3t-Val\\u0075e"),
            ("secrets.toml", "[db]\npassword = '''@'''\nuser = 'shop_reader'"),
            ("local.py", "SECRET_KEY: str = os.environ.get('SECRET_KEY', '@')\nPASSWORD = read('password')"),
            ("config.php", "<?php define( 'DB_PASSWORD', '@' ); $c['db'] = ['user' => 'shop_reader'];"),
            ("Web.config", "<a><add key=\"SmtpPassword\" value=\"s3cr3t&#45;Value\"/><user>shop_reader</user></a>"),
            ("Keys.plist", "<dict><key>ApiToken</key><string>@</string></dict>"),
            ("local.json", "{ // for me\n\"Pay:ApiKey\": \"@\", }"),
            (".mcp.json", r#"{"mcpServers": {"a": {"args": ["-y", "--api-key", "@"], "env": {"B_KEY": "${B_KEY}"}}}}"#),
            (
                ".state.json",
                r#"{"tipToken": "shown-4-times", "mcpServers": {"a": {"headers": {"Authorization": "Bearer @"}}}}"#,
            ),
        ] {
            let mut found = texts(file, &content.replace('@', SECRET));
            // Programs disagree on escapes, and on comments after a value.
            found.retain(|text| !text.contains("\\u") && !text.contains(';'));
            if found != [SECRET] {
                wrong.push((file, found));
            }
        }
        assert_eq!(wrong, []);
        assert_eq!(texts(".git-credentials", &format!("https://someone-99:{SECRET}@example.com")), [SECRET]);
    }

    #[test]
    fn deep_nesting_is_read_loosely() {
        for (file, open) in [("a.json", "["), ("a.yaml", "- "), ("a.yaml", "["), ("a.toml", "a = ["), ("a.xml", "<a>")]
        {
            let content = open.repeat(50_000) + "\n<\npassword = \"s3cr3t-Value\"";
            assert!(texts(file, &content).contains(&"s3cr3t-Value".to_owned()), "{file}");
        }
    }
}
