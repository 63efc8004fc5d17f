//! The Landlock rules.
//!
//! Landlock only allows, and only whole trees. So a folder with something protected below it is *split*: it gets the
//! rights that hold for all that is in it, and each entry that has more gets a rule of its own. Rules follow inodes, so
//! what is made later in a split folder has none, and goes through the supervisor.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{self, FileType, Mode, OFlags};

use super::rules::Rules;
use crate::host::Kind;
use crate::path;

pub type Rights = u8;
pub const READ: Rights = 1;
pub const WRITE: Rights = 2;

/// Later versions add rights over devices and sockets, which the supervisor holds on every kernel.
const VERSION: ABI = ABI::V3;

pub struct Plan {
    ruleset: Option<RulesetCreated>,
    /// Each split folder, with the rights that everything in it has.
    splits: HashMap<String, Rights>,
    /// The rules that are yet to be made.
    wanted: Vec<(String, Rights)>,
    /// The rights of each rule, by device and inode. Landlock keeps the inode alive, so its number is not reused.
    granted: HashMap<(u64, u64), Rights>,
    /// Files can be made where Landlock would not let them be read.
    pub splits_reads: bool,
}

/// Most landmarks lie in folders that are missing, which is found out once for all that is in them.
fn kind_at(rules: &Rules<'_>, real: &str) -> Option<Kind> {
    levels(real).try_fold(Kind::Folder, |_, level| rules.host.kind(level))
}

/// Each folder above a real path, from the root down, and then the path.
fn levels(real: &str) -> impl Iterator<Item = &str> {
    real.match_indices('/').map(|(end, _)| &real[..end.max(1)]).chain([real])
}

fn rights_at(rules: &Rules<'_>, real: &str, kind: Kind) -> Rights {
    let allows = |changes| rules.bars(changes, real, kind).is_none();
    (if allows(false) { READ } else { 0 }) | if allows(true) { WRITE } else { 0 }
}

/// The rules, and the rights on each landmark that exists.
struct Ground<'a> {
    rules: &'a Rules<'a>,
    present: BTreeMap<String, Rights>,
}

impl Ground<'_> {
    /// Whether something could be made below a folder that may not be.
    fn bars_making_in(&self, folder: &str) -> bool {
        let mut missing = self.rules.below(folder).filter(|mark| !self.present.contains_key(*mark));
        missing.any(|mark| self.rules.bars(true, mark, Kind::Folder).is_some())
    }
}

impl Plan {
    /// Works out the rules, and makes none yet.
    pub fn new(rules: &Rules<'_>) -> Result<Plan> {
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(VERSION))?
            .scope(Scope::AbstractUnixSocket)?
            .create()?;
        let (splits, wanted, granted) = Default::default();
        let mut plan = Plan { ruleset: Some(ruleset), splits, wanted, granted, splits_reads: false };
        let rate = |mark: &String| Some((mark.clone(), rights_at(rules, mark, kind_at(rules, mark)?)));
        let ground = Ground { rules, present: rules.landmarks.iter().filter_map(rate).collect() };
        plan.visit(&ground, "/".to_owned(), rights_at(rules, "/", Kind::Folder), 0);
        Ok(plan)
    }

    /// Plans what `real` has beyond the rights that it `inherits`.
    fn visit(&mut self, ground: &Ground<'_>, real: String, own: Rights, inherits: Rights) {
        let (rules, prefix) = (ground.rules, path::join(&real, ""));
        let is_folder = rules.below(&real).next().is_some() && kind_at(rules, &real) == Some(Kind::Folder);
        let marks = ground.present.range(prefix.clone()..).map_while(|(mark, rights)| {
            Some((mark.strip_prefix(&prefix).filter(|_| is_folder)?.split('/').next()?, *rights))
        });
        let (mut common, any) =
            marks.clone().fold((own, own), |(common, any), (_, rights)| (common & rights, any | rights));
        if is_folder && common & WRITE != 0 && ground.bars_making_in(&real) {
            common &= !WRITE;
        }
        if common & !inherits != 0 {
            self.wanted.push((real.clone(), common));
        }
        if any == common {
            return;
        }
        self.splits_reads |= own == READ | WRITE && common & READ == 0;
        let mut names: BTreeSet<String> = marks.map(|(name, _)| name.to_owned()).collect();
        if own != common {
            names.extend(rules.host.entries(&real).filter(|(_, kind)| *kind != Kind::Link).map(|(name, _)| name));
        }
        for child in names.iter().filter(|name| !name.is_empty()).map(|name| path::join(&real, name)) {
            let rights = ground.present.get(&child).copied().unwrap_or(own);
            self.visit(ground, child, rights, common | inherits);
        }
        self.splits.insert(real, common | inherits);
    }

    /// Makes the rules. A process forked since [`Self::new`] shares them, until it puts them in force.
    pub fn make_rules(&mut self) -> Result<()> {
        // Names stay visible everywhere: git and make depend on that.
        self.add(fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?, AccessFs::ReadDir.into())?;
        for (real, rights) in std::mem::take(&mut self.wanted) {
            self.grant(&real, rights)?;
        }
        // So that `> /dev/stdout` works wherever the user has sent it.
        for output in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
            if fs::fstat(output).is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_file()) {
                let _ = self.add(output, AccessFs::WriteFile | AccessFs::Truncate);
            }
        }
        Ok(())
    }

    /// Adds a rule for what is at `real`, unless that is a link or cannot be reached.
    pub fn grant(&mut self, real: &str, rights: Rights) -> Result<()> {
        let Ok(file) = fs::open(real, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
            return Ok(());
        };
        let found = fs::fstat(&file)?;
        let mut access = if rights & READ != 0 { AccessFs::from_read(VERSION) } else { landlock::BitFlags::EMPTY };
        if rights & WRITE != 0 {
            access |= AccessFs::from_write(VERSION);
        }
        match FileType::from_raw_mode(found.st_mode) {
            FileType::Symlink => return Ok(()),
            FileType::Directory => {}
            // The rule would hold for its other names too, and one of those may be protected.
            FileType::RegularFile if found.st_nlink > 1 && rights & WRITE != 0 => return Ok(()),
            _ => access &= AccessFs::from_file(VERSION),
        }
        self.granted.insert((found.st_dev, found.st_ino), rights);
        self.add(file, access).with_context(|| format!("cannot make a rule for {real}"))
    }

    fn add(&mut self, file: impl AsFd, access: landlock::BitFlags<AccessFs>) -> Result<()> {
        self.ruleset.as_mut().context("the wall is up already")?.add_rule(PathBeneath::new(file, access))?;
        Ok(())
    }

    /// Puts the rules in force for this process and all that it starts.
    pub fn enforce(&mut self) -> Result<()> {
        let status = self.ruleset.take().context("the wall is up already")?.restrict_self()?;
        ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel did not take the Landlock rules");
        Ok(())
    }

    /// Whether Landlock itself lets the call through for what is at, or in, a real path.
    pub fn grants(&self, real: &str, rights: Rights) -> bool {
        for folder in levels(real) {
            match self.splits.get(folder) {
                Some(common) if common & rights == rights => return true,
                Some(_) => {}
                None => return fs::lstat(folder).is_ok_and(|found| self.has_rule(&found, rights)),
            }
        }
        false
    }

    pub fn has_rule(&self, found: &fs::Stat, rights: Rights) -> bool {
        self.granted.get(&(found.st_dev, found.st_ino)).is_some_and(|granted| granted & rights == rights)
    }
}
