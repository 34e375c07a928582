use crate::repository::{Repository, Session};

/// `ZAPBOX_GIT_SEEDS` asks for a longer run.
#[test]
fn the_owners_work_outlives_two_sessions_undone_in_any_order() {
    for seed in 0..std::env::var("ZAPBOX_GIT_SEEDS").map_or(12, |it| it.parse().unwrap()) {
        let (mut random, repository) = (fastrand::Rng::with_seed(seed), Repository::new());
        let mut sessions = [Session::default(), Session::default()];
        let mut checks = Vec::new();
        for step in 0..14 {
            let (who, name) = (random.usize(..3), format!("n{step}"));
            let commands = [
                ("c N", "git log --branches --format=%s | grep -x N"),
                ("c N", "git log --branches --format=%s | grep -x N"),
                ("echo N >N; git add N", "git ls-files N | grep N"),
                ("git branch N", "git rev-parse --verify refs/heads/N"),
                ("git checkout -qb N", "git rev-parse --verify refs/heads/N"),
                ("git tag -am N N", "git rev-parse --verify refs/tags/N"),
                (
                    "echo N >base; git stash store -m N $(git stash create); git checkout -q base",
                    "git stash list | grep -w N",
                ),
                ("git stash drop -q || true", "true"),
                ("git gc -q", "true"),
                ("git pack-refs --all", "true"),
                ("touch -d 2001-01-01 base; git status", "true"),
                ("git checkout -q main", "true"),
            ];
            let (command, check) = commands[random.usize(..commands.len())];
            let command = command.replace('N', &name);
            println!("seed {seed}, actor {who}: {command}");
            match sessions.get_mut(who) {
                Some(session) => repository.resume(session, &command),
                None if command.contains("drop") => {}
                None => {
                    repository.run(&command);
                    checks.push(check.replace('N', &name));
                }
            }
        }
        random.shuffle(&mut sessions);
        // The second round takes back what was left under the other session's work.
        for session in sessions.iter().chain(&sessions) {
            let reversal = repository.undo(session);
            println!("undo: {:?}, left {:?}", reversal.summary, reversal.left);
            repository.run("git rev-parse --verify HEAD");
            assert!(
                !repository.staged().contains("D "),
                "seed {seed}: {}",
                repository.staged()
            );
        }
        repository.run(&checks.join("\n"));
    }
}
