name: shop
lists: entries
id: ref
time: at
action: "{kind}.{verb}"
outcome:
  - {text: failure, when: {error: "*"}}
  - {text: success}
actor:
  id: clerk.number
  name: clerk.name
  owns: [clerk, terminal]
targets:
  - email: details[key=customer].value
    owns: details[key=phone].value
  - {type: resource, id: kind}
safe: [ref, at, kind, verb, details.*.key, "details[key=amount,currency].value"]
credentials: details[key=card].value
