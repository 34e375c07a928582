//! The hosts of the well-known services whose keys travel in a header.

use super::Key;
use crate::network::Target;

/// A host, how its keys start, and what their names hold. Either of the two tells.
#[rustfmt::skip]
const SERVICES: &[(&str, &str, &str)] = &[
    ("api.anthropic.com", "sk-ant-", "ANTHROPIC_"),
    ("api.cloudflare.com", "", "CLOUDFLARE_API"),
    ("api.cohere.com", "", "COHERE_"),
    ("api.deepseek.com", "", "DEEPSEEK_"),
    ("api.digitalocean.com", "dop_v1_", "DIGITALOCEAN_"),
    ("api.elevenlabs.io", "", "ELEVENLABS_"),
    ("api.github.com", "ghp_ gho_ ghu_ ghs_ github_pat_", "GITHUB_TOKEN GH_TOKEN"),
    ("api.groq.com", "gsk_", "GROQ_"),
    ("api.linear.app", "lin_api_", "LINEAR_API"),
    ("api.mistral.ai", "", "MISTRAL_"),
    ("api.notion.com", "ntn_", "NOTION_"),
    ("api.openai.com", "sk-proj- sk-svcacct-", "OPENAI_"),
    ("api.perplexity.ai", "pplx-", "PERPLEXITY_"),
    ("api.replicate.com", "r8_", "REPLICATE_"),
    ("api.resend.com", "", "RESEND_"),
    ("api.sendgrid.com", "SG.", "SENDGRID_"),
    ("api.stripe.com", "sk_live_ sk_test_ rk_live_ rk_test_", "STRIPE_SECRET STRIPE_API STRIPE_KEY"),
    ("api.supabase.com", "sbp_", "SUPABASE_ACCESS"),
    ("api.together.xyz", "", "TOGETHER_"),
    ("api.twilio.com", "", "TWILIO_AUTH"),
    ("api.vercel.com", "", "VERCEL_TOKEN"),
    ("api.x.ai", "xai-", "XAI_"),
    ("generativelanguage.googleapis.com", "", "GEMINI_ GOOGLE_API_KEY GOOGLE_GENERATIVE_AI"),
    ("gitlab.com", "glpat-", "GITLAB_TOKEN"),
    ("openrouter.ai", "sk-or-", "OPENROUTER_"),
    ("sentry.io", "sntrys_ sntryu_", "SENTRY_AUTH"),
    ("slack.com", "xoxb- xoxp- xapp-", "SLACK_BOT SLACK_TOKEN"),
];

pub fn is_for(key: &Key, target: &Target) -> bool {
    let (host, name) = (target.host.to_string(), key.name.to_ascii_uppercase());
    SERVICES.iter().any(|(own, starts, names)| {
        (*own, 443) == (&host, target.port)
            && (starts
                .split_whitespace()
                .any(|it| key.real.starts_with(it.as_bytes()))
                || names.split_whitespace().any(|it| name.contains(it)))
    })
}
