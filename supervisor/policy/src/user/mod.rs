//! The rules that the user writes.

/// The list in `[rules]` that holds a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserTier {
    Ask,
    Never,
    Allow,
}

impl UserTier {
    /// Its key in `[rules]`.
    pub fn name(self) -> &'static str {
        match self {
            UserTier::Ask => "ask",
            UserTier::Never => "never",
            UserTier::Allow => "allow",
        }
    }
}

/// Why a text is no rule. The caller says which text, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the rule is empty; write a command such as `git tag`, or `path:docs/**`")]
    Empty,
    #[error(
        "a rule cannot start with `{0}`: configuration adds rules and makes no exceptions to them"
    )]
    Exception(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserRule {
    tier: UserTier,
    text: String,
    pub reason: Option<String>,
    /// Record a match, and never block.
    pub observe: bool,
}

impl UserRule {
    pub fn parse(tier: UserTier, text: &str) -> Result<UserRule, RuleError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(RuleError::Empty);
        }
        let exceptions = ["!", "-", "allow:", "not:", "except:"];
        if let Some(start) = exceptions.into_iter().find(|start| text.starts_with(start)) {
            return Err(RuleError::Exception(start));
        }
        Ok(UserRule {
            tier,
            text: text.to_owned(),
            reason: None,
            observe: false,
        })
    }

    pub fn tier(&self) -> UserTier {
        self.tier
    }

    /// As it was written, without the space around it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// `ask:git tag`, for example.
    pub fn id(&self) -> String {
        format!("{}:{}", self.tier.name(), self.text)
    }
}
