# Retraced's events, as they are published to it and as its search returns them.
name: retraced
marks: [[action, crud], [action, canonical_time], [action, is_failure], [action, isFailure]]
columns: [[action, crud]]
base: node

names:
  actor_id: [actor.id, actor_id]
  actor_name: [actor.name, actor_name]
  target_id: [target.id, target_id]
  target_name: [target.name, target_name]
  target_type: [target.type, target_type]
  failed: [is_failure, isFailure]
define:
  # A target need not have a type.
  - &on-person
    any:
      - $target_type|lower: [user, person, member, account, employee, customer]
      - {$target_type: "", action: {matches: '(?i)user|member'}}

id: id
time: [created, canonical_time, received]
time_optional: true
utc: true
action: action
outcome:
  - {text: failure, when: {$failed|lower: ["true", "1"]}}
  - {text: success}

actor:
  when: {$actor_id: "*"}
  id: $actor_id
  name: $actor_name
  email: [actor.fields.email, {field: $actor_name, when: {$actor_name: "*@*"}}]
  owns: [actor, source_ip, sourceIp, country, loc_subdiv1, loc_subdiv2]

targets:
  - when: *on-person
    id: $target_id
    name: $target_name
    email: [target.fields.email, {field: $target_name, when: {$target_name: "*@*"}}]
    owns: target
  - {when: {not: *on-person}, type: resource, id: $target_type}

safe:
  [id, action, crud, created, received, canonical_time, is_failure, isFailure, is_anonymous, isAnonymous, component,
   version, target.type, target_type]
credentials: [authorization, cookie, secret, token]
