//! What the real agents use is counted.

use zapbox_test_support::{Answer, wait_until};

use super::acp::{chat, for_all_agents, start, turn};
use super::model::shell;
use super::rig::{Agent, Rig};

for_all_agents! {
    each_call_is_counted_and_the_limit_ends_the_session,
}

/// Each of the scripted model's replies reports 10 tokens of input and 5 of output.
fn each_call_is_counted_and_the_limit_ends_the_session(rig: &Rig) {
    let steps = Vec::from_iter((1..=6).map(|step| shell(format!("sleep 0.2; touch step{step}"))));
    let counts = |session: usize| {
        let used = &rig.scratch.json(&["usage"])[session];
        assert_eq!(used["agent"], rig.agent.program());
        ["input_tokens", "output_tokens"].map(|it| used[it].as_u64().unwrap())
    };
    let run = |limit| {
        // Without its TUI, Gemini CLI has no shell unless it may use one unasked.
        let flag = (rig.agent == Agent::Gemini).then_some("--yolo");
        rig.headless(&steps)
            .args(flag)
            .options(["--max-tokens", limit])
            .run()
    };
    let limited = run("40");
    limited.exits(124).says("reached --max-tokens 40");
    assert!(!rig.scratch.exists("step6"));
    // Calls for a title or the like may be under way beside the one that passes the limit.
    assert!((30..=50).contains(&counts(0)[0]), "{:?}", counts(0));

    let within = run("1k");
    within.succeeds().never_says("--max-tokens");
    assert!(rig.scratch.exists("step6"));
    let [input, output] = counts(1);
    assert!((70..=100).contains(&input), "{input}");
    assert_eq!(input, output * 2);
}

#[test]
fn claudes_own_estimate_is_the_cost_of_a_session_from_the_chat() {
    let rig = &Rig::new(Agent::Claude);
    let chat = chat(rig);
    let topic = start(rig, &chat);
    let cost = || rig.scratch.json(&["usage"]).first()?["cost"].as_f64();
    for _ in 0..2 {
        let before = cost();
        turn(rig, &chat, topic, &[], Answer::Deny);
        wait_until("the cost to grow", || cost() > before);
    }
}
