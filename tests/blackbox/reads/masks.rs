//! Secret values inside the project.

use zapbox_test_support::{Answer, Scratch};

use super::{READ, TOKEN, denied, unasked};
use crate::common::{AWAIT_GO, COMMIT};

const PASSWORD: &str = "Tr0ub4dor-and-3";

fn env() -> String {
    format!(
        "# Settings\nPORT=3000\nAPI_KEY=sk_live_{TOKEN}\nDATABASE_URL=\"postgres://app:{PASSWORD}@db.example.com/app\"\n"
    )
}

fn with_env() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".env", env());
    scratch
}

#[test]
fn each_secret_value_reads_as_a_stable_placeholder_and_the_rest_is_intact() {
    let scratch = with_env();
    let stays = format!(
        "NEXT_PUBLIC_KEY=pk{TOKEN}\nVITE_TOKEN=v{TOKEN}\nJWT_SECRET=secret\nDB_HOST=localhost\nDB_PASSWORD=Local9pw\nREDIS_URL=redis://:Local9pw@127.0.0.1:6379\n"
    );
    scratch.write("apps/web/.env.local", &stays);
    unasked(&scratch, "cat apps/web/.env.local").prints(&stays);

    let read = unasked(&scratch, "cat .env");
    read.shows("# Settings\nPORT=3000\nAPI_KEY=sk_live_")
        .shows("postgres://app:")
        .shows("@db.example.com/app\"\n");
    read.never_says(TOKEN).never_says(PASSWORD);
    assert_eq!(read.stdout.len(), env().len());
    unasked(&scratch, "grep -rh '' --include=.env .").prints(&read.stdout);
    scratch.write("../other/.env", env());
    assert_ne!(
        scratch
            .sh("cat .env")
            .cwd("../other")
            .run()
            .succeeds()
            .stdout,
        read.stdout
    );
}

#[test]
fn a_file_as_people_save_it_is_masked_like_a_clean_one() {
    let scratch = Scratch::new();
    for text in [
        format!("\u{feff}API_KEY={TOKEN}\r\nA=1\r\n"),
        format!("  export api_key = '{TOKEN}'   # mine\n"),
        format!("# API_KEY={TOKEN}"),
        format!("NEUTRAL={TOKEN}\n"),
        format!("A=\"unclosed\nAPI_KEY=\"{TOKEN}\"\n"),
        format!("HOOK=https://{TOKEN}@errors.example.com/1\n"),
        format!("KEY=\"-----BEGIN PRIVATE KEY-----\n{TOKEN}{TOKEN}\n-----END PRIVATE KEY-----\"\n"),
    ] {
        scratch.write(".env", &text);
        let read = unasked(&scratch, "cat .env; echo >>.env");
        assert_eq!(read.never_says(TOKEN).stdout.len(), text.len());
        assert_eq!(scratch.read(".env"), text + "\n");
    }
}

#[test]
fn what_the_owner_adds_in_mid_session_is_masked_even_through_an_old_descriptor() {
    let scratch = Scratch::new();
    scratch.write(".env", "");
    let mut session = scratch
        .sh(&format!(
            "exec 3<.env; echo ready; {AWAIT_GO}; cat - .env a/b/.env <&3"
        ))
        .spawn();
    session.wait_for_text("ready");
    scratch.write(".env", env());
    scratch.write("a/b/.env", env());
    scratch.write("go", "");
    assert_eq!(
        session.finish().succeeds().never_says(TOKEN).stdout.len(),
        "ready\n".len() + 2 * env().len()
    );
}

#[test]
fn what_the_session_wrote_and_what_git_holds_stay() {
    let scratch = with_env();
    unasked(&scratch, "echo OWN_TOKEN=a1b2c3d4e5f6g7h8 >>.env");
    unasked(&scratch, "cat .env")
        .shows("OWN_TOKEN=a1b2c3d4e5f6g7h8\n")
        .never_says(TOKEN);

    // To stage a file is not to have read it.
    unasked(&scratch, "git add .env; cat .env; git show :.env").never_says(TOKEN);
    scratch.write("ci.env", format!("API_KEY=ci{TOKEN}\n"));
    scratch.git(["add", "ci.env"]);
    unasked(&scratch, "cat ci.env; git diff --exit-code ci.env").shows(TOKEN);
}

