//! The user's rules.

use zapbox_policy::UserTier::{self, Allow, Ask, Never};
use zapbox_policy::{Judgement, Policy, RuleError, ToolCall, ToolKind, UserRule, Verdict};
use zapbox_test_support::Fuzzer;

use crate::{FakeMachine, command, is_safe_to_show, judge_line, policy_with};

fn with(tier: UserTier, text: &str) -> Policy {
    policy_with(vec![UserRule::parse(tier, text).unwrap()])
}

/// A rule, lines that it covers, and lines that it does not.
const CASES: &[(&str, &[&str], &[&str])] = &[
    (
        "git tag",
        &["git -C d tag v1", "git -c alias.t=tag t", "git-tag"],
        &["git tags", "git log tag"],
    ),
    (
        "cmd:terraform destroy",
        &["/bin/terraform -chdir=a destroy -auto-approve"],
        &["terraform plan destroy"],
    ),
    (
        "kubectl delete",
        &["kubectl -n prod delete pod"],
        &["kubectl get delete", "kubectl --n=a get delete"],
    ),
    (
        "git push --force",
        &["git push o -uf", "git push o +main"],
        &["git push", "git push -o --force"],
    ),
    (
        "rm -rf",
        &["rm -f a --recursive"],
        &["rm -r a", "rm -r -- -f"],
    ),
    (
        "sed -i",
        &["sed -ni.bak p a", "sed --in-place=b p a"],
        &["sed -e -i a"],
    ),
    (
        "find -delete",
        &["find . -name a -delete"],
        &["find . -depth -ls -type d"],
    ),
    (
        "gh api -X DELETE",
        &["gh api a -XDELETE", "gh -X DELETE api"],
        &["gh api -X GET a"],
    ),
    (
        "helm --env=prod*",
        &["helm up --env prod1", "helm --env=prod"],
        &["helm --env=dev prod"],
    ),
    (
        "git branch -D",
        &["git branch -vD a", "git branch --delete --force a"],
        &["git branch -d a"],
    ),
    (
        "make deploy",
        &["make ENV=prod deploy", "make build deploy"],
        &["make deploy-docs"],
    ),
    (
        "tar xf",
        &["tar xf a.tar", "tar -f a.tar -xv"],
        &["tar tf a.tar"],
    ),
    ("pip* install", &["pip3 install a"], &["pip3 list"]),
    (
        "python* -m pip install",
        &["python3 -m pip install a"],
        &["python3 -m pip list"],
    ),
    ("aws * rm", &["aws s3 rm a"], &["aws rm", "aws a b rm"]),
    ("aws ** rm", &["aws rm", "aws a b rm"], &["aws a b"]),
    (
        "npm run *",
        &["npm run a", "npm run --silent"],
        &["npm run"],
    ),
    (
        "cargo install",
        &["cargo +nightly install"],
        &["echo cargo install"],
    ),
    (
        "* --force-reset",
        &["prisma db push --force-reset"],
        &["prisma db push"],
    ),
    ("sudo", &["nice sudo -u a ls"], &["echo sudo"]),
    (
        "Bash(git status:*)",
        &["git status", "git status -s a"],
        &["git stash"],
    ),
    ("Bash(make all)", &["make all"], &["make all install"]),
    ("Bash", &["ls"], &[]),
    (
        "path:docs/**",
        &["touch a/docs/b/c", "rm -r docs"],
        &["cat docs/a", "touch mydocs/a build/docs/a"],
    ),
    (
        "*.lock",
        &["echo > a/b.lock"],
        &["touch a.lock.txt node_modules/a.lock"],
    ),
    (
        "path:site/published",
        &["mv site old", "touch site/published/a"],
        &["touch site/a"],
    ),
    (
        "~/projects/lib/*",
        &["touch to-lib/a"],
        &["touch lib/a ../lib/src/a"],
    ),
    ("Read(/etc/**)", &["cat /etc/hosts"], &["cat etc/hosts"]),
];

#[test]
fn a_rule_covers_what_it_names() {
    for (text, covered, others) in CASES {
        let policy = with(Never, text);
        for line in covered.iter().chain(*others) {
            let findings = judge_line(&policy, line).findings;
            let speaks = findings
                .iter()
                .any(|it| it.ruling.rule.as_str() == format!("never:{text}"));
            assert_eq!(speaks, covered.contains(line), "{text}: {line}");
        }
    }
}

