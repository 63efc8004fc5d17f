//! The types that Claude Code demands of its settings. One wrong value makes it ignore the whole file, hooks included.
//!
//! The client has more settings than these, and gains some with each release. One that is not listed passes.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::agent::Object;

/// What a type is called, its test, and the settings that have it. `*` stands for each item of a list or an object.
type Row = (&'static str, fn(&Value) -> bool, &'static str);

const TYPES: &[Row] = &[
    (
        "an object",
        Value::is_object,
        "attribution enabledPlugins env extraKnownMarketplaces fileSuggestion hooks hooks.*.* hooks.*.*.hooks.* \
         permissions sandbox sandbox.filesystem sandbox.network statusLine worktree",
    ),
    (
        "a list",
        Value::is_array,
        "availableModels companyAnnouncements disabledMcpjsonServers enabledMcpjsonServers hooks.* hooks.*.*.hooks \
         hooks.*.*.hooks.*.args permissions.additionalDirectories permissions.allow permissions.ask permissions.deny \
         sandbox.excludedCommands",
    ),
    (
        "text",
        Value::is_string,
        "$schema agent apiKeyHelper attribution.commit attribution.pr awsAuthRefresh awsCredentialExport \
         disabledMcpjsonServers.* enabledMcpjsonServers.* hooks.*.*.hooks.*.command hooks.*.*.hooks.*.type \
         hooks.*.*.matcher language model otelHeadersHelper outputStyle permissions.additionalDirectories.* \
         plansDirectory statusLine.command",
    ),
    (
        "true or false",
        Value::is_boolean,
        "alwaysThinkingEnabled autoMemoryEnabled disableAllHooks enableAllProjectMcpServers fastMode \
         hooks.*.*.hooks.*.async includeCoAuthoredBy includeGitInstructions prefersReducedMotion respectGitignore \
         sandbox.autoAllowBashIfSandboxed sandbox.enabled skipWebFetchPreflight spinnerTipsEnabled",
    ),
    ("a positive number", |value| value.as_f64() > Some(0.0), "cleanupPeriodDays hooks.*.*.hooks.*.timeout"),
    (
        "a permission mode",
        |value| {
            let modes = ["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"];
            modes.iter().any(|mode| value == mode)
        },
        "permissions.defaultMode",
    ),
];

pub fn check(settings: &Object) -> Result<()> {
    for (name, has_type, places) in TYPES {
        for place in places.split(' ') {
            let mut keys = place.split('.');
            let top: Vec<&Value> = keys.next().and_then(|key| settings.get(key)).into_iter().collect();
            let values = keys.fold(top, |values, key| values.into_iter().flat_map(|it| children(it, key)).collect());
            ensure!(values.into_iter().all(has_type), "`{place}` must be {name}");
        }
    }
    Ok(())
}

fn children<'v>(value: &'v Value, key: &str) -> Vec<&'v Value> {
    match (key, value) {
        ("*", Value::Array(items)) => items.iter().collect(),
        ("*", Value::Object(fields)) => fields.values().collect(),
        _ => value.get(key).into_iter().collect(),
    }
}