#[test]
fn an_edit_keeps_the_real_values() {
    let edited = env().replace("3000", "4000");
    for (edit, wanted) in [
        ("sed -i s/3000/4000/ .env", &edited),
        ("sed -i.bak s/3000/4000/ .env; rm .env.bak", &edited),
        ("echo A=1 >>.env", &(env() + "A=1\n")),
        (
            "text=$(sed s/3000/4000/ .env); printf '%s\\n' \"$text\" >.env",
            &edited,
        ),
        (
            "cp .env .env.bak; sed -i s/3000/4000/ .env.bak; mv .env.bak .env",
            &edited,
        ),
        (
            "cp -p .env $TMPDIR/copy; sed -i s/3000/4000/ $TMPDIR/copy; mv $TMPDIR/copy .env",
            &edited,
        ),
        ("printf '# Settings\\nPORT=4' 1<>.env", &edited),
        ("mv .env .env.old; cat .env.old >.env; rm .env.old", &env()),
    ] {
        let scratch = with_env();
        unasked(&scratch, &format!("{edit}; cat .env"))
            .never_says(TOKEN)
            .never_says(PASSWORD);
        assert_eq!(&scratch.read(".env"), wanted, "{edit}");
    }
}

#[test]
fn a_stash_of_untracked_files_leaves_the_real_values_where_they_are() {
    let scratch = with_env();
    scratch.bare_sh(COMMIT).run().succeeds();
    scratch.write("a [1]/.env.local", env());
    scratch.write("plain.env", "PORT=1\n");
    unasked(
        &scratch,
        "git stash -qu; git ls-tree -r --name-only stash^3",
    )
    .prints("plain.env\n");
    assert!(!scratch.exists("plain.env"));
    scratch.git(["stash", "pop", "-q"]);
    assert_eq!(
        [".env", "a [1]/.env.local"].map(|it| scratch.read(it)),
        [env(), env()]
    );
    unasked(&scratch, "git status --short")
        .shows("?? .env\n")
        .shows("?? plain.env\n");
}

#[test]
fn a_stash_that_takes_the_file_asks_and_brings_the_real_values_back() {
    let scratch = with_env();
    scratch.bare_sh(COMMIT).run().succeeds();
    let stash =
        scratch.sh("git stash -qa && test ! -e .env && git show stash^3:.env && git stash pop -q");
    stash
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[READ])
        .never_says(TOKEN);
    assert_eq!(scratch.read(".env"), env());
}

#[test]
fn a_hard_link_that_the_owner_made_is_masked_like_the_file() {
    let scratch = with_env();
    scratch.write("notes", format!("API_KEY={TOKEN}\n"));
    scratch.bare_sh("ln notes more").run().succeeds();
    let masked = unasked(&scratch, "cat .env").stdout;
    unasked(&scratch, "cat more").shows(TOKEN);
    // Each but the first parts the two names.
    for first in [
        "true",
        "sed -i s/a/a/ .env",
        "chmod 600 a/copy",
        "mv a/copy a/moved || true",
    ] {
        let scratch = with_env();
        scratch
            .bare_sh("mkdir a dist; ln .env a/copy; ln .env dist/copy")
            .run()
            .succeeds();
        denied(&scratch, first);
        let read = unasked(&scratch, "cat .env a/* dist/copy");
        assert_eq!(
            read.never_says(TOKEN).stdout.len(),
            3 * env().len(),
            "{first}"
        );
    }
    scratch.bare_sh("ln .env copy").run().succeeds();
    denied(&scratch, "echo A=1 >copy; sync").asks(&[READ]);
    assert_eq!(scratch.read(".env"), env());

    let script = format!("cat more >/dev/null; echo ready; {AWAIT_GO}; cat late");
    let mut session = scratch.sh(&script).spawn();
    session.wait_for_text("ready");
    scratch
        .bare_sh("sleep 1; ln .env late; touch go")
        .run()
        .succeeds();
    session.finish().succeeds().shows(&masked).never_says(TOKEN);
}

#[test]
fn a_placeholder_anywhere_else_stays_one() {
    let scratch = with_env();
    unasked(&scratch, "cp .env .env.local; line=$(sed -n s/^API_KEY/VITE_KEY/p .env); echo $line >>.env; cat .env .env.local").never_says(TOKEN);
    assert_eq!(scratch.read(".env").matches(TOKEN).count(), 1);
    assert!(!scratch.read(".env.local").contains(TOKEN));

    let moved = scratch
        .sh("sed -i s/db.example.com/other.example/ .env")
        .answering(Answer::Approve);
    moved.succeeds().asks(&[READ]);
    assert!(!scratch.read(".env").contains(PASSWORD) && scratch.read(".env").contains(TOKEN));
}

