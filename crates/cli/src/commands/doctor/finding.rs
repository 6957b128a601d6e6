//! What one check found.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Ok,
    /// The operator may have meant it, so the command still succeeds.
    Warning,
    Problem,
    /// The check could not be made.
    Skipped,
}

impl Grade {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Problem => "PROBLEM",
            Self::Skipped => "skipped",
        }
    }

    pub fn finding(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding {
            status: self,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub status: Grade,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Self {
            status: Grade::Ok,
            message: message.into(),
            fix: None,
        }
    }

    pub fn needs(role: &str) -> Self {
        Grade::Skipped.finding(
            format!("this login lacks {role}"),
            format!("Run doctor as a superuser, or as a login that has {role}."),
        )
    }

    /// What was found, or else that all is well.
    pub fn or_ok(findings: Vec<Self>, message: impl Into<String>) -> Vec<Self> {
        if findings.is_empty() {
            vec![Self::ok(message)]
        } else {
            findings
        }
    }
}
