//! What each provider's report of usage means.

use serde_json::Value;
use zapbox_store::{Tokens, Used};

/// No reply has as many tokens. It keeps sums far from overflowing.
const MOST: u64 = 1 << 32;

/// What one response has reported so far. Every provider's counts are cumulative.
#[derive(Default)]
pub struct Tally(Used);

impl Tally {
    /// What this object reports beyond the earlier ones.
    pub fn increase(&mut self, json: &[u8]) -> Option<Used> {
        memchr::memmem::find(json, b"\"usage")?;
        let (now, before) = (read(&serde_json::from_slice(json).ok()?)?, &mut self.0);
        if before.model.is_empty() {
            before.model = now.model;
        }
        let cost = now.cost.filter(|_| now.cost > before.cost);
        let increase = Used {
            model: before.model.clone(),
            tokens: now.tokens.combined(before.tokens, u64::saturating_sub),
            cost: cost.map(|cost| cost - before.cost.unwrap_or_default()),
            agent_cost: None,
        };
        before.tokens = before.tokens.combined(now.tokens, u64::max);
        before.cost = cost.or(before.cost);
        (increase.tokens != Tokens::default() || cost.is_some()).then_some(increase)
    }
}

/// Anthropic's first event wraps the report in `message`. OpenAI's events and Code Assist use `response`.
fn read(object: &Value) -> Option<Used> {
    let places = [object, &object["message"], &object["response"]];
    places.into_iter().find_map(|place| {
        let usage = [&place["usage"], &place["usageMetadata"]];
        let usage = usage.into_iter().find(|it| it.is_object())?;
        let model = place["model"].as_str().or(place["modelVersion"].as_str());
        Some(Used {
            model: model.unwrap_or_default().to_owned(),
            tokens: tokens(usage),
            // OpenRouter's, in US dollars.
            cost: usage["cost"].as_f64().filter(|it| (0.0..1e9).contains(it)),
            agent_cost: None,
        })
    })
}

fn tokens(usage: &Value) -> Tokens {
    let count = |path| usage.pointer(path).and_then(Value::as_u64);
    let at = |path| count(path).unwrap_or_default().min(MOST);
    if count("/promptTokenCount").is_some() || count("/candidatesTokenCount").is_some() {
        // Gemini.
        Tokens {
            input: at("/promptTokenCount") + at("/toolUsePromptTokenCount"),
            cache_read: at("/cachedContentTokenCount"),
            cache_write: 0,
            output: at("/candidatesTokenCount") + at("/thoughtsTokenCount"),
        }
    } else if count("/prompt_tokens").is_some() {
        // Chat Completions. Some servers count reasoning only in the total.
        let input = at("/prompt_tokens");
        Tokens {
            input,
            cache_read: at("/prompt_tokens_details/cached_tokens"),
            cache_write: at("/prompt_tokens_details/cache_write_tokens"),
            output: at("/completion_tokens").max(at("/total_tokens").saturating_sub(input)),
        }
    } else {
        // Anthropic counts the cache beside `input_tokens`, and OpenAI's Responses within it.
        let read = at("/cache_read_input_tokens");
        let written = at("/cache_creation_input_tokens");
        Tokens {
            input: at("/input_tokens") + read + written,
            cache_read: read.max(at("/input_tokens_details/cached_tokens")),
            cache_write: written.max(at("/input_tokens_details/cache_write_tokens")),
            output: at("/output_tokens"),
        }
    }
}
