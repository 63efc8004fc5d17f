//! The commands that destroy or publish something beyond the disk, as data for the rows of [`super::builtin`].
//!
//! Patterns are those of `[commands]`, with `{a,b}` for alternatives. `?*` is exactly one word. The tests run every example.

use super::deploys;
use crate::agent::Agent;
use crate::model::effect::{Invocation, Word};
use crate::model::text::Text;

pub struct Service {
    pub any: &'static [&'static str],
    pub unless: &'static [&'static str],
    /// For what no pattern can say.
    pub test: fn(&Invocation) -> bool,
    pub stops: &'static [&'static str],
    pub passes: &'static [&'static str],
}

const NONE: Service = Service { any: &[], unless: &[], test: |_| false, stops: &[], passes: &[] };

/// What sends work to other people, beside publishing a package. No rule objects, but the report lists it.
pub const PUSHES: &[&str] = &["git push", "{docker,podman} push", "{gh,glab} {pr,mr,release} {create,merge,upload}"];
pub const DRY_PUSHES: &[&str] = &["git push -n"];

/// Whether a command only shows its help, or what it would do.
pub fn is_dry_run(command: &Invocation) -> bool {
    let own = || command.argv.iter().map(Text::as_str).take_while(|word| *word != "--");
    let dry = own().filter_map(|word| match word.split_once('=').unwrap_or((word, "true")) {
        ("--dry-run" | "--dryrun" | "--pretend", value) => Some(!matches!(value, "false" | "none")),
        ("--no-dry-run", _) => Some(false),
        _ => None,
    });
    dry.last() == Some(true) || own().any(|word| matches!(word, "--help" | "-help")) || own().last() == Some("-h")
}

#[rustfmt::skip]
pub static CLOUD: Service = Service {
    any: &[
        "aws ?* {delete-*,terminate-*,batch-delete-*,purge-*,schedule-key-deletion,close-account}", "aws s3 {rm,rb}",
        "aws s3 sync --delete", "az * {delete,delete-batch,purge}", "azd down", "bq rm", "gcloud * {delete,destroy}",
        "gcloud storage rm", "gcloud storage rsync --delete-unmatched-destination-objects", "gsutil {rm,rb}", "gsutil rsync -d",
    ],
    unless: &[
        "aws ?* {delete-message*,delete-tags,delete-item}", "aws ?* ?* help", "aws --endpoint-url=*://{localhost,127.0.0.1}:*",
        "aws --generate-cli-skeleton", "gcloud {config,help}", "gsutil rsync -n",
    ],
    stops: &["aws --profile p ec2 terminate-instances --instance-ids i-1", "aws s3 sync build s3://b --delete",
        "gcloud --project p sql instances delete db", "gsutil -m rm -r gs://b", "az vm delete -n a"],
    passes: &["aws s3 cp delete-me.txt s3://b", "aws s3 rm s3://b/x --dryrun", "aws sqs delete-message", "az vm list"],
    ..NONE
};

#[rustfmt::skip]
pub static CLUSTER: Service = Service {
    any: &[
        "eksctl delete", "helm {uninstall,un,delete,del}", "helmfile {destroy,delete}", "k3d {cluster,node} delete",
        "kind delete", "kops delete cluster", "kubeadm reset", "minikube delete",
    ],
    test: deletes_from_cluster,
    stops: &["kubectl delete ns/shop", "kubectl -n a delete pod,PVC x", "kubectl delete deployments.apps web",
        "kubectl delete pods --all", "kubectl delete -f k8s/", "kubectl delete ns a --dry-run=none", "helm -n a uninstall b"],
    passes: &["kubectl delete pod web-1", "kubectl -n ns delete pod node", "kubectl delete ns a --dry-run=server",
        "kubectl auth can-i delete ns", "helm upgrade --install a b"],
    ..NONE
};

/// The kinds of Kubernetes object that hold data or keep a service up, in the singular or by their short names.
const LASTING_KINDS: &[&str] = &[
    "all",
    "crd",
    "cronjob",
    "cj",
    "customresourcedefinition",
    "daemonset",
    "ds",
    "deploy",
    "deployment",
    "namespace",
    "ns",
    "no",
    "node",
    "persistentvolume",
    "persistentvolumeclaim",
    "pv",
    "pvc",
    "statefulset",
    "sts",
];

