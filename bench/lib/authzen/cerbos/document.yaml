apiVersion: api.cerbos.dev/v1
resourcePolicy:
  resource: document
  version: default
  rules:
    - actions: [read]
      roles: ["*"]
      effect: EFFECT_ALLOW
      condition: { match: { expr: P.attr.tenant == R.attr.tenant } }
    - actions: [update]
      roles: [editor]
      effect: EFFECT_ALLOW
      condition: { match: { expr: R.attr.owner == P.id } }
    - actions: ["*"]
      roles: [admin]
      effect: EFFECT_ALLOW
    - actions: [update, delete]
      roles: ["*"]
      effect: EFFECT_DENY
      condition: { match: { expr: R.attr.locked == true } }