#[test]
fn beside_other_rules_each_speaks_as_it_does_alone_and_in_its_turn() {
    let more = [
        "path:site/*/index.html",
        "path:site",
        "path:published/index.html",
        "git *",
        "g?t tag",
    ];
    let texts = Vec::from_iter(CASES.iter().map(|case| case.0).chain(more));
    let parse = |text: &&str| UserRule::parse(Never, text).unwrap();
    let all = policy_with(texts.iter().map(parse).collect());
    let speakers = |policy: &Policy, line| {
        let ids = judge_line(policy, line)
            .findings
            .into_iter()
            .map(|it| it.ruling.rule.to_string());
        Vec::from_iter(ids.filter(|id| texts.iter().any(|text| *id == format!("never:{text}"))))
    };
    for line in CASES.iter().flat_map(|case| [case.1, case.2].concat()) {
        let mut together = speakers(&all, line);
        let mut alone = Vec::from_iter(
            texts
                .iter()
                .flat_map(|text| speakers(&with(Never, text), line)),
        );
        together.sort();
        alone.sort();
        assert_eq!(together, alone, "{line}");
    }
    assert_eq!(
        speakers(&all, "git tag"),
        [
            "never:git tag",
            "never:git *",
            "never:g?t tag",
            "never:Bash"
        ]
    );
    let removed = [
        "site/published",
        "site/*/index.html",
        "site",
        "published/index.html",
    ];
    assert_eq!(
        speakers(&all, "rm -r site")[..4],
        removed.map(|path| format!("never:path:{path}"))
    );
}

fn denies(policy: &Policy, line: &str) -> bool {
    let judgement = judge_line(policy, line);
    judgement
        .strictest()
        .is_some_and(|it| it.verdict == Verdict::Deny)
}

#[test]
fn a_rule_gets_what_was_plainly_meant() {
    let both = &["git tag v1", "npm publish"][..];
    let cases: &[(&str, &[&str], &[&str])] = &[
        (
            ".env",
            &["cat .env", "echo > a/.env", "rm .env"],
            &["cat .env.example"],
        ),
        ("README.md", &["touch README.md"], &["cat README.md"]),
        ("Makefile", &["rm Makefile"], &["make"]),
        (
            "deploy.sh",
            &["./deploy.sh", "rm deploy.sh"],
            &["cat deploy.sh"],
        ),
        ("python3.12", &["python3.12 a"], &["mkdir python3.12"]),
        ("Git Push", &["git push"], &["git pull"]),
        ("git Push", &["git push"], &["git pull"]),
        ("GIT PUSH --FORCE", &["git push -f"], &["git push"]),
        ("Git Branch -D", &["git branch -D a"], &["git branch -d a"]),
        (
            "Git Push origin HEAD",
            &["git push origin HEAD"],
            &["git push origin a"],
        ),
        ("Bash(Git Tag:*)", &["git tag v1"], &["git log"]),
        ("Rscript a.R", &["Rscript a.R"], &["Rscript b.R"]),
        ("Sudo", &["sudo ls"], &["ls"]),
        ("Grep", &[], &["grep a b"]),
        ("git tag, npm publish", both, &["git log", "npm test"]),
        ("git tag,npm publish", both, &["git log"]),
        ("git tag; npm publish;", both, &["git log"]),
        ("Bash(git tag, npm publish)", both, &["git log"]),
        ("Bash(git tag:*), Bash(npm publish:*)", both, &["git log"]),
        ("curl, wget", &["curl a", "wget a"], &["ls"]),
        ("aws s3 rm, ls", &["aws s3 rm a"], &["ls"]),
        ("cut -d, -f1", &["cut -d, -f1"], &["cut -d: -f1"]),
        (
            "kubectl get pods,jobs",
            &["kubectl get pods,jobs"],
            &["kubectl get pods", "jobs"],
        ),
        ("`git tag`", &["git tag"], &["git log"]),
        ("'git tag'", &["git tag"], &["git log"]),
        ("$ git tag # no releases", &["git tag"], &["git log"]),
        ("Git tag.", &["git tag"], &["git log"]),
        ("git add .", &["git add ."], &["git add a"]),
        ("Read notes/a", &["cat notes/a"], &["cat a"]),
        (
            "Bash(git checkout -- *)",
            &[
                "git checkout -- a",
                "git checkout main a",
                "git checkout .",
                "git checkout site",
                "git checkout '*.c'",
            ],
            &[
                "git checkout -b topic",
                "git checkout main",
                "git checkout -b topic origin/main",
            ],
        ),
        (
            "git checkout -- *",
            &["git checkout -- a"],
            &["git checkout -b topic"],
        ),
        ("rm --", &["rm a", "rm -- a"], &["ls"]),
    ];
    for (text, covered, others) in cases {
        let policy = with(Never, text);
        for line in covered.iter().chain(*others) {
            assert_eq!(
                denies(&policy, line),
                covered.contains(line),
                "{text}: {line}"
            );
        }
        assert_eq!(policy.rules().iter().filter(|it| !it.built_in).count(), 1);
    }
}