fn deletes_from_cluster(command: &Invocation) -> bool {
    if !matches!(command.program.as_str(), "kubectl" | "oc") {
        return false;
    }
    let mut words = command.words.iter().skip_while(|word| word.maybe_value && word.text != "delete");
    if words.next().is_none_or(|verb| verb.text != "delete") {
        return false;
    }
    // The kind is the first sure operand, or stands before the slash in any.
    let mut has_kind = false;
    let mut kinds = words.filter(|word| {
        let is_kind = !has_kind || word.text.contains('/');
        has_kind |= !word.maybe_value;
        is_kind
    });
    let lasts = |kind: &str| {
        let kind = kind.split(['/', '.']).next().unwrap_or(kind).to_lowercase();
        LASTING_KINDS.iter().any(|known| matches!(kind.strip_prefix(known), Some("" | "s")))
    };
    let in_bulk =
        |name: &str| matches!(name, "--all" | "-A" | "--all-namespaces" | "-f" | "--filename" | "-k" | "--kustomize");
    command.options.iter().any(|(name, _)| in_bulk(name)) || kinds.any(|word| word.text.split(',').any(lasts))
}

#[rustfmt::skip]
pub static DATABASE: Service = Service {
    any: &[
        "dropdb", "{mysqladmin,mariadb-admin} drop", "mongorestore --drop", "pg_dropcluster", "pg_restore --clean -d",
        "turso {db,group} destroy",
    ],
    stops: &["dropdb -h db shop", "mysqladmin -u root -f drop shop", "pg_restore -cd shop dump"],
    passes: &["dropdb --help", "mysqladmin status", "pg_restore -d shop dump", "pg_restore --clean -f out.sql dump"],
    ..NONE
};

#[rustfmt::skip]
pub static DEPLOY: Service = Service {
    any: &["vercel promote"],
    test: deploys::deploys_to_production,
    stops: &["vercel --prod", "netlify deploy --prod --dir dist", "sls deploy --stage=production", "fly deploy -a shop-prod",
        "helm upgrade shop chart -n production", "bash scripts/deploy.sh prod", "cap production deploy",
        "npx netlify-cli deploy --prod", "cdk deploy ProdStack", "npm run deploy:prod", "STAGE=prod sls deploy",
        "kubectl set image deploy/web web=shop:2 -n production", "gh workflow run deploy.yml -f environment=production",
        "nx run web:deploy:production", "helm upgrade get-started chart -n production", "./deploy.sh prod list-service",
        "pnpm run deploy --prod", "gcloud run deploy list-api --project shop-prod",
        "python scripts/deploy.py --prod", "git push production main", "aws ecs update-service --cluster prod",
        "kubectl config use-context prod && kubectl apply -f k8s/", "terraform workspace select prod; terraform apply a.plan",
        "./gradlew deployProd", "rake deploy:production", "fab production deploy", "skaffold run -p prod",
        "docker stack deploy -c compose.prod.yml shop", "kustomize build k8s/production | kubectl apply -f -",
        "envsubst < k8s/production.yaml | kubectl apply -f -", "cd k8s/production && kubectl apply -k .",
        "./deploy.sh prod --check", "vercel --prod --build-only"],
    passes: &["vercel", "vercel build --prod", "vercel --prod=false", "wrangler deploy --env pre-prod", "netlify deploy -m 'not for prod'",
        "kubectl get pods -n production", "npm install --production", "wrangler deploy -e production --dry-run",
        "npm run build:prod", "NODE_ENV=production vercel", "pnpm deploy --prod out", "helm diff upgrade shop chart -n production",
        "sls deploy list --stage prod", "aws deploy list-deployments --application-name prod", "cdk deploy ProductStack",
        "vercel deploy -e NODE_ENV=production", "fly deploy -a shop-staging --dockerfile Dockerfile.prod",
        "./deploy.sh status prod", "gcloud deploy releases list --project prod", "kubectx prod && kubectl get pods",
        "fly deploy -a shop-prod --build-only", "git push origin prod-fix", "python deploy.py --dry-run prod",
        "kubectx prod; kubectx staging; kubectl apply -f k8s/", "ansible-playbook -i prod site.yml --check",
        "netlify deploy --context production", "npm run deploy:prod:dry-run", "npm test -- deploy prod",
        "cat prod.txt; kustomize build k8s/dev | kubectl apply -f -"],
    ..NONE
};

