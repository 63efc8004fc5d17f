//! The plan as Landlock rules.
//!
//! Landlock only allows, and only whole trees. So a folder with something protected below it is *split*: it gets the
//! rights that hold for all that is in it, and each entry that has more gets a rule of its own. Rules follow inodes, so
//! what is made later in a split folder has none, and goes through the supervisor.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::fd::AsFd;

use ::landlock::{
    ABI, Access, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use anyhow::{Context, Result, ensure};
use rustix::fs::{self, FileType, Mode, OFlags};

use crate::model::effect::Intent;
use crate::model::path;
use crate::model::path::Kind;
use crate::model::path::RealPath;
use crate::model::text::Text;
use crate::sandbox::plan::Plan;

pub type Rights = u8;
pub const READ: Rights = 1;
pub const WRITE: Rights = 2;

/// Later versions add rights over devices and sockets, and the second lacks that of truncating. The supervisor holds all
/// of these on every kernel.
const VERSION: ABI = ABI::V3;

pub struct Landlock {
    ruleset: Option<RulesetCreated>,
    /// Each split folder, with the rights that everything in it has.
    splits: HashMap<RealPath, Rights>,
    /// The rules that are yet to be made.
    wanted: Vec<(RealPath, Rights)>,
    /// The rights of each rule, by device and inode. Landlock keeps the inode alive, so its number is not reused.
    granted: HashMap<(u64, u64), Rights>,
    /// The spare folders and the job's own outputs, in the same way.
    spares: HashSet<(u64, u64)>,
    outputs: Vec<(u64, u64)>,
    /// The protected places that have come to be since the launch, where a rule may allow too much.
    exceptions: HashSet<RealPath>,
    /// Files can be made where Landlock would not let them be read.
    pub splits_reads: bool,
}

/// Most landmarks lie in folders that are missing, which is found out once for all that is in them.
fn kind_at(plan: &Plan<'_>, real: &RealPath) -> Option<Kind> {
    levels(real).try_fold(Kind::Folder, |_, level| plan.host.kind(&level))
}

/// Each folder above a real path, from the root down, and then the path.
fn levels(real: &RealPath) -> impl Iterator<Item = RealPath> {
    Vec::from_iter(real.ancestors()).into_iter().rev()
}

fn rights_at(plan: &Plan<'_>, real: &RealPath, kind: Kind) -> Rights {
    let allows = |intent| plan.objection(intent, real, kind).is_none();
    (if allows(Intent::Read) { READ } else { 0 }) | if allows(Intent::Change) { WRITE } else { 0 }
}

/// The plan, and the rights on each landmark that exists.
struct Survey<'a> {
    plan: &'a Plan<'a>,
    present: BTreeMap<RealPath, Rights>,
}

impl Survey<'_> {
    /// Whether something could be made below a folder that may not be.
    fn forbids_making_in(&self, folder: &RealPath) -> bool {
        let mut missing = self.plan.below(folder).filter(|mark| !self.present.contains_key(*mark));
        missing.any(|mark| self.plan.objection(Intent::Change, mark, Kind::Folder).is_some())
    }
}

