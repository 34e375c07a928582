//! The completions in real bash, and the man page in real man.

use zapbox_test_support::Scratch;

/// Does what a Tab does after the words that it is given, and prints the offers.
const TAB: &str = r#"
source ./completions
read -ra registered < <(complete -p zapbox)
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
"${registered[-2]}" zapbox "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_commands_flags_and_values() {
    let scratch = Scratch::new();
    let script = scratch.zapbox(["completions", "bash"]).run();
    scratch.write("completions", &script.succeeds().stdout);
    scratch.bare(["bash", "-n", "completions"]).run().succeeds();
    for (typed, offers) in [
        ("zapbox un", "undo\n"),
        ("zapbox con", "config\n"),
        ("zapbox rule im", "import\n"),
        ("zapbox run --allow-w", "--allow-write\n"),
        ("zapbox run --files ", "broker direct\n"),
        ("zapbox serve --", "--token-file --api-url --help\n"),
    ] {
        let tab = scratch.bare(["bash", "-c", TAB, "bash"]);
        tab.args(typed.split(' ')).run().prints(offers);
    }
}

#[test]
fn man_shows_the_page_without_a_warning() {
    let scratch = Scratch::new();
    let page = scratch.zapbox(["man"]).run();
    scratch.write("zapbox.1", &page.succeeds().stdout);
    let man = scratch.bare(["man", "--warnings=w", "-l", "zapbox.1"]);
    let shown = man.env("MANWIDTH", "80").run();
    assert_eq!(shown.succeeds().stderr, "");
    for part in [
        "\nCOMMANDS\n",
        "zapbox rule add 'git tag'\n",
        "--allow-write <PATH>\n",
        "\nEXIT STATUS\n",
        "\nFILES\n",
        "\nENVIRONMENT\n",
    ] {
        assert!(shown.stdout.contains(part), "{part:?} in {}", shown.stdout);
    }
}
