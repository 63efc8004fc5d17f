//! Which argument of which program is read, written, run or contacted.

use crate::effect::Invocation;
use crate::host::Host;

/// Sorts a command's arguments into subcommands, options and operands.
pub fn parse(_host: &Host, _argv: &[String]) -> Invocation {
    todo!()
}
