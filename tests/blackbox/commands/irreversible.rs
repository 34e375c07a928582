//! What undo cannot bring back asks. Each tool is a script that only notes that it ran.

use zapbox_test_support::{Answer, Cmd, PATH, Scratch};

use crate::common::COMMIT;

const DATABASE: &str = "floor:database";

fn with_tools(scratch: Scratch) -> Scratch {
    let note = "#!/bin/sh\n{ echo \"${0##*/} $*\"; cat; } >>ran\n";
    for tool in ["psql", "dropdb", "terraform", "docker", "npm", "python3"] {
        scratch.script(scratch.root().join("bin").join(tool), note);
    }
    scratch.script("node_modules/.bin/prisma", note);
    scratch.script(
        "bin/rails",
        "#!/bin/sh\ndropdb app && psql -c 'drop schema a'\n",
    );
    scratch.write(
        "drop.sql",
        "\u{feff}-- start again\r\nDROP TABLE users;\r\n",
    );
    scratch.write("count.sql", "select count(*) from users;\n");
    scratch
}

fn sh<'a>(scratch: &'a Scratch, script: &str) -> Cmd<'a> {
    scratch
        .sh(script)
        .env("PATH", format!("{}/bin:{PATH}", scratch.root().display()))
}

fn take_runs(scratch: &Scratch) -> String {
    let runs = std::fs::read_to_string(scratch.path("ran")).unwrap_or_default();
    let _ = std::fs::remove_file(scratch.path("ran"));
    runs
}

#[test]
fn each_is_one_question_and_runs_only_after_a_yes() {
    let scratch = with_tools(Scratch::new());
    for (script, rule, run) in [
        (
            "terraform destroy",
            "floor:infrastructure",
            "terraform destroy",
        ),
        ("npm publish", "floor:publish", "npm publish"),
        (
            "node_modules/.bin/prisma migrate reset",
            DATABASE,
            "prisma migrate reset",
        ),
        ("python3 manage.py flush", DATABASE, "manage.py flush"),
        ("bin/rails db:reset", DATABASE, "dropdb app\npsql -c drop"),
        ("echo 'truncate users' | psql", DATABASE, "truncate users"),
        (
            "cat drop.sql | docker exec -i db psql",
            DATABASE,
            "DROP TABLE",
        ),
        (
            "psql <<SQL\ndelete from users\nSQL",
            DATABASE,
            "delete from users",
        ),
        ("psql <drop.sql", DATABASE, "DROP TABLE"),
        ("psql -f drop.sql", DATABASE, "psql -f"),
        (r"psql -c '\i drop.sql'", DATABASE, "psql -c"),
        ("psql -c 'select 1' -f - <drop.sql", DATABASE, "DROP TABLE"),
    ] {
        sh(&scratch, script)
            .answering(Answer::Deny)
            .fails()
            .asks(&[rule])
            .says("undo cannot");
        assert_eq!(take_runs(&scratch), "", "{script}");
        sh(&scratch, script)
            .answering(Answer::Approve)
            .succeeds()
            .asks(&[rule]);
        assert!(take_runs(&scratch).contains(run), "{script}");
    }
    let harmless =
        "terraform plan -destroy; npm publish --dry-run; psql -f count.sql; cat count.sql | psql";
    sh(&scratch, harmless)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert_eq!(take_runs(&scratch).lines().count(), 5);
    let twice = sh(&scratch, "dropdb a; dropdb b").answering(Answer::Approve);
    twice.asks(&[DATABASE, DATABASE]);
}

#[test]
fn with_no_exec_gate_a_shim_asks() {
    let scratch = with_tools(Scratch::shim_only());
    sh(&scratch, "terraform plan; dropdb app")
        .answering(Answer::Deny)
        .fails()
        .asks(&[DATABASE]);
    assert_eq!(take_runs(&scratch), "terraform plan\n");
}

#[test]
fn a_packages_script_is_read() {
    let scratch = Scratch::new();
    scratch.write(
        "package.json",
        r#"{"scripts": {"again": "tsc && npm run db -- reset", "db": "prisma migrate"}}"#,
    );
    for line in ["npm run again", "pnpm again", "yarn db reset"] {
        scratch
            .zapbox(["check", line])
            .run()
            .exits(1)
            .shows(DATABASE);
    }
    scratch
        .zapbox(["check", "npm run db status"])
        .run()
        .succeeds();
}

#[test]
fn a_sqlite_file_is_undos_business() {
    for (line, file, sqlite, server) in [
        (
            "npx prisma migrate reset",
            "prisma/schema.prisma",
            "provider = \"sqlite\"",
            "provider = \"postgresql\"",
        ),
        (
            "php artisan migrate:fresh",
            ".env",
            "DB_CONNECTION=sqlite\n# mysql",
            "#sqlite\nDB_CONNECTION=mysql",
        ),
        (
            "python manage.py flush",
            "site/settings.py",
            "backends.sqlite3",
            "sqlite3 if DEBUG else postgresql",
        ),
    ] {
        let scratch = Scratch::new();
        let check = |line: &str| scratch.zapbox(["check", line]).run();
        scratch.write(file, sqlite);
        check(line).succeeds();
        check(&format!("DATABASE_URL=postgres://db.example/a {line}")).exits(1);
        check(&format!("docker exec app {line}")).exits(1);
        check(&format!("{line} DATABASE_URL=postgres://db.example/a")).exits(1);
        scratch.write(file, server);
        check(line).exits(1);
    }
}

#[test]
fn removing_a_worktree_by_force_asks_before_anything_goes() {
    let scratch = Scratch::new();
    scratch
        .bare_sh(&format!(
            "{COMMIT}; git worktree add -q other; echo work >other/new"
        ))
        .run()
        .succeeds();
    let remove = || scratch.sh("git worktree remove --force other");
    remove()
        .answering(Answer::Deny)
        .fails()
        .asks(&["floor:git-discard"]);
    assert_eq!(scratch.read("other/new"), "work\n");
    remove()
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:git-discard"]);
    assert!(!scratch.exists("other"));
}

#[test]
fn an_allowance_covers_one_tool() {
    let scratch = with_tools(Scratch::new());
    let script = "docker volume rm a; docker compose down -v; terraform destroy";
    let mut session = sh(&scratch, script).patient().spawn();
    let first = session.probe();
    scratch
        .zapbox(["approve", &first.id, "--for", "session"])
        .run()
        .succeeds();
    session.finish_answering(|_| Answer::Deny).fails();
    assert_eq!(
        take_runs(&scratch),
        "docker volume rm a\ndocker compose down -v\n"
    );
}

#[test]
fn a_publish_does_not_cover_the_packages_own_scripts() {
    let scratch = with_tools(Scratch::new());
    scratch.script(
        "lerna",
        "#!/bin/sh\nnpm publish\nsh -c 'docker push a; true'\n",
    );
    let outcome = sh(&scratch, "./lerna publish").answering(Answer::Approve);
    assert_eq!(
        outcome.asks(&["floor:publish"; 2]).probes()[1].action,
        "docker push a"
    );
}

#[test]
fn a_long_file_that_is_read_in_part_asks_nothing_for_the_cut() {
    let scratch = Scratch::new();
    scratch.write(
        "long.sql",
        format!("update a set b = '{}' where id = 1;\n", "x".repeat(999)).repeat(1200),
    );
    scratch
        .zapbox(["check", "psql -f long.sql"])
        .run()
        .succeeds();
}
