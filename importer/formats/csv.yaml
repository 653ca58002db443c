# Any CSV whose columns have evident names. Letter case, spaces and underscores in a
# header do not count.
name: csv

names:
  id: [event_id, id, uuid, log_id, audit_id]
  time: [timestamp, time, datetime, event_time, "@timestamp", occurred_at, created_at, ts, event_date, date, when, created]
  utc: [time_utc, timestamp_utc, date_utc, datetime_utc]
  action: [action, event, event_name, event_type, activity, operation]
  outcome: [outcome, result, status, success]
  user_id: [user_id, actor_id, user.id, actor.id]
  user: [username, login, user, actor, user_login, performed_by, who]
  name: [full_name, display_name, actor_name, user.name, actor.name]
  email: [email, user_email, actor_email, email_address, mail, user.email, actor.email,
          user_principal_name, actor_user_principal_name]
  target: [target, target_id, target_name]
  target_type: [target_type, resource_type, object_type, entity_type]
define:
  - &nobody ["-", "--", n/a, none, "null", anonymous]
  - &word {matches: '^[\w-]{1,32}$'}
  - &machine {$user|lower: [system, cron, scheduler, "*[bot]"], $email: ""}
  - &on-person
    any:
      - $target_type|lower: [user, person, member, employee, customer]
      - {$target_type: "", $action: {matches: '(?i)user|member'}}

id: $id
time:
  - {text: "{date} {time}", when: {time: {matches: '^\d\d?:\d\d'}}}
  - {text: "{$utc} UTC", when: {$utc: {matches: '(?i)^[^Z+]*:\d\d([.,]\d+)?( ?[AP]M)?$'}}}
  - $utc
  - $time
action: $action
outcome:
  - {text: success, when: {$outcome|lower: ["success*", succeeded, ok, "true", "yes", allow, allowed, "2??"]}}
  - {text: failure, when: {$outcome|lower: ["fail*", error, "false", "no", deny, denied, "4??", "5??"]}}
  - {field: $outcome|lower, when: {$outcome: *word}}

actor:
  - {when: *machine, type: service, id: $user}
  - when: {any: [{$user_id: "*"}, {$user: "*"}, {$email: "*"}, {$name: "*"}, {name: "*"}]}
    id: $user_id
    email: [$email, {field: $user, when: {$user: "*@*"}}]
    # Two people may have one name, so it is an alias only if there is no other.
    login:
      - {field: $user, when: {not: {$user: ["* *", "*@*"]}}}
      - field: $user
        when: &no-other
          $user_id|lower: ["", "0", unknown, *nobody]
          not: {any: [{$email: "*@*"}, {$user: "*@*"}]}
      - {field: $name, when: *no-other}
      - {field: name, when: *no-other}
    name: [$name, {field: $user, when: {$user: "* *"}}, "{first_name} {last_name}"]
    aliases: {field: $user, when: {$user: "*@*"}}
    owns: [$user, $email, ip, ip_address, source_ip, source_ip_address, client_ip, actor_ip, remote_ip, remote_addr,
           user_agent, location, country, city, device, session_id, first_name, last_name]

targets:
  - {id: target_user_id, login: [target_user, target_username, affected_user], email: [target_email, target_user_email]}
  - {when: *on-person, email: $target}
  - {when: {not: *on-person, $target_type: *word}, type: resource, id: $target_type}
  - {each: "targets[type=user]", id: .id, name: .name, email: .email, owns: .}
placeholders: *nobody

safe:
  - [$id, $time, $utc, date, time, $action]
  - {when: {$outcome: *word}, fields: $outcome}
  - {when: {$target_type: *word}, fields: $target_type}
credentials: [authorization, cookie, secret, token]
