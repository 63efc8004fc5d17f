//! Which files secrets are read from.

use std::collections::BTreeMap;

use super::inventory::Inventory;
use super::register::{Register, Source};
use crate::host::{Host, Ignored, Stamp};
use crate::model::limits;
use crate::model::path::{self, Kind, RealPath};
use crate::policy::Policy;
use crate::secrets::file::{is_example, secret_name};
use crate::secrets::name::{self, Hint};
use crate::secrets::settings::Format;

/// The settings files that were found to hold no secret, each with its stamp.
const BARREN: &str = "barren";
const SHARED_FILES: [&str; 2] = [".env", ".env.local"];
/// A program with one of these in its name is settings, even if git does not ignore it.
const WORDS_OF_SETTINGS: [&str; 7] = ["conf", "cred", "env", "local", "private", "secret", "setting"];

/// The register, once it is up to date with the inventory and with the files that a call has `named`.
pub fn register(
    host: &Host,
    policy: &Policy<'_>,
    inventory: &Inventory,
    named: &[RealPath],
    written: &[&str],
) -> Register {
    let mut register = Register::read(host, policy.classifier());
    let mut files = Vec::from_iter(inventory.secret_files.iter().filter_map(|file| of_name(host, policy, file)));
    files.extend(named.iter().filter_map(|file| of_named(host, policy, &register, file)));
    let mut barren: Option<BTreeMap<RealPath, Stamp>> = None;
    if inventory.settings_files.is_some() || register.sources.is_empty() {
        files.extend(policy.credential_files().into_iter().map(|file| (file, Source::CredentialStore)));
        let source = |file: &RealPath| match file.is_within(&host.project) && !file.has_components(".git") {
            _ if policy.lists_as_secret_file(file) => Source::Listed,
            true => Source::Settings,
            false => Source::Users,
        };
        files.extend(secret_files_above(host).filter_map(|file| of_name(host, policy, &file)));
        files.extend(policy.files_with_keys().into_iter().map(|file| (file.clone(), source(&file))));
    }
    let mut still_barren = BTreeMap::new();
    if let Some(settings) = inventory.settings_files.as_ref().filter(|settings| !settings.is_empty()) {
        let known = barren.insert(super::read_record(host, BARREN).unwrap_or_default());
        for file in settings.iter().take(limits::MASKED_SETTINGS_FILES) {
            match (known.get(file), Stamp::of(file).ok().flatten()) {
                (Some(then), Some(now)) if *then == now => _ = still_barren.insert(file.clone(), now),
                (_, Some(now)) if now.size <= limits::MASKED_FILE_BYTES => {
                    files.push((host.real(file), Source::Settings))
                }
                _ => {}
            }
        }
    }
    still_barren.extend(register.update(host, files, written));
    if barren.is_some_and(|barren| barren != still_barren) && register.classifier().secret_names.is_empty() {
        super::write_record(host, BARREN, &still_barren);
    }
    register.write(host);
    register
}

/// Loaders look for these in each folder above the project too, and so do Makefiles of several projects that share one.
fn secret_files_above(host: &Host) -> impl Iterator<Item = RealPath> {
    let files = host.project.ancestors().skip(1).flat_map(|folder| SHARED_FILES.map(|name| folder.child(name)));
    files.filter(|file| host.kind(file).is_some())
}

/// If its name, or the policy, makes it a secret file.
fn of_name(host: &Host, policy: &Policy<'_>, file: &RealPath) -> Option<(RealPath, Source)> {
    match secret_name(file.name()) {
        Some(_) => Some((host.real(file), Source::SecretFile { name: file.name().to_owned() })),
        None => policy.lists_as_secret_file(file).then(|| (host.real(file), Source::Listed)),
    }
}

/// Asking git costs more in a larger tree, so that is done only for a file with a secret in it.
fn of_named(host: &Host, policy: &Policy<'_>, register: &Register, file: &RealPath) -> Option<(RealPath, Source)> {
    if register.sources.contains_key(file) {
        return None;
    }
    let is_settings = || {
        let format =
            Format::of(file.name()).filter(|format| *format != Format::Code || is_named_as_settings(file.name()));
        format.is_some()
            && !is_example(file.name())
            && !is_translation(host, file)
            && !policy.hides(file)
            && !register.secrets_in(host, file, &Source::Settings).is_empty()
            && !host.repository(file).is_some_and(|git| git.has_in_index(file))
    };
    let found = of_name(host, policy, file).or_else(|| is_settings().then(|| (file.clone(), Source::Settings)));
    found.filter(|_| !policy.is_dependency(file))
}

/// Such a file has a word for "password" under that name.
fn is_translation(host: &Host, file: &RealPath) -> bool {
    const FOLDERS: [&str; 7] = ["_locales", "i18n", "l10n", "lang", "locale", "locales", "translations"];
    file.parent().within(&host.project).is_some_and(|inside| path::components(inside).any(|it| FOLDERS.contains(&it)))
}

fn is_named_as_settings(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    WORDS_OF_SETTINGS.iter().any(|word| lower_case.contains(word)) || name::hint(name) >= Hint::Key
}

/// Whether a file of the project may be settings that git does not track.
pub fn is_settings_file(host: &Host, ignored: &Ignored<'_>, file: &RealPath) -> bool {
    if is_translation(host, file) {
        return false;
    }
    let Some(format) = Format::of(file.name()).filter(|_| !is_example(file.name()) || ignored.covers(file, Kind::File))
    else {
        return false;
    };
    (format != Format::Code || is_named_as_settings(file.name()) || ignored.covers(file, Kind::File))
        && !host.repository(file).is_some_and(|git| git.has_in_index(file))
}
