//! Counts a request's votes against its rules.
//!
//! While a request is pending, both sides are taken as they stand now: an edited rule asks for its
//! new approvers, and a voter who has lost the right to answer no longer counts.

use apl::Effect;
use model::{Approvers, Quorum, RequestStatus, ShownVote, VoteRoute};

use super::requests::Request;
use super::votes::{self, Terms, Vote, Voter};
use super::{api_keys, policies};
use crate::error::Result;
use crate::pg::{Cached, CachedMap, Table, Timestamp, sql};

const APPROVER_ROLE: &str = "policy_approver";

pub struct Tally {
    pub quorum: Quorum,
    /// Each vote, and whether it counts.
    votes: Vec<(Vote, bool)>,
}

impl Tally {
    pub fn of(request: &Request) -> Result<Self> {
        let votes = votes::of_request(request.request_id)?;
        if request.status != RequestStatus::Pending {
            let mut tally = Self::without_votes(request.quorum.clone());
            for vote in votes {
                let counts = !vote.approve || request.approved_by.contains(&vote.voter.name);
                tally.push(vote, counts);
            }
            return Ok(tally);
        }
        let mut tally = Self::without_votes(present_quorum(&request.quorum)?);
        for mut vote in votes {
            let groups = present_groups(&vote.voter)?;
            let has_right = groups.is_some();
            vote.voter.groups = groups.unwrap_or(vote.voter.groups);
            let counts = has_right && tally.admits(&vote.voter);
            tally.push(vote, counts);
        }
        Ok(tally)
    }

    fn without_votes(quorum: Quorum) -> Self {
        let votes = Vec::new();
        Self { quorum, votes }
    }

    fn admits(&self, voter: &Voter) -> bool {
        self.quorum.admits(&voter.groups)
            && (voter.via != VoteRoute::Chat || self.quorum.allows_chat())
    }

    /// Only a person's latest vote can count.
    pub fn push(&mut self, vote: Vote, counts: bool) {
        for (earlier, counts) in &mut self.votes {
            *counts &= !earlier.voter.is_same_as(&vote.voter);
        }
        self.votes.push((vote, counts));
    }

    /// Those that count, one for each person.
    pub fn approvals(&self) -> impl Iterator<Item = &Vote> {
        let counted = self
            .votes
            .iter()
            .filter(|(vote, counts)| *counts && vote.approve);
        counted.map(|(vote, _)| vote)
    }

    /// The fewest further approvals that could meet every rule.
    pub fn missing(&self) -> usize {
        let groups = Vec::from_iter(self.approvals().map(|vote| &*vote.voter.groups));
        self.quorum.missing(&groups)
    }

    /// Whether this person's approval counts already, for every rule that it could count for.
    pub fn has_approval_of(&self, voter: &Voter) -> bool {
        let adds_nothing = |earlier: &Voter| {
            let mut needs = self.quorum.strictest_needs();
            needs.all(|it| it.admits(&earlier.groups) || !it.admits(&voter.groups))
        };
        (self.approvals()).any(|it| it.voter.is_same_as(voter) && adds_nothing(&it.voter))
    }

    /// A term is granted only if every approver gave it, and then at its least.
    pub fn narrowest_terms(&self, row_ceiling: Option<i64>) -> Terms {
        let terms = || self.approvals().map(|vote| vote.terms);
        // `None` is less than any `Some`.
        let lasts = terms().map(|it| it.lasts).min().flatten();
        let default_rows = lasts.map(|_| row_ceiling.unwrap_or(0));
        let max_rows = terms()
            .map(|it| it.max_rows.or(default_rows))
            .min()
            .flatten();
        Terms { max_rows, lasts }
    }

    pub fn shown_votes(&self) -> Vec<ShownVote<Timestamp>> {
        let shown = |(vote, counts): &(Vote, bool)| ShownVote {
            voter: vote.voter.name.clone(),
            approve: vote.approve,
            via: vote.voter.via,
            groups: self.quorum.named(&vote.voter.groups),
            counts: *counts,
            voted_at: vote.voted_at,
            note: vote.note.clone(),
            max_rows: vote.terms.max_rows,
            lasts_seconds: vote.terms.lasts.map(|it| it.as_secs()),
        };
        self.votes.iter().map(shown).collect()
    }