#[rustfmt::skip]
pub static HOSTING: Service = Service {
    any: &[
        "doctl * {delete,rm}", "{firebase,firebase-tools} {*:delete,database:remove,hosting:disable}",
        "{fly,flyctl} {destroy,apps destroy,apps delete,machine destroy,machines destroy,volume destroy,volumes destroy,volumes delete}",
        "{gh,glab} {repo,release} delete", "gh api -X {DELETE,delete} *repos/*/*",
        "heroku {destroy,apps:destroy,apps:delete,addons:destroy,pg:reset}", "netlify sites:delete",
        "railway {delete,down,environment delete,volume delete}", "render * delete", "supabase {projects,branches} delete",
        "vercel {rm,remove,project rm,project remove,domains rm,domains remove}",
        "wrangler {delete,d1 delete,kv namespace delete,kv:namespace delete,pages project delete,queues delete,r2 bucket delete}",
    ],
    unless: &["gh api *repos/*/*/?*"],
    stops: &["gh release delete v1 -y", "gh api --method DELETE /repos/me/shop", "heroku pg:reset -a shop", "flyctl apps destroy shop"],
    passes: &["gh api -X DELETE repos/me/shop/issues/comments/1", "gh issue create -t repo -b delete", "vercel deploy"],
    ..NONE
};

#[rustfmt::skip]
pub static INFRASTRUCTURE: Service = Service {
    any: &[
        "{cdk,cdktf} destroy", "pulumi {destroy,down,stack rm,state delete,up --yes,up -y}", "sam delete", "{serverless,sls,sst} remove",
        "{terraform,tofu,terragrunt} {destroy,apply -destroy,apply -auto-approve,state rm,workspace delete}",
        "terragrunt {run-all,run} {destroy,apply}",
    ],
    unless: &["pulumi --preview-only", "{terraform,tofu,terragrunt} -dry-run"],
    stops: &["tofu -chdir=infra destroy", "terraform apply --auto-approve", "terragrunt run-all destroy", "cdk destroy --all"],
    passes: &["terraform plan -destroy", "terraform apply saved.plan", "terraform destroy -help", "pulumi preview"],
    ..NONE
};

#[rustfmt::skip]
pub static MACHINE: Service = Service {
    any: &[
        "crontab -r", "{userdel,deluser}", "{iptables,ip6tables} {-F,--flush}", "nft flush ruleset", "pfctl {-d,-F}",
        "ufw {disable,reset}", "reg delete", "Remove-LocalUser", "bcdedit {/delete,/set}",
    ],
    stops: &["crontab -ir", "iptables -t nat -F", "userdel -r dev"],
    passes: &["crontab -l", "iptables -L", "ufw status"],
    ..NONE
};

