//! `zapbox usage`, and where a cost comes from.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use zapbox_store::{Tokens, Used};
use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, Scratch, hand_over, wait_until};

use crate::chat::start::QUIET;
use crate::ledger::store::{DAY, store};

const PRICES: &str = "[prices]\n\"big-1.5\" = { input = 2, output = 10, cache_read = 0.5, cache_write = 4 }\n\
    [prices.small]\ninput = 1\noutput = 1\n";

fn used(model: &str, [input, cache_read, cache_write, output]: [u64; 4]) -> Used {
    Used {
        model: model.into(),
        tokens: Tokens {
            input,
            cache_read,
            cache_write,
            output,
        },
        ..Used::default()
    }
}

/// A session that used each of these, so long ago. Returns its id.
fn plant(scratch: &Scratch, all: &[(Duration, Used)]) -> String {
    scratch.session(["true"]).run().succeeds();
    let store = store(scratch);
    let id = store.sessions(true).unwrap().pop().unwrap().id;
    for (age, used) in all {
        let time = SystemTime::now() - *age;
        store.add_usage(&id, time, used).unwrap();
    }
    drop(store);
    hand_over(scratch.state());
    id
}

fn costs(scratch: &Scratch) -> Value {
    let sessions = scratch.json(&["usage"]);
    sessions.iter().map(|it| it["cost"].clone()).collect()
}

#[test]
fn since_counts_only_what_was_used_from_then_on() {
    let scratch = Scratch::new();
    let nothing = scratch.zapbox(["usage"]).run();
    nothing.succeeds().prints("").says("no usage");
    let call = used("m\u{1b}[2J", [100, 60, 0, 7]);
    plant(&scratch, &[(DAY * 5, call.clone())]);
    plant(&scratch, &[]);
    let ages = [DAY * 3, DAY, DAY, Duration::ZERO];
    let id = plant(&scratch, &ages.map(|age| (age, call.clone())));

    assert_eq!(scratch.json(&["usage"]).len(), 2);
    let expected = json!({"session": id, "agent": "true", "project": scratch.project(),
        "input_tokens": 300, "output_tokens": 21, "cost": null});
    assert_eq!(scratch.json(&["usage", "--since", "2d"]), [expected]);
    let table = scratch.zapbox(["usage"]).run();
    table.shows(&id).says("[prices]").never_says("\u{1b}");
    let total = table.stdout.lines().last().unwrap().split_whitespace();
    assert_eq!(Vec::from_iter(total), ["total", "500", "300", "35", "-"]);
    let unreadable = scratch.zapbox(["usage", "--since", "soon"]).run();
    unreadable.fails().says("not a moment");
}

#[test]
fn a_cost_is_the_providers_the_owners_or_the_agents_and_never_a_guess() {
    let scratch = Scratch::new();
    let big = used("big-1.5", [3_500_000, 2_000_000, 500_000, 100_000]);
    let billed = Used {
        cost: Some(0.25),
        ..big.clone()
    };
    let estimate = Used {
        agent_cost: Some(9.0),
        ..Used::default()
    };
    for calls in [
        vec![big.clone()],
        vec![billed.clone(), billed],
        vec![big.clone(), estimate],
        vec![big, used("big-1.5-mini", [1, 0, 0, 1])],
        vec![used("small", [500_000, 0, 0, 500_000])],
        vec![used("small", [500_000, 1, 0, 500_000])],
    ] {
        plant(
            &scratch,
            &Vec::from_iter(calls.into_iter().map(|it| (DAY, it))),
        );
    }
    scratch.write(".zapbox.toml", PRICES);
    scratch.zapbox(["trust", "--yes"]).run();
    assert_eq!(costs(&scratch), json!([null, 0.5, 9.0, null, null, null]));
    scratch.configure(PRICES);
    assert_eq!(costs(&scratch), json!([6.0, 0.5, 6.0, null, 1.0, null]));
    let table = scratch.zapbox(["usage"]).run();
    table
        .shows("$6.00")
        .says("for \"big-1.5-mini\", \"small\";");
}

#[test]
fn a_price_that_cannot_be_read_is_an_error_with_its_line() {
    let scratch = Scratch::new();
    for (entry, advice) in [
        ("m = 3", "for a million tokens"),
        ("m = { input = -1 }", "for a million tokens"),
        ("m = { input = nan }", "for a million tokens"),
        ("m = { input = \"$3\" }", "for a million tokens"),
        ("m = { cached = 1 }", "unknown key `cached`"),
        ("gpt-5.5 = { input = 1 }", "with the name in quotes"),
    ] {
        scratch.configure(format!("[prices]\n{entry}\n"));
        let usage = scratch.zapbox(["usage"]).run();
        usage.fails().says("line 2").says(advice);
    }
}

#[test]
fn an_agents_running_total_counts_once_across_resumes() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let session = |totals: &[(f64, &str)], expected: Value| {
        let frame = |(amount, currency): &(f64, &str)| {
            let cost = json!({"amount": amount, "currency": currency});
            let update =
                json!({"sessionUpdate": "usage_update", "used": 9, "size": 99, "cost": cost});
            let frame =
                json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}});
            format!("frame {frame}\n")
        };
        let frames: String = totals.iter().map(frame).collect();
        topic.ask(&format!("{frames}say done\nquit"), "done");
        wait_until("the host to end", || chat.hosts().is_empty());
        assert_eq!(costs(&scratch), expected);
    };
    session(&[(0.25, "USD"), (0.75, "USD"), (7.0, "EUR")], json!([0.75]));
    session(&[(2.0, "USD"), (0.5, "USD")], json!([0.75, 1.75]));
}
