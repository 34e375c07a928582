//! What the real agents use is counted.

use zapbox_test_support::{Answer, wait_until};

use super::acp::{chat, start, turn};
use super::rig::{Agent, Rig};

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