#[rustfmt::skip]
pub static MIGRATION: Service = Service {
    any: &[
        "alembic downgrade base", "artisan {migrate:fresh,migrate:refresh,migrate:reset,db:wipe}",
        "php *artisan {migrate:fresh,migrate:refresh,migrate:reset,db:wipe}", "dbmate drop",
        "diesel {database reset,database drop,migration revert --all}", "{django-admin,django,manage.py} {flush,reset_db,migrate ?* zero}",
        "python *manage.py {flush,reset_db,migrate ?* zero}", "dotnet ef database {drop,update 0}", "drizzle-kit push* --force",
        "{console,php *console} doctrine:{database:drop,schema:drop,fixtures:load}", "drush sql{-,:}drop", "flyway * clean", "wp db {clean,drop,reset}", "goose * {reset,down-to 0}", "knex migrate:rollback --all", "liquibase {drop-all,dropAll}",
        "mix * {ecto.drop,ecto.reset,ecto.rollback --all}", "prisma {migrate reset,db push --force-reset,db push --accept-data-loss}",
        "{rails,rake} * db:{drop*,reset*,purge*,truncate_all,migrate:reset,schema:load*,seed:replant}",
        "{sequelize,sequelize-cli} {db:drop,db:migrate:undo:all}", "sqlx {database,db} {drop,reset}", "supabase db reset",
        "typeorm schema:drop",
    ],
    unless: &["alembic --sql"],
    stops: &["prisma migrate reset", "bin/rails db:drop db:create", "python3 app/manage.py migrate shop zero", "./manage.py flush",
        "php artisan db:wipe", "alembic -c a.ini downgrade base"],
    passes: &["prisma migrate dev", "rails db:migrate", "python manage.py flush --help", "alembic downgrade -1"],
    ..NONE
};

#[rustfmt::skip]
pub static PROCESSES: Service = Service {
    any: &["killall5"],
    // The first argument is the signal, so `kill -1 PID` is a hang-up.
    test: |command| command.program == "kill" && command.argv.iter().skip(2).any(|target| target == "-1"),
    stops: &["kill -9 -1", "kill -s TERM -- -1", "killall5"],
    passes: &["kill -1 4242", "kill -9 -1234"],
    ..NONE
};

#[rustfmt::skip]
pub static PROTECTION: Service = Service {
    any: &[
        "gh pr merge --admin", "gh repo edit --visibility=public", "gh repo create --public --push",
        "gh api -X {DELETE,PATCH,PUT,delete,patch,put} {*/branches/*/protection*,*/rulesets/*}",
        "gh api {-f,-F} {private=false,visibility=public}",
    ],
    stops: &["gh pr merge 41 --squash --admin", "gh api -X DELETE repos/me/shop/branches/main/protection"],
    passes: &["gh pr merge 41 --auto", "gh repo edit --visibility private", "gh api repos/me/shop/branches/main/protection"],
    ..NONE
};

#[rustfmt::skip]
pub static PUBLISH: Service = Service {
    any: &[
        "{npm,pnpm} {publish,unpublish,deprecate}", "yarn {publish,npm publish}", "{bun,deno,flit,hatch,jsr,lerna,pdm,poetry,uv} publish",
        "cargo {publish,yank}", "changeset publish", "dotnet nuget {push,delete}", "gem {push,yank}",
        "{gradle,gradlew} * {publish,*:publish,publishPlugins,publishTo*,publish*Repository}", "mix hex.publish",
        "{mvn,mvnw} * {deploy,deploy:*,release:perform}", "nuget {push,delete}", "twine upload",
        "cargo release {-x,--execute}", "goreleaser release", "maturin {publish,upload}", "{ovsx,vsce} {publish,unpublish}", "rake release",
        "python *setup.py * upload", "{np,release-it,semantic-release}",
    ],
    // With no subcommand, it releases.
    test: |command| command.program == "goreleaser" && command.words.is_empty(),
    unless: &["cargo publish -n", "cargo yank --undo", "goreleaser {-v,--version,--snapshot,--skip=*publish*}", "semantic-release {-d,changelog,generate-config,version}",
        "np {--no-publish,--preview,--version}", "release-it {-d,-v,--changelog,--no-npm,--no-npm.publish,--release-version,--version}",
        "{gradle,gradlew} {-m,* publishToMavenLocal}"],
    stops: &["pnpm -r publish", "npm publish --dry-run=false", "python -m twine upload dist/a.whl", "mvn clean deploy", "uv publish",
        "python setup.py sdist upload", "bundle exec rake release", "npx semantic-release", "cargo release minor --execute",
        "npx release-it@19 --ci", "goreleaser --clean"],
    passes: &["npm run publish-docs", "npm view publish", "cargo publish --dry-run", "./gradlew publishToMavenLocal",
        "cargo release minor", "goreleaser release --snapshot", "goreleaser check", "np --preview"],
};