    /// [`Tally::missing`] for a request that can still be answered, and zero for any other.
    pub fn votes_needed(&self, request: &Request) -> usize {
        match request.status {
            // A rule that has been eased takes one more vote to be counted again.
            RequestStatus::Pending if !request.is_expired() => self.missing().max(1),
            _ => 0,
        }
    }
}

/// Whether a pending request has lost one of its rules, and so asks for other people than the rules
/// that hold its call now. Nobody may be able to answer it, as when the lost rule had a mistyped group.
pub fn is_outdated(request: &Request, now: &Quorum) -> Result<bool> {
    for rule in &request.quorum.0 {
        if present_approvers(&rule.policy)?.is_none() {
            let asked = present_quorum(&request.quorum)?;
            return Ok(!asked.implies(now) || !now.implies(&asked));
        }
    }
    Ok(false)
}

/// A rule that is gone asks for what it did before.
fn present_quorum(stored: &Quorum) -> Result<Quorum> {
    let mut quorum = stored.clone();
    for rule in &mut quorum.0 {
        if let Some(approvers) = present_approvers(&rule.policy)? {
            rule.approvers = approvers;
        }
    }
    Ok(quorum)
}

/// `None` if the rule has been dropped, disabled or given another effect.
fn present_approvers(name: &str) -> Result<Option<Approvers>> {
    thread_local! {
        // An inbox asks about the same few rules for each of its requests, every few seconds.
        static CACHE: CachedMap<String, Option<Approvers>> =
            Cached::new(&[Table(c"policies")]);
    }
    CACHE.with(|cache| cache.get_at(name.into(), || approvers_of(name)))
}

fn approvers_of(name: &str) -> Result<Option<Approvers>> {
    let policy = sql::query_first(
        "SELECT apl FROM pg_policy.policies WHERE name = $1 AND enabled",
        &[&name],
        |row| policies::parse_one(row.get(0)?),
    )?;
    let hold = policy.filter(|it| it.effect == Effect::RequireApproval);
    Ok(hold.map(|it| it.approvers.map_or(Approvers::ANY_ONE, |it| *it)))
}

/// `None` once the voter's key or token is revoked, their issuer is dropped, their login is disabled
/// or no approver any more, or their Slack user is unmapped. A token's groups are known only when it
/// is shown, so those stay.
fn present_groups(voter: &Voter) -> Result<Option<Vec<String>>> {
    let exists = |query, name: &String| {
        sql::query_first(query, &[name], |_| Ok(())).map(|row| row.is_some())
    };
    if voter.via == VoteRoute::Chat {
        return super::slack::groups_of(&voter.name);
    }
    if voter.via == VoteRoute::Login {
        let groups = groups_of_login(&voter.name)?;
        let is_approver = |groups: &[String]| groups.iter().any(|it| it == APPROVER_ROLE);
        // A login that is no member has voted through a definer function of the site's own.
        let has_right = (is_approver(&groups) || !is_approver(&voter.groups))
            && exists(
                "SELECT FROM pg_roles WHERE rolname::text = $1 AND rolcanlogin",
                &voter.name,
            )?;
        return Ok(has_right.then_some(groups));
    }
    let revoked = "SELECT FROM pg_policy.revoked_tokens WHERE jti = $1 AND ends_votes";
    if let Some(jti) = &voter.jti
        && exists(revoked, jti)?
    {
        return Ok(None);
    }
    let has_right = match (voter.key_id, &voter.issuer) {
        (Some(key_id), _) => api_keys::by_id(key_id)?.is_some_and(|key| !key.is_revoked),
        (None, Some(issuer)) => exists("SELECT FROM pg_policy.issuers WHERE issuer = $1", issuer)?,
        (None, None) => true,
    };
    Ok(has_right.then(|| voter.groups.clone()))
}

/// The login itself, and every role that it has been granted, directly or not. A superuser is an
/// approver, but is in no other group without a grant.
pub fn groups_of_login(login: &str) -> Result<Vec<String>> {
    sql::query(
        "WITH RECURSIVE granted (role) AS (
             SELECT oid FROM pg_roles WHERE rolname::text = $1
             UNION SELECT roleid FROM pg_auth_members JOIN granted ON member = role)
         SELECT rolname::text FROM pg_roles JOIN granted ON oid = role
         UNION SELECT $2 FROM pg_roles WHERE rolname::text = $1 AND rolsuper
         ORDER BY 1",
        &[&login, &APPROVER_ROLE],
        |row| row.get(0),
    )
}
