//! Gemini CLI cuts a long result after the hook has seen it, and does not cut one that the hook has replaced.

use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::agent::event::Event;
use crate::agent::{protocol, switches};
use crate::host::Host;
use crate::model::path::WrittenPath;
use crate::model::text;

const SETTING: &str = "tools.truncateToolOutputThreshold";
/// In characters.
const USUAL_LIMIT: i64 = 40_000;

/// Keeps the first fifth and the last four fifths of what fits, as the client does, and names a file with the whole.
pub fn shorten(event: &Event, host: &Host, result: &mut Value) {
    let is_cut_by_client = event.tool() == Some("run_shell_command") || event.has("mcp_context");
    let Some(content) = result.get_mut("llmContent").filter(|_| is_cut_by_client) else { return };
    let setting =
        super::settings_files(host).iter().rev().find_map(|file| switches::setting(host, file, SETTING)?.as_i64());
    let Ok(limit @ 1..) = usize::try_from(setting.unwrap_or(USUAL_LIMIT)) else { return };
    let whole = protocol::as_text(content);
    let Some(omitted @ 1..) = whole.chars().count().checked_sub(limit) else { return };

    let (first, last) = (limit / 5, limit - limit / 5);
    let start = String::from_iter(whole.chars().take(first));
    let end = String::from_iter(whole.chars().skip(first + omitted));
    let place = save(event, &whole).map(|file| format!(" All of it is in {}", file.as_str())).unwrap_or_default();
    *content = Value::from(format!(
        "This output is too long, so here are its first {first} and last {last} characters.{place}\n\
         {start}\n\n[{omitted} characters are left out]\n\n{end}"
    ));
}

/// The file is where the client keeps its own, since the model may read there.
fn save(event: &Event, whole: &str) -> Option<WrittenPath> {
    let transcript = WrittenPath::with_gaps(event.text("transcript_path")?);
    let chats = Some(transcript.parent()).filter(|folder| folder.is_absolute() && folder.name() == "chats")?;
    let folder = chats.parent().join("tool-outputs");
    fs::create_dir_all(folder.to_os()).ok()?;
    let mut file = tempfile::Builder::new().prefix("masked_").suffix(".txt").tempfile_in(folder.to_os()).ok()?;
    file.write_all(&text::to_bytes(whole)).ok()?;
    Some(WrittenPath::clean(&file.keep().ok()?.1))
}
