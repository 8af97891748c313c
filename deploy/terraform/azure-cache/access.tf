# Each service has a policy of its own, limited to its keys. The built-in ones
# would let every service write every key.

locals {
  commands = {
    write = "+@read +@write +@connection -@dangerous -@scripting +info -scan -randomkey +eval +evalsha +time +wait +select"
    read  = "+@read +@connection -@dangerous -@scripting +info -scan -randomkey +select"
  }
}

resource "azurerm_redis_cache_access_policy" "service" {
  for_each = var.services

  name           = each.key
  redis_cache_id = azurerm_redis_cache.this.id
  permissions    = join(" ", concat([local.commands[each.value.access]], formatlist("~%s", each.value.keys)))
}

resource "azurerm_redis_cache_access_policy_assignment" "service" {
  for_each = var.services

  name               = each.key
  redis_cache_id     = azurerm_redis_cache.this.id
  access_policy_name = azurerm_redis_cache_access_policy.service[each.key].name
  object_id          = each.value.object_id
  object_id_alias    = each.key
}
