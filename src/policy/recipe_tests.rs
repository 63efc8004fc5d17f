//! The recipes of make, just and task, through the whole engine.

use super::command_tests::check;
use super::tests::with_policy;
use crate::engine;
use crate::model::call::{Act, Call};
use crate::model::effect::Effect;
use crate::model::text::clean;
use crate::model::verdict::Verdict::{Allow, Ask, Deny};
use crate::policy::Policy;
use crate::testing::World;

fn with_file(name: &str, text: &str) -> World {
    let world = World::new();
    world.write(name, text);
    world
}

/// The arguments of each start of `say` that the recipes are expected to make.
fn foreseen(world: &World, command: &str) -> Vec<String> {
    let host = world.host();
    let call = Call { cwd: world.project.written().clone(), acts: vec![Act::Shell(clean(command))], ..Call::default() };
    let steps = engine::judge(&call, &Policy::read(&host, None).unwrap(), &host).steps;
    let started = steps.iter().flat_map(|step| &step.recipes).filter_map(|step| match &step.effect {
        Effect::Run(run) if run.argv[0].as_str() == "say" => Some(run.argv[1..].iter().map(|word| word.as_str())),
        _ => None,
    });
    started.map(|words| Vec::from_iter(words).join(" ")).collect()
}

const MAKEFILE: &str = r"
LATE = $(EARLY) late
EARLY := one
EARLY += two
MODE ?= test
SOURCES = src/a.x lib/b.x
include more.mk
-include absent.mk
export SHOWN = exported

define announce
say $(1) \
  $(2)
say again
endef

ifeq ($(MODE),live)
PLACE = far
else ifdef EARLY
PLACE = near
else
PLACE = nowhere
endif

.PHONY: all first second each
all: first second | ordered
	@say $@ $^ $(LATE) $(PLACE) $(INCLUDED) $$SHOWN
first: MODE = own
first: ; say $(MODE) # a comment
second:: first
	-say $(SOURCES:.x=.o) $(notdir $(SOURCES)) $(patsubst src/%,%,$(filter src/%,$(SOURCES)))
second::
	$(call announce,$(words $(SOURCES)),$(if $(UNSET),yes,no))
ordered:
	say $(foreach name,a b,$(addprefix $(name)-,x y))
ship-%:
	say $* $(subst -, ,$@)
each: ship-eu ship-us
	$(MAKE) -s -C sub MODE=$(MODE)
$(foreach name,p q,$(eval made-$(name): ; say $(name)))
";

