//! What is said of a call, and whether that is enforced.

use crate::words::words;

words! {
    /// The strictest verdict is the greatest.
    Verdict { Allow = "allow", RequireApproval = "require_approval", Deny = "deny" }
}

words! {
    /// The setting `enforcement_mode`. Its default is listed first.
    Mode { Enforce = "enforce", Guide = "guide", LogOnly = "log_only" }
}
