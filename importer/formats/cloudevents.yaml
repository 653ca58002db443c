# CloudEvents in JSON, alone or in a batch.
name: cloudevents
marks: specversion

names:
  id: [.id, .user_id, .userId]
  login: [.login, .username, .user_name, .userName]
  name: [.name, .display_name, .displayName, .full_name, .fullName]
define:
  - &person {id: $id, login: $login, email: .email, name: $name, owns: .}
  - &identified {any: [{$id: "*"}, {$login: "*"}, {.email: "*"}]}
  - &is-person {.type|lower: ["", user, person, member, human]}

id: id
time: time
time_optional: true
# Ids of people hold within one producer. The rest of a source may be personal.
account: {field: source|lower, replace: '^(?:\w+:)?//([a-z0-9.-]+\.[a-z]+)(?:[:/].*)?$', with: "${1}"}
action: type
outcome:
  - {text: success, when: {data.outcome|lower: [success, succeeded, ok]}}
  - {text: failure, when: {data.outcome|lower: [failure, failed, error, denied]}}

actor:
  # The Auth Context extension.
  - {when: {authtype: [system, service_account, api_key]}, type: service}
  - {when: {authid: "*@*"}, email: authid, owns: authclaims}
  - {when: {authid: "*"}, id: authid, owns: authclaims}
  - {<<: *person, each: data.actor, when: [*identified, *is-person]}
  - {when: {data.actor: "*"}, email: data.actor}

targets:
  - {<<: *person, each: [data.actor, data.user], when: [*identified, *is-person]}
  - {each: [data.user, data.username, data.user_name, data.userName, data.actor], email: .}
  - {each: [data.user_id, data.userId, data.actor_id, data.actorId], id: .}
  - {each: subject, find: '(?:^|/)users?/([^/@]+)(?:/|$)', id: .}
  # Addresses elsewhere are found without a rule.
  - {each: data_base64, in: .|base64, find: '([\pL\pN][\pL\pN._+-]*@[\pL\pN.-]+\.\pL{2,})', email: .}

safe: [specversion, id, type, time, datacontenttype, dataschema, authtype]
credentials: [authorization, cookie]
