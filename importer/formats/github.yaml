# GitHub's audit log: the API, the stream, and the JSON and CSV exports.
name: github
marks:
  - _document_id
  - [action, actor_location]
  - [action, "@timestamp", org]
  - [action, "@timestamp", business]
  - [action, created_at, org]
columns: [_document_id, [action, actor_location], [action, actor, created_at, org, repo]]

define:
  - &bot ["*[bot]", github-actions, Copilot]
  - &by-bot {any: [{actor: *bot}, {actor_is_bot|lower: "true"}]}
  - &is-login {not: {.: *bot}, .: {matches: '^[A-Za-z][\w-]*$|^\d+[A-Za-z_-][\w-]*$'}}

id: _document_id
time: [created_at, "@timestamp"]
utc: true
action: action
outcome:
  - {text: failure, when: {any: [{action: {matches: 'fail|denied'}}, {conclusion: [failure, timed_out, startup_failure]},
                                 {status_code: ["4??", "5??"]}]}}
  - {text: success, when: {conclusion: ["", success]}}

actor:
  - {when: *by-bot, type: service, id: actor}
  - {when: {actor: deploy_key}, type: key}
  - when: {any: [{actor: "*"}, {actor_id: "*", not: {actor_id: "0"}}]}
    id: actor_id
    login: actor
    # In an event about someone else, the single sign-on identity may be theirs.
    aliases:
      - {field: external_identity_nameid, when: {user: ""}}
      - {field: external_identity_username, when: {user: ""}}
    owns: [actor_ip, actor_location, actor_session, user_agent, hashed_token, token_id]

targets:
  - {when: {user: *bot}, type: service, id: user}
  - {when: {not: {user: *bot}}, id: user_id, login: user}
  - each: [blocked_user, invitee, inviter, target_login, old_user, new_user, old_login, previous_login, member, collaborator,
           requester, reviewer, manager, sponsorable_user, recipient, assignee, data.target_login, data.old_user,
           data.old_login, data.blocked_user, data.invitee]
    when: *is-login
    login: .
  - {each: [email, invitee_email, data.email, data.invitee_email], when: {.: "*@*"}, email: .}
  # A repository outside any organization carries its owner's login.
  - {when: {org: "", repo: "*/*"}, login: repo|before /}
  - {type: resource, id: action|before .}
placeholders: ghost # any account that was deleted

safe:
  - ["@timestamp", _document_id, action, created_at, operation_type, category_type, org, org_id, business, business_id,
     repo_id, repository_id, public_repo, repository_public, visibility, previous_visibility, permission, old_permission,
     old_repo_permission, new_repo_permission, old_repo_base_role, new_repo_base_role, actor_is_bot,
     programmatic_access_type, token_scopes, transport_protocol, transport_protocol_name, request_method, status_code,
     conclusion, event, events, hook_id, workflow_id, workflow_run_id, pull_request_id, data.hook_id, data.events]
  - {when: *by-bot, fields: [actor, actor_id]}
credentials: [secret, token]
