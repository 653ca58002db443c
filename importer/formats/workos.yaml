# WorkOS's audit log events, alone or in the request that creates one.
name: workos
marks: [[action, occurred_at, actor.id], [action, occurredAt, actor.id]]
base: event

define:
  - &machine [system, service, service_account, api_key, api, app, application, bot, integration, webhook]
  - &person
    id: .id
    name: .name
    email: [.metadata.email, .email, {field: .name, when: {.name: "*@*"}}]
  # Types are the application's own words.
  - &is-person
    any:
      - .type|lower: ["*user", person, member, admin, employee, customer]
      - .metadata.email: "*"

id: id
time: [occurred_at, occurredAt]
action: action
outcome:
  - {text: failure, when: {action: {matches: '(?i)fail|denied'}}}

actor:
  - {when: {actor.type|lower: *machine, not: {actor.id: "*@*"}}, type: service, id: actor.id}
  - {<<: *person, each: actor, owns: [., context]}

targets:
  - {<<: *person, each: targets.*, when: *is-person, owns: .}
  - {each: targets.*, when: {not: *is-person}, type: resource, id: .type}

safe: [id, object, action, version, occurred_at, occurredAt, created_at, organization_id, actor.type, targets.*.type]
credentials: [authorization, cookie, secret, token]
