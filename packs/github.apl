# Lets agents read GitHub, holds every outbound act for approval, and allows 5,000 calls an hour.
#
# It governs the tools of the `github` map, whatever their server is named. Without context.map, a
# call counts towards the 5,000 only if its server is named "gh" or has "github" in its name.

policy "github.reads"
permit
  action tool [
    "*.actions_get", "*.actions_list", "*.custom_properties_read",
    "*.download_workflow_run_artifact", "*.find_duplicate", "*.get_code_quality_finding",
    "*.get_code_scanning_alert", "*.get_commit", "*.get_copilot_space", "*.get_dependabot_alert",
    "*.get_discussion", "*.get_discussion_comments", "*.get_file_contents", "*.get_gist",
    "*.get_global_security_advisory", "*.get_issue", "*.get_job_logs", "*.get_label",
    "*.get_latest_release", "*.get_me", "*.get_notification_details", "*.get_project",
    "*.get_project_field", "*.get_project_item", "*.get_pull_request",
    "*.get_pull_request_comments", "*.get_pull_request_files", "*.get_pull_request_reviews",
    "*.get_pull_request_status", "*.get_release_by_tag", "*.get_repository_tree",
    "*.get_secret_scanning_alert", "*.get_tag", "*.get_team_members", "*.get_teams",
    "*.get_workflow", "*.get_workflow_job", "*.get_workflow_job_logs", "*.get_workflow_run",
    "*.get_workflow_run_logs", "*.get_workflow_run_usage", "*.github_support_docs_search",
    "*.issue_dependency_read", "*.issue_read", "*.list_branches", "*.list_code_scanning_alerts",
    "*.list_commits", "*.list_copilot_spaces", "*.list_dependabot_alerts",
    "*.list_discussion_categories", "*.list_discussions", "*.list_gists",
    "*.list_global_security_advisories", "*.list_issue_fields", "*.list_issue_types",
    "*.list_issues", "*.list_label", "*.list_notifications",
    "*.list_org_repository_security_advisories", "*.list_project_fields", "*.list_project_items",
    "*.list_projects", "*.list_pull_requests", "*.list_releases", "*.list_repos",
    "*.list_repository_collaborators", "*.list_repository_security_advisories",
    "*.list_secret_scanning_alerts", "*.list_starred_repositories", "*.list_tags",
    "*.list_workflow_jobs", "*.list_workflow_run_artifacts", "*.list_workflow_runs",
    "*.list_workflows", "*.projects_get", "*.projects_list", "*.pull_request_read",
    "*.repository_ruleset_read", "*.search_code", "*.search_commits", "*.search_issues",
    "*.search_orgs", "*.search_pull_requests", "*.search_repositories", "*.search_users",
    "*.ui_get",
  ]
  unless { has context.map and context.map != "github" }

policy "github.outbound"
require_approval
  action tool [
    "*.actions_run_trigger", "*.add_comment_to_pending_review", "*.add_issue_comment",
    "*.add_project_item", "*.add_reply_to_pull_request_comment", "*.assign_copilot_to_issue",
    "*.assign_copilot_to_issue_with_intent", "*.cancel_workflow_run", "*.create_branch",
    "*.create_gist", "*.create_issue", "*.create_or_update_file", "*.create_pr",
    "*.create_pull_request", "*.create_pull_request_review", "*.create_pull_request_with_copilot",
    "*.create_repository", "*.create_repository_ruleset", "*.custom_properties_write",
    "*.delete_file", "*.delete_project_item", "*.delete_repository", "*.delete_workflow_run_logs",
    "*.discussion_comment_write", "*.dismiss_notification", "*.fork_repository",
    "*.issue_dependency_write", "*.issue_write", "*.label_write",
    "*.manage_notification_subscription", "*.manage_repository_notification_subscription",
    "*.mark_all_notifications_read", "*.merge_pull_request", "*.projects_write",
    "*.pull_request_review_write", "*.push_files", "*.request_copilot_review",
    "*.rerun_failed_jobs", "*.rerun_workflow_run", "*.run_workflow", "*.star_repository",
    "*.sub_issue_write", "*.unstar_repository", "*.update_gist", "*.update_issue",
    "*.update_issue_comment", "*.update_project_item", "*.update_pull_request",
    "*.update_pull_request_branch",
  ]
  unless { has context.map and context.map != "github" }
  reason "A change on GitHub needs a person's approval"

policy "github.call_budget"
forbid
  action tool "*.*"
  when {
    has context.map and context.map == "github"
    or not has context.map and (action like "*github*.*" or action like "gh.*")
  }
  when temporal {
    count(
      has context.map and context.map == "github"
        or not has context.map and (action like "*github*.*" or action like "gh.*")
    ) within interval '1 hour' per principal >= 5000
  }
  reason "The limit of 5,000 calls to GitHub an hour is used up; try again later"

policy "github.unmapped"
require_approval
  action tool "*.*"
  when { has context.map and context.map == "github" }
  when { has context.guessed and context.guessed == true }
  reason "Nothing is known of what this tool does, so it needs a person's approval"

test "a read is allowed"
  principal agent "bot"
  action tool "code.issue_read"
  context { "map": "github" }
  expect allow

test "a read is allowed without the proxy"
  principal agent "bot"
  action tool "github.list_repos"
  expect allow

test "opening a pull request is held"
  principal agent "bot"
  action tool "github.create_pull_request"
  context { "arguments": { "title": "Fix the build" } }
  expect require_approval

test "so it is under LeanProxy's name"
  principal agent "bot"
  action tool "code.create_pr"
  context { "map": "github" }
  expect require_approval

test "a tool with several methods is held for each"
  principal agent "bot"
  action tool "github.label_write"
  context { "arguments": { "method": "create" } }
  expect require_approval

test "the 5,000th call is allowed"
  principal agent "bot"
  action tool "github.get_issue"
  given 4999 calls
  expect allow

test "the 5,001st call is refused, even in a new session"
  principal agent "bot"
  action tool "code.get_issue"
  context { "map": "github" }
  session "new"
  given 5000 calls { session "old" }
  expect deny

test "other servers' calls do not count"
  principal agent "bot"
  action tool "github.get_issue"
  given 5000 calls { action tool "files.read_file" }
  expect allow

test "an unmapped tool is held"
  principal agent "bot"
  action tool "code.transfer_repository"
  context { "map": "github", "guessed": true }
  expect require_approval

test "another server's tool of the same name gets no permit"
  principal agent "bot"
  action tool "jira.get_issue"
  context { "map": "none" }
  expect deny
