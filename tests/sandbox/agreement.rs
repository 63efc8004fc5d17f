//! The law that the hook and the wall agree: a call that the hook sees and allows does inside the wall what it does bare.

use super::{Session, World, walled};

const CALLS: usize = 150;
/// `@` stands for a place, and `%` for another. Each place has a file `a`, and a folder `sub` with a file in it.
const FORMS: &[&str] = &[
    "echo more >> @/a",
    "echo new > @/b && cat @/b",
    "sed -i s/one/two/ @/a && cat @/a",
    "cp @/a %/copy",
    "cp -r @/sub %/tree",
    "mv @/a %/moved",
    "mkdir -p @/x/y && touch @/x/y/z",
    "rm @/a",
    "rm -r @/sub",
    "ln -s a @/link && cat @/link",
    "chmod 600 @/a",
    "tar -C @ -cf %/all.tar sub && tar -C % -xf %/all.tar",
    "git archive HEAD --prefix=copy/ | tar -C @ -x && ls -A @/copy",
    "git init -q @/repo && git -C @/repo config a.b c && rm -rf @/repo",
    "git worktree add -q @/tree -b topic && cat @/tree/README.md && touch @/tree/new",
    "git push -q backup HEAD:refs/heads/topic && git ls-remote backup | cut -f2",
    "cp /bin/echo @/program && @/program hello",
    "sed -i s/one/two/ ~/listed.txt && cat ~/listed.txt",
    "rm -r ~/linked",
];
const PLACES: &[&str] = &[".", "src", "build", "~/tmp", "~/.cache/tool", "~/linked", "~/notes", "~/Documents"];

fn session(is_hiding: bool) -> Session {
    let world = walled("");
    let hidden = if is_hiding { "hidden = ['/restricted/']" } else { "" };
    world.write(".drystone.toml", &format!("[paths]\n{hidden}\nwritable = ['~/notes/', '~/listed.txt']\n"));
    world.write("../listed.txt", "one\n");
    world.write("src/main.c", "\n");
    let places = PLACES.join(" ");
    let script = format!(
        "set -e; git add README.md src .drystone.toml; git commit -qm start; git worktree add -q ~/linked
        git init -q --bare ~/backup.git; git remote add backup ~/backup.git
        for place in {places}; do mkdir -p $place/sub; echo one > $place/a; echo one > $place/sub/f; done"
    );
    world.bare(&script).succeeds();
    let temp = world.home.join("tmp").to_str().unwrap().to_owned();
    Session { variables: vec![("TMPDIR", temp)], ..Session::new(world) }
}

fn files(world: &World) -> String {
    let script = "cd; find . \\( -name .git -o -name backup.git -o -name .local -o -name .claude \\) -prune -o \
        -printf '%p %y %m\\n' | sort";
    world.bare(script).succeeds().stdout
}

#[test]
#[ignore = "needs the kernel wall"]
fn what_the_hook_sees_and_allows_the_wall_allows() {
    let mut dice = fastrand::Rng::with_seed(24);
    let mut compared = 0;
    for round in 0..CALLS / 3 {
        let (bare, walled) = (session(round % 2 == 0), session(round % 2 == 0));
        for step in 0..3 {
            let [place, other] = [(); 2].map(|()| PLACES[dice.usize(..PLACES.len())]);
            let command = FORMS[(3 * round + step) % FORMS.len()].replace('@', place).replace('%', other);
            let (verdict, inside) = walled.call(&command);
            if verdict == "deny" {
                continue;
            }
            let outside = bare.world.bare(&command);
            assert_eq!((inside.code, &inside.stdout), (outside.code, &outside.stdout), "{command}: {inside:?}");
            assert_eq!(files(&walled.world), files(&bare.world), "{command}");
            compared += 1;
        }
    }
    assert!(compared > CALLS / 2);
}