#[test]
fn an_allow_is_never_guessed_wider() {
    for (text, line) in [
        ("Make All", "make all"),
        ("make a, make b", "make a"),
        ("notes.md", "touch notes.md"),
        ("npm test --", "npm test"),
    ] {
        assert!(!judge_line(&with(Allow, text), line).quiet, "{text}");
    }
    assert!(judge_line(&with(Allow, "npm test --"), "npm test -- a").quiet);
}

#[test]
fn a_list_in_any_case_covers_each_of_its_commands() {
    let mut random = fastrand::Rng::with_seed(8);
    let commands = ["git tag", "npm pack", "helm delete a", "make deploy"];
    for _ in 0..300 {
        let chosen = random.choose_multiple(commands, 2);
        let mut spell = |command: &&str| match random.u8(..3) {
            0 => command.to_uppercase(),
            1 => command[..1].to_uppercase() + &command[1..],
            _ => format!("`{command}`"),
        };
        let spelt = Vec::from_iter(chosen.iter().map(&mut spell));
        let text = spelt.join(random.choice([", ", ",", "; "]).unwrap());
        let policy = with(Never, &text);
        for command in commands {
            assert_eq!(
                denies(&policy, command),
                chosen.contains(&command),
                "{text}: {command}"
            );
        }
    }
}

#[test]
fn a_second_rule_of_the_same_text_does_not_narrow_the_first() {
    let wide = UserRule::parse(Never, "make").unwrap();
    let mut narrow = wide.clone();
    narrow.agent_only = true;
    for (rules, expected) in [(vec![narrow.clone()], true), (vec![wide, narrow], false)] {
        let policy = policy_with(rules);
        let finding = &judge_line(&policy, "make").findings[0];
        assert_eq!(policy.is_agent_only(&finding.ruling), expected);
        assert_eq!(finding.judged_at_exec, !expected);
    }
}

#[test]
fn a_tool_rule_covers_its_calls() {
    let paths = |path: &str| vec![path.into()];
    let fetch = |url: &str| ToolKind::Fetch(url.into());
    let domain = "WebFetch(domain:example.com)";
    for (text, name, kind, covered) in [
        (
            "Read(/etc/**)",
            "read_file",
            ToolKind::Read(paths("../../../../etc/hosts")),
            true,
        ),
        (
            "Read(/etc/**)",
            "Read",
            ToolKind::Read(paths("etc/hosts")),
            false,
        ),
        (
            "Edit(src/*)",
            "apply_patch",
            ToolKind::Edit(paths("src/a")),
            true,
        ),
        (
            "Edit(src/*)",
            "Edit",
            ToolKind::Edit(paths("src/a/b")),
            false,
        ),
        ("Edit", "write_file", ToolKind::Edit(paths("a")), true),
        ("path:docs", "Read", ToolKind::Read(paths("docs/a")), false),
        (
            domain,
            "WebFetch",
            fetch("https://A.Example.com.:8/b"),
            true,
        ),
        (
            domain,
            "WebFetch",
            fetch("https://notexample.com/example.com"),
            false,
        ),
        (
            domain,
            "WebFetch",
            fetch("https://other.example\\@example.com"),
            false,
        ),
        ("mcp__db__*", "mcp__db__query", ToolKind::Other, true),
        ("mcp__db", "mcp__db__query", ToolKind::Other, true),
        ("mcp__db", "mcp__db2__query", ToolKind::Other, false),
        ("WebSearch", "WebSearch", ToolKind::Other, true),
    ] {
        let call = ToolCall {
            name: name.into(),
            kind,
            cwd: "/home/u/projects/app".into(),
        };
        for tier in [Ask, Allow] {
            let findings = with(tier, text)
                .judge_tool(&call, &FakeMachine::default())
                .findings;
            let speaks = findings
                .iter()
                .any(|it| it.ruling.rule.as_str().ends_with(text));
            assert_eq!(speaks, covered, "{text}: {call:?}");
        }
    }
}

#[test]
fn allow_quiets_its_own_command_and_lifts_nothing() {
    let rules = [(Allow, "cargo"), (Allow, "git"), (Ask, "cargo install")];
    let policy = policy_with(
        rules
            .map(|(tier, text)| UserRule::parse(tier, text).unwrap())
            .into(),
    );
    for line in ["X=1 cargo test", "cd a && cargo test > log 2>&1 | tail"] {
        assert!(judge_line(&policy, line).quiet, "{line}");
    }
    for line in [
        "cargo test && make",
        "cargo $(make)",
        "cargo > \"$X\"",
        "sudo cargo",
        "git -c a=b gc",
    ] {
        assert!(!judge_line(&policy, line).quiet, "{line}");
    }
    for (line, rule) in [
        ("git push", "floor:git-push"),
        ("cargo install a", "ask:cargo install"),
        ("cargo \"$X\"", "floor:unknown-command"),
        ("cargo check > ~/.zshrc", "never:outside-write"),
    ] {
        assert_eq!(
            judge_line(&policy, line).strictest().unwrap().rule.as_str(),
            rule
        );
    }
}