impl Landlock {
    /// Works out the rules, and makes none yet.
    pub fn new(plan: &Plan<'_>) -> Result<Landlock> {
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(VERSION))?
            .scope(Scope::AbstractUnixSocket)?
            .create()?;
        let mut landlock = Landlock {
            ruleset: Some(ruleset),
            splits: HashMap::new(),
            wanted: Vec::new(),
            granted: HashMap::new(),
            spares: HashSet::new(),
            outputs: Vec::new(),
            exceptions: HashSet::new(),
            splits_reads: false,
        };
        let rate = |mark: &RealPath| Some((mark.clone(), rights_at(plan, mark, kind_at(plan, mark)?)));
        let survey = Survey { plan, present: plan.landmarks.iter().filter_map(rate).collect() };
        landlock.visit(&survey, RealPath::root(), rights_at(plan, &RealPath::root(), Kind::Folder), 0);
        Ok(landlock)
    }

    /// Works out what `real` has beyond the rights that it `inherits`.
    fn visit(&mut self, survey: &Survey<'_>, real: RealPath, own: Rights, inherits: Rights) {
        let plan = survey.plan;
        let is_folder = plan.below(&real).next().is_some() && kind_at(plan, &real) == Some(Kind::Folder);
        // Each landmark below it, as the name of the entry that leads there.
        let below =
            survey.present.range(real.child("")..).map_while(|(mark, rights)| Some((mark.within(&real)?, *rights)));
        let marks = below.filter_map(|(relative, rights)| Some((path::components(relative).next()?, rights)));
        let marks: Vec<(&str, Rights)> = if is_folder { marks.collect() } else { Vec::new() };
        let (mut common, any) =
            marks.iter().fold((own, own), |(common, any), (_, rights)| (common & rights, any | rights));
        if is_folder && common & WRITE != 0 && survey.forbids_making_in(&real) {
            common &= !WRITE;
        }
        if common & !inherits != 0 {
            self.wanted.push((real.clone(), common | inherits));
        }
        if any == common {
            return;
        }
        self.splits_reads |= own == READ | WRITE && common & READ == 0;
        let mut names: BTreeSet<Text> = marks.iter().map(|(name, _)| Text::with_gaps(*name)).collect();
        if own != common {
            names.extend(plan.host.entries(&real).filter(|(_, kind)| *kind != Kind::Link).map(|(name, _)| name));
        }
        for child in names.iter().map(|name| real.child(name)) {
            let rights = survey.present.get(&child).copied().unwrap_or(own);
            self.visit(survey, child, rights, common | inherits);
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
            if let Some(found) = fs::fstat(output).ok().filter(|found| FileType::from_raw_mode(found.st_mode).is_file())
            {
                self.outputs.push((found.st_dev, found.st_ino));
                let _ = self.add(output, AccessFs::WriteFile | AccessFs::Truncate);
            }
        }
        Ok(())
    }

    /// Adds a rule for what is at `real`, unless that is a link or cannot be reached.
    pub fn grant(&mut self, real: &RealPath, rights: Rights) -> Result<()> {
        let Ok(file) = fs::open(&*real.to_os(), OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
        else {
            return Ok(());
        };
        let found = fs::fstat(&file)?;
        let mut access = if rights & READ != 0 { AccessFs::from_read(VERSION) } else { ::landlock::BitFlags::EMPTY };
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
        self.add(file, access).with_context(|| format!("cannot make a rule for {}", real.show()))
    }

    pub fn grant_spare(&mut self, folder: &RealPath) -> Result<()> {
        let found = fs::lstat(&*folder.to_os())?;
        self.spares.insert((found.st_dev, found.st_ino));
        self.grant(folder, READ | WRITE)
    }

    fn add(&mut self, file: impl AsFd, access: ::landlock::BitFlags<AccessFs>) -> Result<()> {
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
    pub fn grants(&self, real: &RealPath, rights: Rights) -> bool {
        // A folder may have been removed and made anew, and then has lost its rule.
        let has_rule = |level: &RealPath| fs::lstat(&*level.to_os()).is_ok_and(|found| self.has_rule(&found, rights));
        for level in levels(real) {
            match self.splits.get(&level) {
                Some(common) if common & rights != rights => {}
                Some(_) if !has_rule(&level) => {}
                _ => return has_rule(&level) && !self.is_excepted(real),
            }
        }
        false
    }

    /// The same by a rule on a folder above. One on the file itself would be lost if another were renamed onto it.
    pub fn grants_within(&self, real: &RealPath, rights: Rights) -> bool {
        self.grants(&real.parent(), rights) && !self.is_excepted(real)
    }

    /// Has the supervisor look at every call on a place, whatever the rules allow there.
    pub fn except(&mut self, real: &RealPath) {
        if !self.is_excepted(real) && self.grants(real, READ) {
            self.exceptions.insert(real.clone());
        }
    }

    fn is_excepted(&self, real: &RealPath) -> bool {
        self.has_exceptions() && real.ancestors().any(|place| self.exceptions.contains(&place))
    }

    pub fn has_exceptions(&self) -> bool {
        !self.exceptions.is_empty()
    }

    pub fn is_spare(&self, found: &fs::Stat) -> bool {
        self.spares.contains(&(found.st_dev, found.st_ino))
    }

    pub fn is_output(&self, found: &fs::Stat) -> bool {
        self.outputs.contains(&(found.st_dev, found.st_ino))
    }

    pub fn has_rule(&self, found: &fs::Stat, rights: Rights) -> bool {
        self.granted.get(&(found.st_dev, found.st_ino)).is_some_and(|granted| granted & rights == rights)
    }
}
