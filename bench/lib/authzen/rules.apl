# The same four rules are in rules.rego and cerbos/document.yaml.

policy "tenants_read"
permit action tool "read" resource document "*"
  when { principal.tenant == resource.tenant }

policy "editors_update_their_own"
permit action tool "update" resource document "*"
  when { principal["cerbos.roles"] contains "editor" and resource.owner == principal.id }

policy "admins_do_anything"
permit resource document "*"
  when { principal["cerbos.roles"] contains "admin" }

policy "locked_documents_stay"
forbid action tool ["update", "delete"] resource document "*"
  when { resource.locked == true }