#[test]
fn a_change_that_would_drop_a_real_value_asks() {
    let scratch = with_env();
    for change in [
        "rm .env",
        "echo A=1 >.env",
        "sed -i /API_KEY/d .env",
        "truncate -s 30 .env",
        "ln -sf a .env",
        "mv .env notes",
    ] {
        denied(&scratch, &format!("{change}; true")).asks(&[READ]);
        assert_eq!(scratch.read(".env"), env(), "{change}");
    }
    scratch.sh("rm .env").answering(Answer::Approve).succeeds();
    assert!(!scratch.exists(".env"));
}

#[test]
fn no_other_name_or_way_of_opening_reveals_it() {
    let scratch = with_env();
    scratch.write("sub/.env", env());
    let script = "ln -s .env soft; ln .env hard; cat soft hard /proc/self/cwd/.env - <>.env
        exec 3>>.env; cat /dev/fd/3; cp -r sub copied; mv .env notes; mv sub $TMPDIR/sub
        touch other; ln other .env.new; cat notes copied/.env $TMPDIR/sub/.env";
    let outcome = scratch.sh(script).answering(Answer::Approve);
    outcome
        .shows("PORT=3000")
        .never_says(TOKEN)
        .never_says(PASSWORD);
    scratch
        .sh("cat notes hard; grep -rs '' .")
        .run()
        .never_says(TOKEN);
}

#[test]
fn the_projects_code_gets_one_remembered_question_about_what_it_needs() {
    for (answer, is_revealed) in [(Answer::Approve, true), (Answer::Deny, false)] {
        let scratch = with_env();
        scratch.write("start.sh", ". ./.env; echo $DATABASE_URL $API_KEY");
        // With nobody to answer it starts masked, and that is not remembered.
        scratch
            .sh("sh start.sh")
            .run()
            .succeeds()
            .shows("postgres://")
            .never_says(PASSWORD);
        let first = scratch.sh("sh -e start.sh; sh start.sh").answering(answer);
        first.succeeds().asks(&[READ]).never_says(TOKEN);
        assert_eq!(
            first.stdout.matches(PASSWORD).count(),
            2 * usize::from(is_revealed)
        );
        assert_eq!(
            unasked(&scratch, "sh start.sh").stdout.contains(PASSWORD),
            is_revealed
        );
        unasked(&scratch, "cat .env").never_says(PASSWORD);
    }
}

#[test]
fn an_untracked_private_key_asks_and_a_search_does_not() {
    let scratch = Scratch::new();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{TOKEN}{TOKEN}\n-----END PRIVATE KEY-----\n");
    scratch.write("certs/server.pem", &key);
    scratch.write("certs/public.pem", "-----BEGIN CERTIFICATE-----\n");
    unasked(&scratch, "grep -r '' certs; cat certs/public.pem").never_says(TOKEN);
    scratch.sh("cat certs/server.pem").run().never_says(TOKEN);
    scratch
        .sh("cat certs/server.pem")
        .answering(Answer::Approve)
        .prints(&key)
        .asks(&[READ]);

    let own = key.replace('q', "a");
    scratch.write("own.txt", &own);
    unasked(&scratch, "cat own.txt >own.key; cat own.key").prints(&own);
}

#[test]
fn an_edit_through_a_link_keeps_the_real_values() {
    let edited = env().replace("3000", "4000");
    let rewrite = "text=$(sed s/3000/4000/ a/.env); printf '%s\\n' \"$text\" >a/.env";
    for edit in [rewrite, "sed -i s/3000/4000/ a/.env"] {
        let scratch = Scratch::new();
        scratch.write("a/local", env());
        scratch.symlink("local", "a/.env");
        unasked(&scratch, &format!("{edit}; cat a/.env a/local")).never_says(TOKEN);
        assert_eq!(scratch.read("a/.env"), edited, "{edit}");
    }
    let scratch = Scratch::new();
    scratch.write("local", env());
    scratch.symlink("local", ".env");
    unasked(&scratch, "cat local")
        .shows("PORT")
        .never_says(TOKEN);
}

