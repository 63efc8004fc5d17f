//! The part of [`crate::fuzzing`] that needs the supervisor's own functions.

use std::cell::OnceCell;

use std::net::SocketAddr;

use ::landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

use super::address::{Address, parse, path_address};
use super::resolve::split_last;
use crate::host::Host;
use crate::model::effect::Intent;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::sandbox::plan::Plan;

use crate::model::path::Kind;
use crate::policy::Policy;
use crate::sandbox::Job;

/// Leaves only the temp folder and the current one to be listed. Judging `grep -r x /` would walk the whole machine.
pub fn hide_other_folders() {
    let open = path_beneath_rules([std::env::temp_dir(), ".".into()], AccessFs::ReadDir);
    let ruleset = Ruleset::default().handle_access(AccessFs::ReadDir).unwrap().create().unwrap();
    ruleset.add_rules(open).unwrap().restrict_self().unwrap();
}

pub fn supervisor(data: &[u8], host: &'static Host, policy: &'static Policy<'static>) {
    thread_local!(static PLAN: OnceCell<Plan<'static>> = const { OnceCell::new() });
    check_address(data);
    let written = data.split(|byte| *byte == 0).next().unwrap_or_default();
    check_splits(written);
    host.next_call();
    PLAN.with(|plan| {
        let plan = plan.get_or_init(|| {
            let job = Job::unjudged(vec!["make".into()], None);
            Plan::new(Box::leak(Box::new(job)), host, policy).unwrap()
        });
        // The kernel gives the supervisor only absolute paths with no `.` or `..` in them.
        check_plan(plan, &RealPath::assume(WrittenPath::clean(written).absolute(&host.project).normalized()));
    });
}

fn check_address(bytes: &[u8]) {
    match parse(bytes) {
        Address::Path(path) => {
            assert!(!path.is_empty() && !path.contains(&0) && bytes[2..].starts_with(&path));
            assert!(matches!(parse(&path_address(&path)), Address::Path(again) if again == path));
        }
        Address::Abstract(name) => assert!(name[0] == 0 && name == bytes[2..]),
        Address::Internet(SocketAddr::V4(address)) => assert_eq!(address.ip().octets(), bytes[4..8]),
        Address::Internet(SocketAddr::V6(address)) => assert_eq!(address.ip().octets(), bytes[8..24]),
        Address::Other => {}
    }
}

fn check_splits(written: &[u8]) {
    let (folder, name) = split_last(written);
    match written.rsplit(|byte| *byte == b'/').find(|part| !part.is_empty()) {
        Some(last) => {
            assert!([folder, name].concat() == written || (folder == b"." && name == written));
            assert_eq!(name.split(|byte| *byte == b'/').next(), Some(last));
        }
        None => assert_eq!((folder, name), (written, &b"."[..])),
    }
}

fn check_plan(plan: &Plan<'_>, real: &RealPath) {
    let is_in =
        |folder: &RealPath, name: &str| real.within(&folder.join(name)).is_some_and(|inside| !inside.is_empty());
    let (home, project) = (&plan.host.home, &plan.host.project);
    for kind in [Kind::File, Kind::Folder] {
        let (may_read, may_change) =
            (plan.objection(Intent::Read, real, kind).is_none(), plan.objection(Intent::Change, real, kind).is_none());
        assert!(!(is_in(project, "restricted") && (may_read || may_change)), "{real:?} is hidden");
        assert!(!(is_in(project, "migrations") && may_change), "{real:?} is read-only");
        assert!(!(is_in(home, "Documents") && may_change), "{real:?} is outside the project");
    }
    if project.join("restricted").within(real).is_some_and(|inside| !inside.is_empty()) {
        assert!(plan.objection_below(real).is_some(), "{real:?} holds a hidden folder");
    }
}
