//! A call's act as the log and the checkpoints keep it: with all of its commands, and none of a file's content.

use crate::agent::patch;
use crate::analysis::shell::{count_commands, documents_of_programs, without_written_documents};
use crate::model::call::Act;
use crate::model::text::Text;

/// Stands for what did not fit.
const OMISSION: &str = "[...]\n";

pub fn without_contents(act: &Act) -> Act {
    let of_word = |word: &Text| match word.trim_start().starts_with(patch::BEGIN) {
        true => Text::with_gaps(patch::without_lines(word)),
        false => commands_of(word),
    };
    match act {
        Act::Shell(command) => Act::Shell(commands_of(command)),
        Act::Exec(argv) => Act::Exec(argv.iter().map(of_word).collect()),
        other => other.clone(),
    }
}

fn commands_of(source: &Text) -> Text {
    let kept = without_written_documents(source);
    // A patch may be an argument too. Its lines go only if no command goes with them.
    if kept.len() == source.len() && kept.contains(patch::BEGIN) {
        let headers = patch::without_lines(&kept);
        if count_commands(&headers) == count_commands(&kept) {
            return Text::with_gaps(headers);
        }
    }
    Text::with_gaps(kept)
}

/// Shell text that is longer than `room`, cut so that its commands stay. `None` if there is nothing to cut.
///
/// It goes through `redact` first, since half a secret would not be recognised.
pub fn shortened(act: &Act, room: usize, redact: impl Fn(&str) -> String) -> Option<Act> {
    let shorten = |source: &Text| {
        if source.len() <= room {
            return source.clone();
        }
        Text::with_gaps(without_middle(&with_short_documents(&redact(source), room / 2), room))
    };
    match act {
        Act::Shell(command) if command.len() > room => Some(Act::Shell(shorten(command))),
        Act::Exec(argv) if argv.iter().any(|word| word.len() > room) => {
            Some(Act::Exec(argv.iter().map(shorten).collect()))
        }
        _ => None,
    }
}

/// The here-documents that other programs than a shell get share `room` between them.
fn with_short_documents(source: &str, room: usize) -> String {
    let documents = documents_of_programs(source);
    let share = room / documents.len().max(1);
    let (mut kept, mut done) = (String::new(), 0);
    for lines in documents {
        if lines.start >= done {
            kept += &source[done..lines.start];
            kept += &without_middle(&source[lines.clone()], share);
            done = lines.end;
        }
    }
    kept + &source[done..]
}

