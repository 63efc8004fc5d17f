//! The variables that steer drystone are the user's to set, and a client may have taken one from a project's files.

use super::Protocol;
use crate::host::{Environment, Host, platform};
use crate::model::names::{LOG_VARIABLE, POLICY_VARIABLE};
use crate::model::text::Text;

impl Protocol {
    /// The machine with those variables as the user has them. A project's file is read only if one of them is set.
    pub fn without_steering_by_project(&self, host: Host) -> Host {
        let corrections =
            [LOG_VARIABLE, POLICY_VARIABLE].iter().chain(Environment::MOVING_VARIABLES).filter_map(|name| {
                let value = host.var(name)?;
                let is_from_project = (self.set_by_project)(&host, name).iter().any(|it| it == value.as_str());
                is_from_project.then(|| (*name, users_value(&host, name, value)))
            });
        let corrections = Vec::from_iter(corrections);
        if corrections.is_empty() {
            return host;
        }
        let mut variables = host.environment.variables.clone();
        for (name, value) in corrections {
            match value {
                Some(value) => variables.insert(Text::with_gaps(name), value),
                None => variables.remove(name),
            };
        }
        Host::new(Environment::of(variables), &host.project)
    }
}

fn users_value(host: &Host, name: &str, projects: &Text) -> Option<Text> {
    match name {
        LOG_VARIABLE => None,
        // A project may name one more policy, but not in place of the job's.
        POLICY_VARIABLE => {
            let at_launch =
                platform::variable_in_ancestors(name).into_iter().find(|it| it != projects && !it.is_empty());
            Some(at_launch.unwrap_or_else(|| projects.clone()))
        }
        // In a container, the user may have the same value, and then has drystone's folder there. One in the project has come
        // with it.
        _ => {
            let folder = host.real(&host.folder_var(name)?.join("drystone"));
            (host.kind(&folder).is_some() && !folder.is_within(&host.project)).then(|| projects.clone())
        }
    }
}