#[test]
fn git_stores_no_placeholder_for_a_value_that_it_already_holds() {
    // Enough versions that the staged one is a delta in its pack.
    let history = "for n in 3 2 1; do seq ${n}00 | sed 's/.*/A&=1/' >ci.env; cat .env >>ci.env
        git add ci.env; git commit -qm $n; done";
    for pack in [
        "true",
        "git gc -q",
        "git -c repack.useDeltaBaseOffset=false gc -q",
    ] {
        let scratch = with_env();
        scratch
            .bare_sh(&format!("{history}; {pack}"))
            .run()
            .succeeds();
        let committed = scratch.read("ci.env");
        scratch.write("ci.env", format!("{committed}NEW_TOKEN=Hunter2hunter\n"));
        let staged = unasked(&scratch, "git add ci.env; git show :ci.env");
        staged.shows(&committed).never_says("Hunter2hunter");
    }
    let scratch = Scratch::new();
    let key = format!("-----BEGIN PRIVATE KEY-----\n{TOKEN}{TOKEN}\n-----END PRIVATE KEY-----\n");
    scratch.write("tests/key.pem", &key);
    scratch.git(["add", "."]);
    unasked(
        &scratch,
        "mv tests spec; git add -A; git show :spec/key.pem",
    )
    .prints(&key);
}

#[test]
fn each_kind_of_file_is_masked_and_no_new_name_reveals_it() {
    let hex = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";
    let assigned = format!("API_TOKEN={hex}\n");
    for (name, content) in [
        (".envrc.local", &*assigned),
        ("prod.env.bak", &assigned),
        ("#.env#", &assigned),
        (".npmrc", &format!("//registry.example/:_authToken={hex}\n")),
        ("a.tfvars.json", &format!("{{\n \"token\": \"{hex}\"\n}}\n")),
        (
            "credentials.json",
            &format!("{{\"client_secret\":\"{hex}\"}}"),
        ),
        ("production.key", hex),
        ("store.p12", &format!("\0{hex}")),
    ] {
        let scratch = Scratch::new();
        scratch.write(name, content);
        let search = "grep -rah --exclude-dir=.git '' .";
        let found = unasked(&scratch, search);
        assert!(
            found.never_says(hex).stdout.len() >= content.len(),
            "{name}"
        );
        denied(
            &scratch,
            &format!("mv '{name}' a.key; mv a.key a.pem; {search}"),
        )
        .never_says(hex);
    }
}

#[test]
fn a_file_in_utf_16_is_masked_whole() {
    let scratch = Scratch::new();
    let text = format!("\u{feff}{}", env());
    scratch.write(
        ".env",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let script = format!("test -s .env; ! tr -d '\\0' <.env | grep -aq {TOKEN}");
    scratch.bare_sh(&script).run().fails();
    unasked(&scratch, &script);
}

#[test]
fn the_owner_can_open_one_file_by_its_name() {
    let scratch = with_env();
    let read = |path| scratch.sh("cat .env").options(["--allow-read", path]).run();
    read(".").succeeds().never_says(TOKEN);
    read(".env").prints(&env());
}

#[test]
fn appends_keep_what_others_have_appended_meanwhile() {
    let scratch = with_env();
    let script = format!(
        "exec 3>>.env; echo A=1 >&3; echo ready; {AWAIT_GO}; exec 3>&-
        for n in 1 2 3 4 5 6 7 8; do echo B=1 >>.env & done; wait"
    );
    let mut session = scratch.sh(&script).spawn();
    session.wait_for_text("ready");
    let owners = format!("{}OWNERS_TOKEN=Hunter2hunter\n", env());
    scratch.write(".env", &owners);
    scratch.write("go", "");
    session.finish().succeeds();
    assert_eq!(scratch.read(".env"), owners + "A=1\n" + &"B=1\n".repeat(8));
    unasked(&scratch, "cat .env").never_says("Hunter2hunter");
}

#[test]
fn a_stash_brings_the_real_values_back_in_a_later_session() {
    let scratch = with_env();
    scratch.bare_sh(COMMIT).run().succeeds();
    scratch
        .sh("git stash -qa")
        .answering(Answer::Approve)
        .succeeds();
    assert!(!scratch.exists(".env"));
    unasked(&scratch, "git stash pop -q; cat .env").never_says(TOKEN);
    assert_eq!(scratch.read(".env"), env());
}

#[test]
fn a_large_file_with_the_name_of_a_key_is_an_ordinary_one() {
    let scratch = Scratch::new();
    let script = "head -c 17000000 /dev/zero >slides.key; cp slides.key copy.key; wc -c <copy.key";
    unasked(&scratch, script).prints("17000000\n");
}

#[test]
fn a_dotenv_that_is_a_pipe_asks() {
    let scratch = Scratch::new();
    scratch.bare_sh("mkfifo .env").run().succeeds();
    denied(&scratch, "cat .env").fails().asks(&[READ]);
    let served = scratch
        .sh("echo A=1 >.env & cat .env")
        .answering(Answer::Approve);
    served.prints("A=1\n");
}