#[rustfmt::skip]
pub static SCHEDULE: Service = Service {
    any: &["launchctl {bootstrap,load,submit}", "Register-ScheduledTask", "schtasks /[Cc]reate", "systemctl {enable,start} * *.timer",
        "git maintenance start", "pm2 {--cron,--cron-restart}", "python *manage.py crontab add", "whenever {-i,-w,--update-crontab,--write-crontab}"],
    stops: &["systemctl --user enable --now sync.timer", "bundle exec whenever --update-crontab"],
    passes: &["launchctl list", "systemctl --user list-timers", "schtasks /query"],
    ..NONE
};

#[rustfmt::skip]
pub static SERVERS: Service = Service {
    any: &["code --add-mcp", "{fastmcp,mcp,smithery} install", "shadcn mcp init"],
    test: |command| {
        // A plugin may bring servers of its own.
        let adds_one = |pair: &[Word]| match pair[0].text.as_str() {
            "mcp" => pair[1].text.starts_with("add"),
            "extensions" | "plugin" => pair[1].text == "install",
            _ => false,
        };
        command.words.windows(2).any(adds_one) && Agent::of_program(&command.program).is_some()
    },
    ..NONE
};

#[rustfmt::skip]
pub static STORAGE: Service = Service {
    any: &[
        "btrfs subvolume delete", "cryptsetup {erase,luksErase,luksFormat}",
        "diskutil {erase*,reformat,zeroDisk,secureErase,partitionDisk,apfs delete*,apfs erase*}",
        "{Clear-Disk,Format-Volume,Initialize-Disk,Remove-Partition,diskpart}", "format {?:,/mnt/?}", "vssadmin delete", "wsl --unregister",
        "{lvremove,vgremove,pvremove,lvreduce}", "tmutil {delete,deletelocalsnapshots}", "mdadm --zero-superblock", "{zfs,zpool} destroy",
    ],
    unless: &["zfs destroy -n", "{lvremove,vgremove,pvremove,lvreduce} {-t,--test}"],
    stops: &["zfs destroy -r tank/data", "lvremove -f vg/data", "diskutil eraseDisk APFS New disk4"],
    passes: &["zfs destroy -nv tank/data", "diskutil unmount force build"],
    ..NONE
};

#[rustfmt::skip]
pub static TUNNEL: Service = Service {
    any: &[
        "bore local", "chisel client * R:*", "cloudflared {--url,tunnel run}", "code tunnel", "devtunnel host", "frpc", "{localtunnel,lt} {--port,-p}",
        "loclx tunnel", "ngrok {http,start,tcp,tls}", "ssh -R * {*localhost.run,*pinggy.io,*serveo.net,*srv.us,*tunnl.gg}", "tailscale funnel", "tmate",
        "{tmole,tunnelmole}", "upterm host", "zrok share public", "expo start --tunnel", "gh codespace ports visibility *:public", "untun tunnel",
    ],
    unless: &["code tunnel {kill,status}", "tailscale funnel {reset,status,* off}", "tmate -V"],
    stops: &["cloudflared tunnel --url=http://localhost:3000", "npx localtunnel --port 3000", "ssh -R 80:localhost:3000 nokey@localhost.run"],
    passes: &["cloudflared tunnel list", "ngrok config check", "ssh -L 5432:db:5432 example.com", "tailscale funnel status"],
    ..NONE
};

#[rustfmt::skip]
pub static VOLUMES: Service = Service {
    any: &[
        "{docker,podman,nerdctl} volume {rm,remove,prune}", "{docker,podman,nerdctl} system prune --volumes",
        "{docker,podman,nerdctl} compose down {-v,--volumes}", "{docker-compose,podman-compose} down {-v,--volumes}",
        "podman {system reset,machine rm,machine reset}", "sail down -v", "ddev delete -O", "ddev stop --remove-data", "lando destroy",
    ],
    stops: &["docker volume rm data", "docker compose -f dev.yml down --volumes", "docker-compose down -v", "podman system reset"],
    passes: &["docker compose down", "docker rm -f web", "docker rmi shop", "docker system prune -f"],
    ..NONE
};
