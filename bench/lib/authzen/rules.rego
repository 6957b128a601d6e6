package authzen

response := {"decision": allowed}

default allowed := false

allowed if {
	input.resource.type == "document"
	permitted
	not forbidden
}

permitted if {
	input.action.name == "read"
	input.subject.properties.tenant == input.resource.properties.tenant
}

permitted if {
	input.action.name == "update"
	"editor" in input.subject.properties["cerbos.roles"]
	input.resource.properties.owner == input.subject.id
}

permitted if "admin" in input.subject.properties["cerbos.roles"]

forbidden if {
	input.action.name in {"update", "delete"}
	input.resource.properties.locked
}