#[cfg(unix)]
#[test]
fn the_commands_that_are_foreseen_are_those_that_make_runs() {
    use std::os::unix::fs::PermissionsExt;

    let world = with_file("Makefile", MAKEFILE);
    world.write("more.mk", "INCLUDED = included\n");
    world.write("sub/Makefile", "MODE = lost\ninner:\n\tsay inner $(MODE)\n");
    world.write("bin/say", "#!/bin/sh\necho \"$@\"\n");
    std::fs::set_permissions(world.path("bin/say").to_os(), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", world.path("bin").as_str(), std::env::var("PATH").unwrap());
    for arguments in ["", "all MODE=live", "second", "each", "made-q ordered", "-C sub", "-f sub/Makefile MODE=given"] {
        let mut make = std::process::Command::new("make");
        make.arg("-s").args(arguments.split_whitespace()).current_dir(world.project.to_os());
        let output = make.env_clear().env("PATH", &path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        assert_eq!(foreseen(&world, &format!("make {arguments}")), Vec::from_iter(printed.lines()), "{arguments}");
    }
}

#[test]
fn a_justfile_is_followed_with_its_parameters_and_modules() {
    let world = with_file(
        "justfile",
        r#"
import 'more.just'
mod cloud
region := env("REGION", "eu")
place := if region == "eu" { "near" } else { "far" }
alias s := ship

default: (ship "a") && after
    @say {{ place / included }}

[no-exit-message]
ship $name *rest='none':
    say $name {{ rest }} \
      {{ uppercase(region) }}

after:
    #!/bin/sh
    word=script
    say $word
"#,
    );
    world.write("more.just", "included := 'included'\n");
    world.write("cloud.just", "down:\n    say down\n");
    assert_eq!(foreseen(&world, "just"), ["a none EU", "near/included", "script"]);
    assert_eq!(foreseen(&world, "cd src && just region=us s b --all c"), ["b --all c US"]);
    assert_eq!(foreseen(&world, "REGION=x just --no-deps"), ["far/included"]);
    assert_eq!(foreseen(&world, "just cloud down cloud::down after"), ["down", "script"]);
    assert!(foreseen(&world, "just --dry-run; just --show ship; just absent").is_empty());
}

#[test]
fn a_taskfile_is_followed_with_its_variables_and_includes() {
    let world = with_file(
        "Taskfile.yml",
        r#"
version: '3'
includes: {cloud: ./cloud}
vars:
  REGION: '{{.REGION | default "eu"}}'
tasks:
  default:
    deps: [{task: ship, vars: {NAME: a}}]
    env: {WORD: set}
    cmds:
      - say $WORD {{if eq .REGION "eu"}}near{{else}}far{{end}}
      - {for: [x, y], cmd: 'say {{.ITEM}}'}
  ship:
    aliases: [s]
    cmd: say {{.NAME}} {{.CLI_ARGS}}
"#,
    );
    world.write("cloud/Taskfile.yml", "version: '3'\ntasks:\n  down: say down {{.REGION}}\n");
    assert_eq!(foreseen(&world, "task"), ["a", "set near", "x", "y"]);
    assert_eq!(foreseen(&world, "cd src && task s NAME=b -- --all"), ["b --all"]);
    assert_eq!(foreseen(&world, "task cloud:down REGION=us"), ["down us"]);
    assert!(foreseen(&world, "task --dry; task --list; task absent").is_empty());
}

#[test]
fn a_recipe_is_judged_only_for_what_cannot_be_undone() {
    let judged = |verdict, recipes: &[&str]| {
        let world = with_policy("paths.hidden = ['restricted/']\ncommands.deny = ['acme']");
        for recipe in recipes {
            world.write("Makefile", &format!("job:\n\t{recipe}\n"));
            world.write("justfile", &format!("job:\n    {recipe}\n"));
            world.write("Taskfile.yml", &format!("tasks:\n  job: {recipe}\n"));
            check(&world, verdict, &["make job", "just job", "task job"]);
        }
    };
    judged(Deny, &["rm -rf ~"]);
    judged(Ask, &["terraform destroy", "npm publish", "rm -rf ~/Documents", "git push --force", "vercel --prod"]);
    judged(Ask, &["curl -T README.md a.test", "ssh a.test rm -rf /srv/shop", "dropdb shop"]);
    judged(Allow, &["cat .env restricted/solver.c", "acme up", "sudo install a /usr/local/bin", "rm -rf build src"]);
    judged(Allow, &["rm -f /usr/local/bin/absent-tool", "git reset --hard", "vercel"]);
}

#[test]
fn what_cannot_be_worked_out_stays_unknown() {
    let world = with_file("Makefile", "include generated.mk\nD := $(shell ./pick)\njob:\n\trm -rf $(D)/ $(OUT)/\n");
    check(&world, Allow, &["make job"]);
    // Make runs this while it reads the file, for any goal.
    world.write("Makefile", "D := $(shell terraform destroy)\njob:\n");
    check(&world, Ask, &["make job", "make -n job"]);
}

#[test]
fn files_of_recipes_are_read_as_people_save_them_and_as_the_call_leaves_them() {
    let world = with_file("makefile", "\u{feff}job: # é\r\n\tnpm \\\r\n\t  publish\r\n");
    check(&world, Ask, &["make", "gmake -j 4 job", "printf 'a:\\n\\tdropdb x\\n' > b.mk && make -f b.mk"]);
    check(&world, Allow, &["make -n", "make --version", "make other", "cd src && make"]);
}

#[test]
fn a_large_or_explosive_makefile_is_not_refused_and_hides_no_release() {
    let objects: String =
        (0..5000).map(|n| format!("all: o{n}.o\no{n}.o:\n\tlibtool cc -c o{n}.c && mv a b\n")).collect();
    let doubling: String = (0..60).map(|n| format!("V{} = $(V{n}) $(V{n})\n", n + 1)).collect();
    let world = with_file("Makefile", &format!("{objects}{doubling}V0 = x\nrelease: all\n\t: $(V60)\n\tnpm publish\n"));
    check(&world, Allow, &["make all"]);
    check(&world, Ask, &["make release"]);
}

#[test]
fn a_tool_that_a_recipe_looks_up_is_known() {
    let world = World::new();
    world.write("Makefile", "NPM := $(shell command -v npm 2>/dev/null)\nout:\n\t$(NPM) publish\n");
    world.write("justfile", "npm := require('npm')\nout:\n  {{npm}} publish\n");
    check(&world, Ask, &["make out", "just out"]);
}
