use zapbox_test_support::Fuzzer;

use super::*;

const BOT: &str = "zap_bot";

fn refusal(text: &str) -> String {
    parse(text, BOT).expect_err(text)
}

#[test]
fn commands_are_read_as_a_phone_types_them() {
    let hours = |seconds| Command::Idle(Change::Set(Duration::from_secs(seconds)));
    for (text, command) in [
        (" /Stop@Zap_Bot \n", Command::Stop),
        ("/stop.", Command::Stop),
        ("/stop@zap_bot.", Command::Stop),
        ("/stop@other_bot", Command::ForAnotherBot),
        ("/probe\u{a0}No", Command::Probe(Some(false))),
        ("/undo_AB12@zap_bot", Command::Undo(Some("ab12".into()))),
        ("/model Default", Command::Model(Change::Reset)),
        ("/idle 2", hours(7200)),
        ("/idle 0,5", hours(1800)),
        ("/idle 30m", hours(1800)),
        ("/idle 1ms", hours(1)),
        ("/idle off", hours(0)),
    ] {
        assert_eq!(parse(text, BOT), Ok(command), "{text}");
    }
    for text in ["/etc/hosts is wrong", "please /stop", "/", "// a \"comment"] {
        assert_eq!(parse(text, BOT), Ok(Command::Prompt(text.into())));
    }
}

#[test]
fn a_slip_is_refused_and_named() {
    for (text, words) in [
        ("/start porbe=no", "Did you mean probe?"),
        ("/start probe=maybe", "yes or no"),
        ("/start probe = no", "no space"),
        ("/start a project=b", "twice"),
        ("/start a b c", "/start [project]"),
        ("/start name=\"a b", "quote"),
        ("/start model=--yolo", "model's name"),
        ("/stop now", "write /stop"),
        ("/cancle", "Did you mean /cancel?"),
        ("/idle -1", "hours"),
        ("/idle nan", "hours"),
        ("/idle 1e99", "hours"),
    ] {
        assert!(refusal(text).contains(words), "{text}: {}", refusal(text));
    }
}

#[test]
fn a_quote_that_is_cut_keeps_no_part_of_a_secret() {
    let text = format!(
        "{} https://me:hunter2-and-more@example.com/",
        "a".repeat(44)
    );
    assert!(!quoted(&text).contains("hunter2"), "{}", quoted(&text));
    assert_eq!(quoted("a b"), "\"a b\"");
}

#[test]
fn every_command_in_the_menu_is_known() {
    for (name, ..) in menu() {
        assert!(parse(&format!("/{name}"), BOT).is_ok(), "{name}");
    }
}

#[test]
fn the_keys_of_start_mean_the_same_in_any_order_and_a_typo_in_one_is_refused() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let name: String = (0..6)
            .map(|_| random.choice(['a', 'É', ' ', '=', '/', '🙂']).unwrap())
            .collect();
        let start = Start {
            project: random.bool().then(|| "My Repo".into()),
            agent: random.bool().then(|| "codex".into()),
            model: random.bool().then(|| "a/b-1.5".into()),
            asks_all: random.bool().then(|| random.bool()),
            verbosity: random.choice([Verbosity::Trace, Verbosity::Diff, Verbosity::Result]),
            name: Some(format!("x{name}x")),
            approve: vec!["floor:git-commit".into(), "ask:git tag".into()],
        };
        let values = [
            start.project.clone(),
            start.agent.clone(),
            start.model.clone(),
            start
                .asks_all
                .map(|asks| if asks { "Yes" } else { "no" }.into()),
            start.verbosity.map(crate::tables::to_name),
            start.name.clone(),
            Some(start.approve.join(",")),
        ];
        let word = |(key, value): (&str, Option<String>)| Some(format!("{key}=“{}”", value?));
        let mut words: Vec<_> = KEYS.split(", ").zip(values).filter_map(word).collect();
        random.shuffle(&mut words);
        let gap = random.choice([" ", "  ", "\n", "\u{a0}"]).unwrap();
        let text = |words: &[String]| format!("/start{gap}{}", words.join(gap));
        assert_eq!(parse(&text(&words), BOT), Ok(Command::Start(start)));
        words[0].insert(random.usize(..4), random.lowercase());
        assert!(refusal(&text(&words)).contains("Unknown key"));
    }
}

#[test]
fn fuzz_any_text_is_a_command_a_whole_prompt_or_a_short_visible_refusal() {
    let samples = [
        "/start app m agent=codex probe=no verbosity=diff name=“a b” approve=a,b",
        "/undo_ab12@zap_bot",
        "/idle 1,5",
        "/idle 2h30m",
        "/model a/b-1.5",
        "/switch a b",
        "/etc/hosts is wrong",
    ];
    let mut words = Vec::from_iter("/|@|_| |\n|=|\"|”|,|.|-|1|9|e|inf|\u{202e}|\0|é|İ".split('|'));
    words.extend(
        menu()
            .map(|(name, ..)| name)
            .into_iter()
            .chain(KEYS.split(", "))
            .chain([BOT]),
    );
    Fuzzer::new(samples, words).text(10_000, |text| {
        let is_visible = |text: &str| text.chars().all(Shown::is_visible);
        match parse(text, BOT) {
            Ok(Command::Prompt(prompt)) => assert_eq!(prompt, text),
            Err(why) => assert!(why.len() < 1000 && is_visible(&why), "{why:?}"),
            Ok(command) => {
                assert!(text.trim_start().starts_with('/'));
                if let Command::Start(Start { name, model, .. }) = command {
                    assert!(
                        name.iter()
                            .chain(&model)
                            .all(|it| is_visible(it) && !it.is_empty())
                    );
                    assert!(model.is_none_or(|it| !it.starts_with('-')));
                }
                return true;
            }
        }
        false
    });
}
