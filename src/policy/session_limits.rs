//! `[limits]`: how many calls one session may make, and for how long.

use std::fmt;

use super::{Finding, Policy, builtin};
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Calls,
    Minutes,
}

impl Measure {
    pub const ALL: [Measure; 2] = [Measure::Calls, Measure::Minutes];

    /// As it is written under `[limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Measure::Calls => "calls",
            Measure::Minutes => "minutes",
        }
    }

    pub fn rule(self) -> Rule {
        match self {
            Measure::Calls => Rule::LimitsCalls,
            Measure::Minutes => Rule::LimitsMinutes,
        }
    }
}

pub struct SessionLimit {
    pub measure: Measure,
    pub most: u64,
    /// Its file is not in observe mode.
    pub is_enforced: bool,
    /// `FILE:LINE`, safe to print.
    pub location: String,
}

impl SessionLimit {
    /// To a call that comes after the limit has been reached.
    pub fn objection(&self) -> Finding {
        let rule = self.measure.rule();
        let message = format!("This session has reached its limit of {self}, set in {}.", self.location);
        Finding {
            advice: Some(builtin::advice_for_list(rule).to_owned()),
            ..Finding::new(Verdict::Deny, rule, message)
        }
    }
}

/// As in "1 call" and "480 minutes".
impl fmt::Display for SessionLimit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = self.measure.key();
        write!(out, "{} {}", self.most, if self.most == 1 { unit.trim_end_matches('s') } else { unit })
    }
}

impl Policy<'_> {
    /// The smallest of each measure. One in observe mode is given only where none is enforced.
    pub fn session_limits(&self) -> Vec<SessionLimit> {
        let smallest = |measure: Measure| {
            let all = self.layers.iter().flat_map(|layer| layer.limits.iter().map(move |limit| (layer, limit)));
            let of_measure = all.filter(|(_, limit)| limit.measure == measure);
            let (layer, limit) = of_measure.min_by_key(|(layer, limit)| (layer.observes(), limit.most))?;
            Some(SessionLimit {
                measure,
                most: limit.most,
                is_enforced: !layer.observes(),
                location: layer.cite(limit.at),
            })
        };
        Measure::ALL.into_iter().filter_map(smallest).collect()
    }
}