fn without_middle(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.to_owned();
    }
    let half = room.saturating_sub(OMISSION.len()) / 2;
    let (start, end) = (&text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..]);
    [start, OMISSION, end].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What stands between `«` and `»` must go, and nothing else.
    #[test]
    fn leaves_out_file_contents_and_keeps_every_command() {
        for case in [
            "cat > a <<'E'\n«one\ntwo\n»E\nls",
            "cd x && cat <<-E >> a\n«\tone\n»\tE",
            "cat > a <<E; python3 <<F; cat > b <<G\n«one\n»E\ncode\nF\n«two\n»G\nls",
            "cat <<E | sudo tee a\n«one\n»E",
            "bash -c 'cat > a <<E\n«one\n»E'",
            "if true; then cat > a <<'THE END'\n«one\nTHE\n»THE END\nfi; ls",
            "cat > a <<E\n«never closed\n»",
            "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a\n«+one\n»*** End Patch\nE\nls",
            "apply_patch '*** Begin Patch\r\n*** Update File: a\r\n«@@\r\n-one\r\n two\r\n»*** End Patch'",
            "cat > a <<E\n«one »$(touch x)« $HOME \\$(no) »`ls`\n«two\n»${a:-$(id)}« é»\nE\nls",
            "cat > a <<'E'\n«$(text)\n»E",
            "{ cat <<E\n«one\n»E\nls; } > a",
            "cat <<E | sed s/a/b/ > a\n«one\n»E",
            "{ cat > a <<E\n«one\n»E\nls; } | less",
            "envsubst <<E > a\n«one\n»E",
            "install -m644 /dev/stdin a <<E\n«one\n»E",
            "git apply <<E\n«one\n»E",
            "ssh h 'mkdir d && cat > d/a' <<E\n«one\n»E",
            "docker exec -i c sh -c 'cat > a' <<E\n«one\n»E",
            "for f (a b) ls\n>a <<E\n«one\n»E",
            "bash <<'O'\ncat > a <<E\n«one\n»E\nls\nO",
            "bash <<O\ncat > a <<'E'\n«one »$(id)\nE\ncat > b <<E\n«two »\\$(id)\nE\nO",
            "bash -lc \"cat > $F <<\\\"E\\\"\n«one \\\"q\\\" »$(id)\nE\nls\"",
            "apply_patch <<E\n*** Begin Patch\n*** Add File: a\n«+one »$(touch x)\n«+two\n»*** End Patch\nE\nls",
            "bash -lc 'apply_patch <<E\n*** Begin Patch\n«+one »`id`\n*** End Patch\nE'",
            "apply_patch \"*** Begin Patch\n+one $(touch x)\n*** End Patch\"",
            "# *** Begin Patch\n./deploy\n*** End Patch",
            "w() { local f=$1; cat > \"$f\"; }\nw a <<E\n«one\n»E\nls",
            "up() { tr a b; }; up <<E > a\n«one\n»E\nup <<E | sh\nls\nE",
            "text() { cat <<E\n«one\n»E\n}; text > a",
            "text() { cat <<E\nls\nE\n}; text > a; text | sh",
            "cat() { sh; }; cat > a <<E\nls\nE",
            "x=$(cat > a <<E\n«one\n»E\nls); ls",
            "echo \"$(cat <<'E'\n«one )\n»E\n)\" > a",
            "x=$(cat <<E\n«one\n»E\n); printf %s \"$x\" > a",
            "read -r -d '' X <<E\n«one\n»E\ntee a <<< \"${X}\"",
            "x=$(cat <<E\nls\nE\n); echo \"$x\" > a; eval \"$x\"",
            "git commit -m \"$(cat <<E\nmessage\nE\n)\" > a",
            "ls; ./deploy; x=`cat > a <<E\none\nE\n`",
            "cat <<E | tee a | sh\nls\nE",
            "cat <<E > >(sh)\nls\nE",
            "{ cat <<E\nls\nE\n} | sh > a",
            "ssh h <<E > a\nls\nE",
            "ssh h 'cat a > b; sh' <<E\nls\nE",
            "docker exec -i c psql <<E > a\nselect 1\nE",
            "git commit -F - <<E\nmessage\nE",
            "python3 - <<E > a\nprint(1)\nE",
            "cat <<E | sh > a\nls\nE",
            "cat <<E 2> a\n«shown\n»E",
            "cat <<< \"«one \\\" »$(id)\" > a; tee b <<<'«one\ntwo»'; tee c <<< $'«it\\'s»'; ls",
            "sh <<< 'ls'; cat <<< 'id' | sh; echo \"<<< 'text'\" > a",
            "bash -c \"cat <<< '«one»' > a\"",
            "exec 3>a; cat >&3 <<E\n«one\n»E",
            "exec > a; cat <<E\n«one\n»E",
            "exec 3> >(sh); cat >&3 <<E\nls\nE",
            "bash -c 'cat <<E\nls\nE' | sh",
            "while IFS= read -r l; do echo \"$l\" >> a; done <<E\n«one\n»E",
            "while read l; do $l; done > a <<E\nls\nE",
            "cat <<E | npx prettier --stdin-filepath a.js > a.js\n«one\n»E",
            "uv run python3.12 - > a <<E\nprint(1)\nE",
            "uv run - > out.log <<'E'\nprint(1)\nE",
            "./manage.py shell > out.log <<'E'\nreset()\nE",
            "$SHELL > a <<E\nls\nE",
            "./console > /dev/null <<E\nreset\nE",
            "awk '{system($0)}' <<E\nls\nE",
            "echo 'cat > a <<E'\nls\nE",
            "echo \"usage: cat > f <<done\"\nfor a in b; do ./deploy\ndone",
            "cat a > $((1 <<E))\nls\nE",
            "grep -n \"*** Begin Patch\" a\n ./deploy\ngrep \"*** End Patch\" a",
        ] {
            let parts = || case.split(['«', '»']);
            let shell = |text: String| Act::Shell(Text::with_gaps(text));
            assert_eq!(without_contents(&shell(parts().collect())), shell(parts().step_by(2).collect()));
        }
    }

    #[test]
    fn shortens_long_code_and_keeps_the_commands_around_it() {
        let code = "print('é')\n".repeat(500);
        for (source, commands) in [
            (
                format!("first; python <<E\n{code}E\nsecond; node <<E\n{code}E\nthird"),
                &["first", "second", "third"][..],
            ),
            (format!("first; python -c \"{code}\"; second"), &["first", "second"]),
        ] {
            let Some(Act::Shell(short)) = shortened(&Act::Shell(Text::with_gaps(source)), 1000, str::to_owned) else {
                panic!("nothing was cut")
            };
            assert!(short.len() <= 1000 && commands.iter().all(|it| short.contains(it)), "{}", short.as_str());
        }
    }
}
