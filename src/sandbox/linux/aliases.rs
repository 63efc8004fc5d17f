//! The other names of hidden files. A rule of Landlock's goes by the path, and so does not know a hard link for what it is,
//! nor what a link that is made after the launch leads to.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::fs::{self, FileType, Stat};

use super::landlock::Landlock;
use crate::host::Stamp;
use crate::host::platform::Time;
use crate::model::path::{Kind, RealPath};
use crate::sandbox::plan::Plan;

/// Between two searches, at least so many times as long passes as the first one took.
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(100);

pub struct Aliases {
    /// The hidden files are searched only once a file with several names is opened.
    hard_links: Option<HardLinks>,
    next_search_for_links: Instant,
}

struct HardLinks {
    /// The hidden files that have several names, by device and inode.
    files: HashMap<(u64, u64), RealPath>,
    began: Time,
    next_search: Instant,
}

/// When a search that began at `start`, and ends now, may be made again.
fn end_of_rest(start: Instant) -> Instant {
    Instant::now() + SHORTEST_REST.max(start.elapsed() * REST_FACTOR)
}

impl Default for Aliases {
    fn default() -> Aliases {
        Aliases { hard_links: None, next_search_for_links: end_of_rest(Instant::now()) }
    }
}

impl Aliases {
    /// The hidden name of a file that was found under another.
    pub fn hidden_name(&mut self, plan: &Plan<'_>, real: &RealPath, found: &Stat) -> Option<RealPath> {
        if found.st_nlink < 2 || !FileType::from_raw_mode(found.st_mode).is_file() || plan.policy.hides(real) {
            return None;
        }
        // A new link is a change of the file.
        self.hard_links.take_if(|known| found.st_ctime >= known.began.0 && known.next_search < Instant::now());
        let known = self.hard_links.get_or_insert_with(|| HardLinks::of(plan));
        known.files.get(&(found.st_dev, found.st_ino)).cloned()
    }

    /// Hides the data that new links in hidden folders lead to.
    pub fn follow_new_links(&mut self, plan: &mut Plan<'_>, landlock: &mut Landlock) {
        let start = Instant::now();
        if self.next_search_for_links < start {
            plan.add_linked_data().iter().for_each(|data| landlock.except(data));
            self.next_search_for_links = end_of_rest(start);
        }
    }
}

impl HardLinks {
    fn of(plan: &Plan<'_>) -> HardLinks {
        let (began, start) = (Stamp::now(), Instant::now());
        let mut files = HashMap::new();
        for place in plan.hidden_places_by_now() {
            let below = plan.host.find(&place, |_| true, |_, kind| kind == Kind::File).paths;
            for file in below.into_iter().chain([place]) {
                if let Some(found) = fs::lstat(&*file.to_os()).ok().filter(|found| found.st_nlink > 1) {
                    files.insert((found.st_dev, found.st_ino), file);
                }
            }
        }
        HardLinks { files, began, next_search: end_of_rest(start) }
    }
}
