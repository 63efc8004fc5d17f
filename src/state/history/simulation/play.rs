//! Plays one history, keeps the model up to date, and applies each law where it has something to say.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::actions::{Action, Chooser, Course, DATABASE, Git, NewCall, Restore, Trouble, Work};
use super::disk::Disk;
use super::laws::{Judge, Tally};
use super::model::{Call, Model, Tree};
use super::product::{Product, Report, Request};
use crate::host::Stamp;
use crate::state::history::{Cause, History, Later, Plan};

pub struct Play<'a> {
    /// What has happened so far, in words.
    pub story: Vec<String>,
    chooser: Chooser,
    disk: Rc<Disk>,
    product: Product,
    model: Model,
    /// By their numbers.
    running: BTreeMap<usize, (NewCall, Request)>,
    tally: &'a Tally,
}

impl<'a> Play<'a> {
    pub fn new(seed: u64, tally: &'a Tally) -> Play<'a> {
        let chooser = Chooser::new(seed);
        let disk = Rc::new(Disk::new(chooser.setting));
        let (story, product) = (vec![format!("{:?}", chooser.setting)], Product::new(disk.clone()));
        Play { story, chooser, disk, product, model: Model::default(), running: BTreeMap::new(), tally }
    }

    fn judge(&self) -> Judge<'_> {
        let is_tight = self.chooser.setting.has_large_files;
        Judge { model: &self.model, disk: &self.disk, tally: self.tally, is_tight }
    }

    pub fn run(&mut self) {
        for work in self.chooser.beginning() {
            self.story.push(format!("at first, {work:?}"));
            self.disk.work(&work);
        }
        self.model.note_work(self.disk.tree(), None, None);
        self.chooser.opening().into_iter().for_each(|action| self.act(action));
        for left in (0..self.chooser.dice.usize(5..=13)).rev() {
            let action = if left == 0 { self.chooser.restore(&self.model) } else { self.chooser.action(&self.model) };
            self.act(action);
        }
        self.collect_debts();
    }

    fn act(&mut self, action: Action) {
        // Mostly some time goes by, so that the times of files are trusted.
        if self.chooser.setting.database.is_some() || self.chooser.percent(80) {
            self.disk.move_clock(3);
        }
        self.story.push(format!("{action:?}"));
        match action {
            Action::User(work) => self.work(&[work], None),
            Action::Call(new) => self.begin(new),
            Action::End(number) => self.end(number),
            Action::JumpMinutes(minutes) => {
                self.disk.move_clock(minutes * 60);
                let now = self.model.tick();
                self.model.setbacks.extend((minutes < 0).then_some(now));
            }
            Action::Look(trouble) => _ = self.product.with(&trouble, || self.product.history()),
            Action::Restore { what, trouble, is_regretted } => self.restore(what, &trouble, is_regretted),
        }
    }

    fn work(&mut self, work: &[Work], call: Option<usize>) {
        work.iter().for_each(|work| self.disk.work(work));
        self.model.note_work(self.disk.tree(), call, None);
        let commits = work.iter().any(|work| matches!(work, Work::Git(Git::Commit)));
        self.model.commits.extend(commits.then_some(self.model.now));
        self.let_database_rest();
    }

    /// drystone would wait for that in real time.
    fn let_database_rest(&self) {
        if self.chooser.setting.database.is_some() {
            self.disk.move_clock(1);
        }
    }

    fn begin(&mut self, new: NewCall) {
        let (number, began) = (self.model.calls.len(), self.model.tick());
        let mut request = self.product.request(number, &new);
        let (answer, has_struck) = self.product.with(&new.before, || self.product.before(&mut request));
        self.story.push(format!("    call {number}: {answer:?}{}", if has_struck { ", in trouble" } else { "" }));
        let is_cut = has_struck && !matches!(new.before, Trouble::Meanwhile(..));
        let mut found = self.model.tree.clone();
        if has_struck && !is_cut {
            found.remove(DATABASE);
            self.work(&[], None);
        }
        self.judge().saving_changes_nothing();
        let named = new.work[0].paths().into_iter().filter(|_| request.is_plain).map(String::from).collect();
        self.model.calls.push(Call {
            session: new.session,
            named,
            is_open_ended: request.is_open_ended,
            began,
            ended: None,
            is_running: answer.is_some() && new.course != Course::NeverEnds,
            is_troubled: is_cut,
            was_asked_about: answer.as_ref().is_some_and(|answer| answer.asks),
            found,
        });
        // The client has been killed with its hook.
        let Some(answer) = answer else { return };
        self.judge().only_trouble_fails_a_save(&answer, is_cut);
        self.model.told.extend(answer.notices);
        let course = new.course;
        if course != Course::WorksLast {
            self.work(&new.work, Some(number));
        }
        self.running.insert(number, (new, request));
        if course == Course::Whole {
            self.end(number);
        }
    }

