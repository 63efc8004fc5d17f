//! Shell syntax, expansion and state.

use crate::call::Call;
use crate::effect::Step;
use crate::host::Host;

/// Everything that `call` would do. The content of a file that is `sealed` never enters a value.
pub fn analyse(_call: &Call, _host: &Host, _sealed: &dyn Fn(&str) -> bool) -> Vec<Step> {
    todo!()
}
