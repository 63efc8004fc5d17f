//! The Landlock rules.
//!
//! Landlock only allows, and only whole trees. So a folder with something protected below it is *split*: it gets the
//! rights that hold for all that is in it, and each entry that has more gets a rule of its own. Rules follow inodes, so
//! what is made later in a split folder has none, and goes through the supervisor.

use std::collections::{BTreeSet, HashMap};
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
    /// The rights of each rule, by device and inode. Landlock keeps the inode alive, so its number is not reused.
    granted: HashMap<(u64, u64), Rights>,
    /// Files can be made where Landlock would not let them be read.
    pub splits_reads: bool,
}

/// Most landmarks lie in folders that are missing, which is found out once for all that is in them.
fn kind_at(rules: &Rules<'_>, real: &str) -> Option<Kind> {
    rules.host.kind(path::parent(real)).and_then(|_| rules.host.kind(real))
}

/// The rights on a landmark. Those on a missing one are not narrowed for reading: there is nothing to read.
fn rights_at(rules: &Rules<'_>, real: &str) -> Rights {
    let kind = kind_at(rules, real);
    let allows = |changes| rules.bars(changes, real, kind.unwrap_or(Kind::Folder)).is_none();
    (if kind.is_none() || allows(false) { READ } else { 0 }) | if allows(true) { WRITE } else { 0 }
}

impl Plan {
    pub fn new(rules: &Rules<'_>) -> Result<Plan> {
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(VERSION))?
            .scope(Scope::AbstractUnixSocket)?
            .create()?;
        let mut plan =
            Plan { ruleset: Some(ruleset), splits: HashMap::new(), granted: HashMap::new(), splits_reads: false };
        // Names stay visible everywhere: git and make depend on that.
        plan.add(fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?, AccessFs::ReadDir.into())?;
        plan.visit(rules, "/", rights_at(rules, "/"), 0, &mut HashMap::new())?;
        // So that `> /dev/stdout` works wherever the user has sent it.
        for output in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
            if fs::fstat(output).is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_file()) {
                let _ = plan.add(output, AccessFs::WriteFile | AccessFs::Truncate);
            }
        }
        Ok(plan)
    }

    /// Grants what `real` has beyond the rights that it `inherits`. `known` remembers the landmarks' rights.
    fn visit(
        &mut self,
        rules: &Rules<'_>,
        real: &str,
        own: Rights,
        inherits: Rights,
        known: &mut HashMap<String, Rights>,
    ) -> Result<()> {
        let mut rights_of = |mark: &str| *known.entry(mark.to_owned()).or_insert_with(|| rights_at(rules, mark));
        let is_folder = rules.below(real).next().is_some() && kind_at(rules, real) == Some(Kind::Folder);
        // A folder that is writable throughout, or not at all, does not depend on what is missing from it.
        let matters = |mark: &&String| is_folder && (own & WRITE != 0 || kind_at(rules, mark).is_some());
        let marks: Vec<(&String, Rights)> =
            rules.below(real).filter(matters).map(|mark| (mark, rights_of(mark))).collect();
        let (common, any) = marks.iter().fold((own, own), |(common, any), (_, rights)| (common & rights, any | rights));
        if common & !inherits != 0 {
            self.grant(real, common)?;
        }
        if any == common {
            return Ok(());
        }
        self.splits.insert(real.to_owned(), common | inherits);
        self.splits_reads |= own == READ | WRITE && common & READ == 0;
        let on_the_way =
            marks.iter().filter_map(|(mark, _)| path::within(mark, real)?.split('/').next()).map(str::to_owned);
        let mut names: BTreeSet<String> = on_the_way.collect();
        if own != common {
            names.extend(rules.host.entries(real).filter(|(_, kind)| *kind != Kind::Link).map(|(name, _)| name));
        }
        for child in names
            .iter()
            .map(|name| path::join(real, name))
            .filter(|child| !rules.landmarks.contains(child) || kind_at(rules, child).is_some())
        {
            let rights = if rules.landmarks.contains(&child) { known.get(&child).copied().unwrap_or(0) } else { own };
            self.visit(rules, &child, rights, common | inherits, known)?;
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
        let ends = real.match_indices('/').map(|(end, _)| end.max(1)).chain([real.len()]);
        for folder in ends.map(|end| &real[..end]) {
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
