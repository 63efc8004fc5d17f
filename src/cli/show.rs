//! `drystone show`: a file of settings without its secrets.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::{Outcome, say};
use crate::engine;
use crate::host::Host;
use crate::mask::Masker;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::classify::{Certainty, Place, Secret};
use crate::secrets::file::secret_file;
use crate::secrets::settings::Format;
use crate::secrets::store::{self, Stored};
use crate::secrets::{self, dotenv};

/// Characters of a line.
const WIDTH: usize = 2000;

#[derive(clap::Args)]
#[command(after_help = "\
It shows all but the secrets, so an agent may run it.

Examples:
  drystone show .env
  drystone show --why config/database.yml")]
pub struct Show {
    /// A file of settings, such as .env
    path: OsString,
    /// List each setting with the reason why it is a secret or is not, and no value
    #[arg(long)]
    why: bool,
    #[command(flatten)]
    policy: super::JobPolicy,
}

/// A file that may be shown.
struct Settings<'a> {
    /// The name that tells its format.
    name: &'a str,
    file: &'a RealPath,
    content: String,
    place: Place,
}

impl Show {
    pub fn run(&self) -> Result<Outcome> {
        let (host, cwd) = (super::host()?, super::current_folder()?);
        let policy = self.policy.load(&host)?;
        let written = WrittenPath::clean(&self.path).expand_home(&host.home).absolute(&cwd).normalized();
        let (real, shown_name) = (host.real(&written), host.short(&written));

        let call = Call { cwd, acts: vec![Act::File(Access::Read, written.clone())], ..Call::default() };
        let mut decision = engine::judge(&call, &policy, &host).decision;
        decision.waive(|finding| finding.rule == Rule::SecretRead);
        if let Some(finding) = decision.findings.first() {
            anyhow::bail!("{shown_name} cannot be shown. {finding}");
        }
        ensure!(host.kind(&real) == Some(Kind::File), "there is no file {shown_name}");
        let mut names = [written.name(), real.name()].into_iter();
        let secret_name = names.find(|name| secret_file(&host, name, &real, Some(Kind::File)).is_some());
        ensure!(secret_name.is_none_or(dotenv::is_name), "nothing of {shown_name} can be shown: it is a key");
        let (name, is_listed) = (secret_name.unwrap_or(real.name()), policy.lists_as_secret_file(&real));
        ensure!(
            is_listed || Format::of(name).is_some(),
            "{shown_name} is not a file of settings. Read it as any other"
        );
        let content = host.read(&real).with_context(|| {
            format!("nothing of {shown_name} can be shown: it is unreadable, or has over {} bytes", limits::FILE_BYTES)
        })?;
        let place = if secret_name.is_some() || is_listed { Place::SecretFile } else { Place::Elsewhere };
        let settings = Settings { name, file: &real, content: secrets::decoded(&content).into_owned(), place };
        let lines = match secret_name.and_then(|name| policy.view(name, &real)) {
            _ if self.why => settings.reasons(&policy),
            Some(view) => view.lines(),
            None => settings.masked(&host, &policy),
        };
        lines.iter().try_for_each(|line| say(line))?;
        Ok(Outcome::Pass)
    }
}

impl Settings<'_> {
    /// Its secrets, less those that a commit makes public.
    fn secrets(&self, policy: &Policy<'_>) -> Vec<Stored> {
        let mut found = store::secrets_in(self.name, &self.content, self.place, &policy.classifier());
        let wanted = Vec::from_iter(found.iter().map(|it| it.secret.text.as_str()));
        let committed = policy.committed_lines(&wanted);
        found.retain(|it| !committed.make_public(&it.name, &it.secret));
        found
    }

    fn reasons(&self, policy: &Policy<'_>) -> Vec<String> {
        let (classifier, secrets) = (policy.classifier(), self.secrets(policy));
        let is_secret = |secret: &Secret| secrets.iter().any(|it| it.secret.text == secret.text);
        let (mut lines, mut seen) = (Vec::new(), BTreeSet::new());
        for setting in store::settings_in(self.name, &self.content).iter().filter(|it| !it.name.is_empty()) {
            let weighing = classifier.weigh(setting, self.place);
            let surest = weighing.secrets.iter().filter(|it| is_secret(it)).map(|it| it.certainty).max();
            let (verdict, more) = match surest {
                Some(Certainty::Weak) => ("secret", ". It is too short or common to be masked in other text"),
                Some(_) => ("secret", ""),
                None if weighing.secrets.is_empty() => ("harmless", ""),
                None => ("harmless", ", but a commit has it too"),
            };
            let line = format!("{}: {verdict}: {}{more}", text::show(&setting.name, 200), weighing.reason);
            lines.extend(seen.insert(line.clone()).then_some(line));
        }
        lines
    }

    /// A line in which a secret is spelled in a way that is not found loses all that follows its name.
    fn masked(&self, host: &Host, policy: &Policy<'_>) -> Vec<String> {
        let mut found = self.secrets(policy);
        found.sort_by_key(|it| std::cmp::Reverse(it.secret.text.len()));
        let bytes = text::to_bytes(self.content.trim_start_matches('\u{feff}'));
        let masked = Masker::new(host, policy, vec![self.file.clone()]).mask(&bytes);
        let mut content = text::clean(masked.as_deref().unwrap_or(&bytes)).into_string();
        for Stored { name, secret, .. } in &found {
            let (mask, is_spelled_so) =
                (secrets::mask(if name.is_empty() { self.name } else { name }), self.content.contains(&secret.text));
            let is_masked = content.contains(&mask);
            let masked = |line: &str| match line.split_once(name.as_str()) {
                _ if secret.certainty > Certainty::Weak && is_spelled_so => line.replace(&secret.text, &mask),
                Some((start, rest)) if is_spelled_so => {
                    format!("{start}{name}{}", rest.replacen(&secret.text, &mask, 1))
                }
                Some((start, rest)) if !name.is_empty() && !rest.contains(secrets::MASK_START) && !is_masked => {
                    format!("{start}{name} {mask}")
                }
                _ => line.to_owned(),
            };
            content = Vec::from_iter(content.lines().map(masked)).join("\n");
        }
        content.lines().map(|line| text::show(&line.replace('\t', "    "), WIDTH)).collect()
    }
}
