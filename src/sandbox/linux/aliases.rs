//! The other names of hidden files. A rule of Landlock's goes by the path, and so does not know a hard link for what it is.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::fs::{self, FileType, Stat};

use crate::host::Stamp;
use crate::host::platform::Time;
use crate::model::path::{Kind, RealPath};
use crate::sandbox::plan::Plan;

/// Between two searches, at least so many times as long passes as the first one took.
const REST_FACTOR: u32 = 20;

/// The hidden files are searched only once a file with several names is opened.
#[derive(Default)]
pub struct Aliases(Option<Search>);

struct Search {
    /// The hidden files that have several names, by device and inode.
    files: HashMap<(u64, u64), RealPath>,
    began: Time,
    rests_until: Instant,
}

impl Aliases {
    /// The hidden name of a file that was found under another.
    pub fn hidden_name(&mut self, plan: &Plan<'_>, real: &RealPath, found: &Stat) -> Option<RealPath> {
        if found.st_nlink < 2 || !FileType::from_raw_mode(found.st_mode).is_file() || plan.policy.hides(real) {
            return None;
        }
        // A new link is a change of the file.
        self.0.take_if(|search| found.st_ctime >= search.began.0 && search.rests_until < Instant::now());
        self.0.get_or_insert_with(|| Search::of(plan)).files.get(&(found.st_dev, found.st_ino)).cloned()
    }
}

impl Search {
    fn of(plan: &Plan<'_>) -> Search {
        let (began, start) = (Stamp::now(), Instant::now());
        plan.host.forget();
        let mut files = HashMap::new();
        for place in plan.hidden_places() {
            let below = plan.host.find(place, |_| true, |_, kind| kind == Kind::File).paths;
            for file in below.into_iter().chain([place.clone()]) {
                if let Some(found) = fs::lstat(&*file.to_os()).ok().filter(|found| found.st_nlink > 1) {
                    files.insert((found.st_dev, found.st_ino), file);
                }
            }
        }
        let rest = Duration::from_millis(100).max(start.elapsed() * REST_FACTOR);
        Search { files, began, rests_until: Instant::now() + rest }
    }
}
