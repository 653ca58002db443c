# Google Workspace's activities, from the Reports API.
name: google-workspace
marks: [id.applicationName, id.uniqueQualifier]
lists: items
skip: {text: a page with no activities, when: {kind: "*reports#activities", items.**: ""}}
split: events

define:
  - &machine ["*.gserviceaccount.com"]

id: id.uniqueQualifier
time: id.time
utc: true
account: id.customerId
action: "{id.applicationName}.{events.*.name}"
outcome:
  - {text: failure, when: {events.*.name: {matches: '(?i)fail|denied|deny'}}}
  - {text: failure, when: {"events.*.parameters[name=login_challenge_status].value": "*ailed*"}}
  - {text: success}

actor:
  - {when: {actor.email: *machine}, type: service, id: actor.email}
  - {when: {actor.email: "", actor.key: "*"}, type: service, id: actor.key}
  - when: {any: [{actor.email: "*"}, {actor.profileId: "*"}]}
    id: actor.profileId
    email: actor.email
    owns: [actor, ipAddress, networkInfo]

targets:
  # A new address is the same person's.
  - each: events[name=RENAME_USER]
    email: .parameters[name=USER_EMAIL].value
    aliases: .parameters[name=NEW_VALUE].value
  - each:
      - events.*.parameters[name=USER_EMAIL,user_email,target_user,owner,new_owner,affected_email_address,member_id].value
      - events.*.parameters[name=attendee_email,event_guest,organizer_email,grantee_email,email_forwarding_destination_address].value
      - events.*.parameters[name=target_users].multiValue.*
    when: {.: "*@*", not: {.: *machine}}
    email: .
  - {each: events.*.parameters.*.value, when: {.: *machine}, type: service, id: .}
  - {type: resource, id: events.*.type}
# Google gives this id to everyone who is not one of the customer's users.
placeholders: "105250506097979753968"

safe:
  - [kind, id.time, id.uniqueQualifier, id.applicationName, id.customerId, actor.callerType,
     events.*.type, events.*.name, events.*.parameters.*.name, events.*.parameters.*.boolValue]
  - events.*.parameters[name=doc_type,visibility,old_visibility,visibility_change,login_type,login_failure_type].value
  - events.*.parameters[name=login_challenge_status,member_role,ROLE_NAME,PRIVILEGE_NAME,SETTING_NAME,APPLICATION_NAME].value
  - events.*.parameters[name=login_challenge_method,scope].multiValue
