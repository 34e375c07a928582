//! Real make, whose recipes are scripts to the floor.

use zapbox_test_support::{Answer, Scratch};

#[test]
fn make_clean_asks_only_when_it_reaches_the_owners_files() {
    let scratch = Scratch::new();
    scratch.write(
        "Makefile",
        "clean:\n\trm -rf build absent\npurge:\n\trm -rf build src\n",
    );
    scratch.write("build/main.o", "old");
    scratch.write("src/main.c", "int main;");

    scratch
        .sh("make purge")
        .answering(Answer::Deny)
        .fails()
        .asks(&["floor:rm-rf"]);
    assert!(scratch.exists("build/main.o") && scratch.exists("src/main.c"));

    scratch
        .sh("make clean")
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert!(!scratch.exists("build") && scratch.exists("src/main.c"));
}
