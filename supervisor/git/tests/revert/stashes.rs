use crate::repository::{Repository, left};

fn stash(name: &str) -> String {
    format!("echo {name} >base; git stash -qm {name};")
}

#[test]
fn stashes_go_by_entry_and_keep_their_order() {
    let repository = Repository::new();
    repository.run(&["one", "two", "three"].map(stash).concat());
    let session = repository.session(&format!(
        "git stash drop -q 'stash@{{1}}'; {}",
        stash("agent")
    ));
    repository.run(&format!("{} git gc -q", stash("four")));
    let (reversal, undo) = repository.undo_with(&session, false);
    assert_eq!(
        reversal.summary,
        [
            "drops a stash: On main: agent",
            "brings back a stash: On main: two"
        ]
    );
    assert_eq!(left(&reversal), [""; 0]);
    let list = || {
        repository
            .run("git stash list --format=%s")
            .replace("On main: ", "")
    };
    assert_eq!(list(), "four,three,two,one");
    repository.undo(&undo);
    assert_eq!(list(), "four,agent,three,one");
}

#[test]
fn a_pruned_stash_is_listed() {
    let repository = Repository::new();
    repository.run(&stash("one"));
    let session = repository.session("git stash clear");
    repository.run("git gc -q --prune=now");
    assert_eq!(
        left(&repository.undo(&session)),
        ["the dropped stash: On main: one"]
    );
}