    fn end(&mut self, number: usize) {
        let (new, request) = self.running.remove(&number).unwrap();
        if new.course == Course::WorksLast {
            self.work(&new.work, Some(number));
        }
        let (_, has_struck) = self.product.with(&new.after, || self.product.after(&request));
        self.story.extend(has_struck.then(|| format!("    call {number} ends in trouble")));
        let now = self.model.tick();
        let call = &mut self.model.calls[number];
        (call.ended, call.is_running, call.is_troubled) = (Some(now), false, call.is_troubled || has_struck);
        if !call.is_troubled {
            self.judge().store_is_bounded();
        }
        // An end that was cut short is told from what follows by the clock alone, which is coarse.
        if has_struck {
            self.disk.move_clock(1);
        }
    }

    /// A restore would wait for the server's transaction in real time.
    fn read_history(&mut self) -> History {
        if self.disk.roll_back() {
            self.model.note_work(self.disk.tree(), None, Some(DATABASE));
        }
        self.let_database_rest();
        let history = self.product.history();
        assert!(history.failure.is_none(), "{:?}", history.failure);
        history
    }

    /// Returns the report unless it was killed, whether it got as far as the trouble, and what it has left.
    fn carry_out(&mut self, plan: Plan, trouble: &Trouble) -> (Option<Report>, bool, Tree) {
        let (before, began, is_rewind) = (self.disk.tree(), Stamp::now(), plan.cause == Cause::Rewind);
        let (report, has_struck) = self.product.with(trouble, || self.product.carry_out(plan));
        self.story.push(format!("    {report:?}{}", if has_struck { ", in trouble" } else { "" }));
        let after = self.disk.tree();
        self.judge().databases_are_whole(&before, &after);
        if let Some(report) = report.as_ref().filter(|_| !has_struck) {
            self.judge().only_the_plan_is_done(&before, &after, report);
            self.judge().builds_notice(&before, &after, began, is_rewind);
        }
        (report, has_struck, after)
    }

    fn restore(&mut self, what: Restore, trouble: &Trouble, is_regretted: bool) {
        let history = self.read_history();
        let (plan, first) = match self.product.plan(&history, what) {
            Ok(planned) => planned,
            Err(cause) => {
                self.story.push(format!("    {cause:#}"));
                return self.judge().takes_back(what, None, &self.model.tree, &Report::default());
            }
        };
        let (before, asks, serial) = (self.model.tree.clone(), plan.needs_a_yes(), self.disk.serial.get());
        let last_event = history.past.events.keys().next_back().copied();
        drop(history);
        let (mut report, has_struck, mut after) = self.carry_out(plan, trouble);
        if let (Trouble::Meanwhile(_, path), true) = (trouble, has_struck) {
            if self.disk.serial.get() > serial {
                self.judge().late_write_stays(path, &after);
            }
            self.model.note_restore(after, Some(path));
            // It may be the user who has changed that file, and then nothing is owed.
            let now = self.model.now;
            return self.model.debts.retain(|debt| debt.at != now || debt.path != *path);
        } else if has_struck && is_regretted {
            self.model.note_restore(after, None);
            let history = self.read_history();
            let cut = history.past.events.iter().find(|(number, it)| Some(**number) > last_event && it.is_restore());
            let report = self.take_back(cut.map(|(_, event)| &event.id));
            return self.judge().is_taken_back(what, &before, &report, true);
        } else if has_struck {
            let history = self.read_history();
            let (plan, _) = self.product.plan(&history, what).unwrap();
            (report, _, after) = self.carry_out(plan, &Trouble::None);
            self.judge().count_finished(&before, &after);
        }
        let report = report.unwrap();
        self.judge().takes_back(what, Some(first), &after, &report);
        // An `undo` that may take back somebody else's change shows it and asks.
        if !(asks && matches!(what, Restore::Undo(_))) {
            self.judge().keeps_others_work(what, &after);
        }
        self.model.note_restore(after, None);
        if is_regretted && !has_struck {
            let report = self.take_back(report.way_back.as_ref());
            self.judge().is_taken_back(what, &before, &report, false);
        }
    }

    /// Runs `undo` on a restore.
    fn take_back(&mut self, id: Option<&String>) -> Report {
        let history = self.read_history();
        let number = id.map(|id| history.past.with_id(id).unwrap().0);
        let plan = number.and_then(|number| history.plan_undo(number, &[], Later::KeepEdits).ok());
        self.story.push(format!("  undo of that{}", if plan.is_none() { ": nothing to do" } else { "" }));
        let Some(plan) = plan else { return Report::default() };
        let (report, _, after) = self.carry_out(plan, &Trouble::None);
        self.model.note_restore(after, None);
        report.unwrap()
    }

    /// Every debt must be on offer, and one is really fetched.
    fn collect_debts(&mut self) {
        let history = self.read_history();
        let mut offered = self.judge().nothing_is_lost(&self.product, &history);
        if !offered.is_empty() {
            let (path, content, plan) = offered.swap_remove(self.chooser.dice.usize(..offered.len()));
            self.story.push(format!("fetch {path} with {content:?}"));
            let (report, _, after) = self.carry_out(plan, &Trouble::None);
            self.judge().is_fetched(&path, &content, &after, &report.unwrap());
        }
    }
}
