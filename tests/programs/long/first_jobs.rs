//! Real tools, each doing its first job with no flag, and how many questions that takes.

use std::time::Duration;

use zapbox_test_support::{Answer, Outcome, Scratch};

use super::MORE;
use crate::agents::offline::Offline;
use crate::toolchains::{installed, node_user};

const PAGE: &str = "echo '<p id=a></p><script>a.textContent = 6 * 7</script>' >page.html";
const PUPPETEER: &str = r#"
    require("puppeteer-core").launch({executablePath: "/usr/bin/chromium"}).then(async browser => {
        const page = await browser.newPage();
        await page.goto(`file://${process.cwd()}/page.html`);
        console.log(await page.$eval("p", it => it.textContent));
        await browser.close();
    })"#;
const HUSKY: &str =
    r#"npm pkg set scripts.prepare=husky; npm install >&2; test -x .husky/_/pre-commit"#;

/// A tool, a script that prints 42 if the tool has done its job, and the questions that it may ask.
const JOBS: [(&str, &str, usize); 15] = [
    (
        "bun",
        "bun add first >&2; bun -e 'console.log(6 * 7)'; test -d node_modules/first",
        0,
    ),
    (
        "cargo",
        "cargo init -q; echo 'fn main() { println!(\"42\") }' >src/main.rs; cargo run -q",
        0,
    ),
    (
        "Chromium",
        "eval \"$PAGE\"; chromium --headless --dump-dom page.html | grep -o 42",
        0,
    ),
    (
        "gcc and make",
        "echo 'int main() { return 42; }' >a.c; make -s a; ./a || echo $?",
        0,
    ),
    (
        "git",
        "echo 42 >a; git add a; git commit -qm a; git show HEAD:a",
        1,
    ),
    (
        "git worktree",
        "git worktree add -q --orphan $TMPDIR/tree; echo 42",
        0,
    ),
    (
        "Go",
        "go mod init app; echo 'package main; func main() { println(42) }' >a.go; go run . 2>&1",
        0,
    ),
    ("husky", "eval \"$HUSKY\"; echo 42", 1),
    ("IPython", "ipython -c 'print(6 * 7)'", 0),
    (
        "Java",
        "echo 'class A { public static void main(String[] a) { System.out.println(42); } }' >A.java; java A.java",
        0,
    ),
    ("npm", "npm install first >&2; npx first >&2; echo 42", 0),
    ("Puppeteer", "eval \"$PAGE\"; node -e \"$PUPPETEER\"", 0),
    (
        "Python",
        "python3 -m venv .venv; .venv/bin/python -c 'print(42)'",
        0,
    ),
    ("SQLite", "sqlite3 app.db 'create table t(a); select 42'", 0),
    (
        "uv",
        "uv init -q --python /usr/bin/python3; uv run -q python -c 'print(42)'",
        0,
    ),
];

fn do_job(scratch: &Scratch, script: &str) -> Outcome {
    let [rust, go] = ["rust/bin", "go/bin"].map(|it| installed(it).display().to_string());
    let session = scratch
        .session(["sh", "-ec", script])
        .options(["--fail-on-deny"]);
    (session.env("PATH", format!("{rust}:{go}:{}", super::path())))
        .env("NODE_PATH", format!("{MORE}/lib/node_modules"))
        .env("PAGE", PAGE)
        .env("PUPPETEER", PUPPETEER)
        .env("HUSKY", HUSKY)
        .limit(Duration::from_mins(5))
        .answering(Answer::Approve)
}

#[test]
fn each_tool_does_its_first_job() {
    let (_offline, mut questions) = (Offline::enter(), 0);
    for (tool, script, expected) in JOBS {
        let (user, _registry) = node_user("bin");
        let outcome = do_job(&user.scratch, script);
        let asked = outcome.succeeds().shows("42").probes().len();
        println!("{tool:14} {asked}");
        assert_eq!(asked, expected, "{outcome}");
        questions += asked;
    }
    println!("{questions} questions for {} tools", JOBS.len());
}

/// npm hides what a script prints, and husky exits 0 whatever happens.
#[test]
fn a_refused_husky_does_not_look_like_success() {
    let _offline = Offline::enter();
    let (user, _registry) = node_user("bin");
    let install = user
        .scratch
        .sh("npm pkg set scripts.prepare=husky; npm install --silent 2>&1");
    install
        .env("PATH", super::path())
        .run()
        .shows("zapbox: refused (floor:runs-later)");
    assert!(!user.scratch.exists(".husky/_/pre-commit"));
}
