//! One string of a policy, and the kind of file that it comes from.

/// One string of a list, and its byte offset in the file.
#[derive(Clone)]
pub struct Entry {
    pub text: String,
    pub at: usize,
}

/// The outcome of checking one string: what is wrong with it, and the fix.
pub type Check = std::result::Result<(), String>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    System,
    User,
    #[default]
    Project,
    /// One person's, beside the project's.
    Local,
    /// A text that a call has put in place of the project's or the local one, or that was only found in git. The user has
    /// not accepted it.
    TighteningOnly,
    /// A text of another work tree of the clone, with a number that tells it from the rest. It too can only tighten.
    OtherTree(usize),
    /// The same for a repository that holds the project, and for a submodule of the project.
    OtherRepository(usize),
    Job,
}
