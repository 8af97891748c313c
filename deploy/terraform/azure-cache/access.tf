# On Azure Cache for Redis each service has a policy of its own, limited to its
# keys. The built-in ones would let every service write every key.

locals {
  commands = {
    write = "+@read +@write +@connection -@dangerous -@scripting +info -scan -randomkey +eval +evalsha +time +wait +select"
    read  = "+@read +@connection -@dangerous -@scripting +info -scan -randomkey +select"
  }
}

resource "azurerm_redis_cache_access_policy" "service" {
  for_each = local.managed ? {} : var.services

  name           = each.key
  redis_cache_id = local.cache.id
  permissions    = join(" ", concat([local.commands[each.value.access]], formatlist("~%s", each.value.keys)))

  lifecycle {
    precondition {
      condition     = length(each.value.keys) > 0
      error_message = "Give ${each.key} at least one key pattern, such as billing_*."
    }
  }
}

resource "azurerm_redis_cache_access_policy_assignment" "service" {
  for_each = local.managed ? {} : var.services

  name               = each.key
  redis_cache_id     = local.cache.id
  access_policy_name = azurerm_redis_cache_access_policy.service[each.key].name
  object_id          = each.value.object_id
  object_id_alias    = each.key
}

resource "azurerm_managed_redis_access_policy_assignment" "service" {
  for_each = local.managed ? var.services : {}

  managed_redis_id = local.cache.id
  object_id        = each.value.object_id

  lifecycle {
    precondition {
      condition     = length(each.value.keys) == 0 && each.value.access == "write"
      error_message = "Azure Managed Redis would let ${each.key} read and write every key. Leave out its keys and access if that is acceptable, or else give it no login here."
    }
  }
}
