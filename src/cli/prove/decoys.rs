//! Planting decoys, and making sure that they go again.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;
use tempfile::TempPath;

use crate::host::{Host, Kind};
use crate::policy::{DECOY_NAME, Protected, Protection};
use crate::{path, tripwire};

/// Decoys that are removed when this is dropped. Until then a signal only sets `interrupted`, so that the drop happens.
#[derive(Default)]
pub struct Decoys {
    files: Vec<TempPath>,
    pub interrupted: Arc<AtomicBool>,
    removed: Arc<AtomicBool>,
}

impl Decoys {
    pub fn new() -> Result<Decoys> {
        let decoys = Decoys::default();
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&decoys.removed))?;
            flag::register(signal, Arc::clone(&decoys.interrupted))?;
        }
        Ok(decoys)
    }

    /// The path of a new decoy in `place`, if that is a real folder that can be written.
    pub fn plant(&mut self, host: &Host, place: &Protected) -> Option<String> {
        let folder = real_folder(host, place)?;
        let mut file = tempfile::Builder::new().prefix(&format!("{DECOY_NAME}-")).tempfile_in(folder).ok()?;
        file.write_all(tripwire::decoy().as_bytes()).ok()?;
        let name = file.path().to_str()?.to_owned();
        self.files.push(file.into_temp_path());
        Some(name)
    }
}

impl Drop for Decoys {
    fn drop(&mut self) {
        self.files.clear();
        self.removed.store(true, Ordering::SeqCst);
    }
}

/// A link could lead out of the project.
fn real_folder<'p>(host: &Host, place: &'p Protected) -> Option<&'p str> {
    (host.kind(&place.path) == Some(Kind::Folder)).then_some(&place.path)
}

/// Leaves a decoy in a hidden folder, unless one is there. It gets a folder of its own, which is returned, so that a new
/// `.gitignore` can keep it from git and no file has to change.
pub fn leave(host: &Host, places: &[Protected]) -> Result<String> {
    let hidden = places.iter().filter(|place| place.protection == Protection::Hidden);
    let folders: Vec<String> =
        hidden.filter_map(|place| Some(path::join(real_folder(host, place)?, DECOY_NAME))).collect();
    let is_set =
        |folder: &&String| host.read(&path::join(folder, "decoy.txt")).is_some_and(|it| tripwire::is_tripped(&it));
    if let Some(folder) = folders.iter().find(is_set) {
        return Ok(folder.clone());
    }
    let folder = folders.into_iter().find(|folder| fs::create_dir(folder).is_ok()).context(
        "no decoy was left: the project has no hidden folder in which one can be made. \
         Hide a folder with `drystone init --hide FOLDER/`",
    )?;
    for (name, content) in [(".gitignore", "*\n".to_owned()), ("decoy.txt", tripwire::decoy())] {
        let file = path::join(&folder, name);
        File::create_new(&file)
            .and_then(|mut new| new.write_all(content.as_bytes()))
            .with_context(|| format!("cannot write {file}"))?;
    }
    Ok(folder)
}