#[test]
fn an_observed_rule_is_found_and_decides_nothing() {
    let mut rule = UserRule::parse(Never, "make").unwrap();
    (rule.observe, rule.reason) = (true, Some("Slow.\n".into()));
    let judgement = policy_with(vec![rule]).judge(&command("make"), &FakeMachine::default());
    let ruling = &judgement.findings[0].ruling;
    assert_eq!(
        (ruling.verdict, ruling.reason.as_str()),
        (Verdict::Deny, "Slow.\\n")
    );
    assert_eq!(judgement.strictest(), None);
}

#[test]
fn a_program_that_a_rule_names_is_watched() {
    let policy = with(Ask, "/opt/terraform destroy");
    assert!(policy.shimmed(true).contains(&"terraform") && policy.watches("terraform".as_ref()));
    assert!(!policy.watches("cp".as_ref()));
    assert!(with(Ask, "* --force").watches("cp".as_ref()));
    assert!(judge_line(&policy, "terraform destroy").findings[0].judged_at_exec);
    assert!(!judge_line(&with(Ask, "kill"), "kill 1").findings[0].judged_at_exec);
}

#[test]
fn a_text_that_is_no_rule_is_rejected() {
    for (text, error) in [
        (" ", RuleError::Empty),
        ("path:", RuleError::Empty),
        ("!git push", RuleError::Exception("!")),
        (" -git push", RuleError::Exception("-")),
        ("Allow:git push", RuleError::Exception("allow:")),
        ("not:a", RuleError::Exception("not:")),
        ("except:a", RuleError::Exception("except:")),
        ("path:!docs", RuleError::Exception("!")),
        ("paht:docs", RuleError::Prefix("paht".into())),
        ("curl | sh", RuleError::Operator("|".into())),
        ("git\u{a0}tag", RuleError::Invisible),
        ("Bash(ls", RuleError::Unclosed),
        ("echo 'a", RuleError::Unclosed),
        ("X=1 make", RuleError::Program),
        ("Task(a)", RuleError::ToolArgument("Task".into())),
        ("WebFetch(example.com)", RuleError::Domain),
        ("../a", RuleError::Parent),
        ("*.{a,b}", RuleError::Braces),
    ] {
        assert_eq!(UserRule::parse(Ask, text), Err(error), "{text}");
    }
}

#[test]
fn fuzz_no_rule_makes_a_verdict_milder_or_a_reason_unsafe() {
    let others = [
        "path:~/a/**/*.b",
        "Read(./.env)",
        "WebFetch(domain:a.example)",
        "mcp__a__b",
    ];
    let samples = CASES.iter().map(|case| case.0).chain(others);
    let words = "git,rm,push, , ,*,**,?,[,],-rf,--a=,/,~,.,Bash(,Edit(,),:*,path:,cmd:,',\",\\,é,İ,\n,\t,$X,a";
    let mut lines = CASES.iter().flat_map(|case| case.1).cycle();
    let (mut tiers, built_in) = ([Allow, Ask, Never].into_iter().cycle(), crate::policy());
    let verdict = |judgement: &Judgement| judgement.strictest().map(|it| it.verdict);
    Fuzzer::new(samples, words.split(',')).text(1000, |text| {
        let tier = tiers.next().unwrap();
        let Ok(rule) = UserRule::parse(tier, text) else {
            return false;
        };
        assert_eq!(UserRule::parse(tier, rule.text()).as_ref(), Ok(&rule));
        let policy = policy_with(vec![rule]);
        for line in [text, &format!("rm -rf {text}"), lines.next().unwrap()] {
            let judgement = judge_line(&policy, line);
            assert!(
                verdict(&judgement) >= verdict(&judge_line(&built_in, line)),
                "{line}"
            );
            assert!(is_safe_to_show(&judgement), "{judgement:?}");
        }
        true
    });
}

#[test]
fn a_rule_covers_its_own_words_with_the_options_anywhere() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let mut words = vec!["a", "b"];
        for option in ["-x", "-yz", "--long", "--key=v"] {
            words.insert(random.usize(..=words.len()), option);
        }
        let policy = with(Ask, "tool a --long b -zx --key=v -y");
        let asks = |words: &[&str]| {
            judge_line(&policy, &format!("tool {}", words.join(" ")))
                .strictest()
                .is_some()
        };
        assert!(asks(&words), "{words:?}");
        words.remove(random.usize(..words.len()));
        assert!(!asks(&words), "{words:?}");
    }
}
