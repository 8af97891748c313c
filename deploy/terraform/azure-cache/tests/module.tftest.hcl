# The provider is mocked: these tests need no credentials and call no cloud.
mock_provider "azurerm" {
  mock_resource "azurerm_redis_cache" {
    defaults = {
      id       = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop/providers/Microsoft.Cache/redis/shop-cache"
      hostname = "shop-cache.redis.cache.windows.net"
      ssl_port = 6380
    }
  }
  mock_resource "azurerm_managed_redis" {
    defaults = {
      id               = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop/providers/Microsoft.Cache/redisEnterprise/shop-cache"
      hostname         = "shop-cache.westeurope.redis.azure.net"
      default_database = { port = 10000 }
    }
  }
  mock_resource "azurerm_private_dns_zone" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop/providers/Microsoft.Network/privateDnsZones/privatelink.redis.cache.windows.net"
    }
  }
}

variables {
  name                = "shop-cache"
  resource_group_name = "shop"
  location            = "westeurope"
  subnet_id           = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/main/subnets/endpoints"
  services = {
    recalc     = { object_id = "11111111-1111-1111-1111-111111111111", keys = ["billing_*"] }
    storefront = { object_id = "22222222-2222-2222-2222-222222222222", keys = ["billing_spend_*", "files:v1:job:*"], access = "read" }
  }
}

run "private_and_entra_only" {
  assert {
    condition = alltrue([
      !azurerm_redis_cache.this[0].public_network_access_enabled,
      !azurerm_redis_cache.this[0].access_keys_authentication_enabled,
      !azurerm_redis_cache.this[0].non_ssl_port_enabled,
      azurerm_redis_cache.this[0].redis_configuration[0].active_directory_authentication_enabled,
    ])
    error_message = "The cache can be reached in some other way than privately, over TLS, with Entra ID."
  }
  assert {
    condition     = azurerm_redis_cache.this[0].redis_configuration[0].maxmemory_policy == "volatile-lru"
    error_message = "The queue could be evicted."
  }
  assert {
    condition     = endswith(azurerm_private_dns_zone_virtual_network_link.this[0].virtual_network_id, "/virtualNetworks/main")
    error_message = "The zone is not linked to the subnet's network."
  }
  assert {
    condition     = output.cache_url == "rediss://shop-cache.redis.cache.windows.net:6380"
    error_message = "The URL does not name the TLS port."
  }
  assert {
    condition     = endswith(azurerm_redis_cache_access_policy.service["recalc"].permissions, "+eval +evalsha +time +wait +select ~billing_*")
    error_message = "A writer lacks scripting, or is not held to its keys."
  }
  assert {
    condition     = azurerm_redis_cache_access_policy.service["storefront"].permissions == "+@read +@connection -@dangerous -@scripting +info -scan -randomkey +select ~billing_spend_* ~files:v1:job:*"
    error_message = "A reader may do more than read its keys."
  }
}

run "premium_with_a_shared_zone" {
  command = plan
  variables {
    sku              = "Premium"
    private_dns_zone = { id = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/hub/providers/Microsoft.Network/privateDnsZones/privatelink.redis.cache.windows.net" }
  }
  assert {
    condition     = azurerm_redis_cache.this[0].family == "P"
    error_message = "The family does not match the SKU."
  }
  assert {
    condition     = length(azurerm_private_dns_zone.this) == 0 && azurerm_private_endpoint.this.private_dns_zone_group[0].private_dns_zone_ids[0] == var.private_dns_zone.id
    error_message = "The shared zone is not the one in use."
  }
}

run "refuses_basic_and_a_pattern_that_grants" {
  command = plan
  variables {
    sku      = "Basic"
    services = { recalc = { object_id = "11111111-1111-1111-1111-111111111111", keys = ["billing_* +@all"] } }
  }
  expect_failures = [var.sku, var.services]
}

run "refuses_a_service_without_keys" {
  command = plan
  variables {
    services = { recalc = { object_id = "11111111-1111-1111-1111-111111111111" } }
  }
  expect_failures = [azurerm_redis_cache_access_policy.service]
}

run "managed_redis_refuses_limits_that_it_cannot_enforce" {
  command = plan
  variables {
    sku = "Balanced_B1"
  }
  expect_failures = [azurerm_managed_redis_access_policy_assignment.service]
}

run "managed_redis" {
  variables {
    sku      = "Balanced_B1"
    services = { recalc = { object_id = "11111111-1111-1111-1111-111111111111" } }
  }
  assert {
    condition     = length(azurerm_redis_cache.this) + length(azurerm_redis_cache_access_policy.service) == 0
    error_message = "It also makes an Azure Cache for Redis."
  }
  assert {
    condition = alltrue([
      azurerm_managed_redis.this[0].public_network_access == "Disabled",
      !azurerm_managed_redis.this[0].default_database[0].access_keys_authentication_enabled,
      azurerm_managed_redis.this[0].default_database[0].client_protocol == "Encrypted",
      azurerm_managed_redis_access_policy_assignment.service["recalc"].managed_redis_id == output.id,
    ])
    error_message = "The cache can be reached in some other way than privately, over TLS, with Entra ID."
  }
  assert {
    condition     = azurerm_managed_redis.this[0].default_database[0].eviction_policy == "VolatileLRU"
    error_message = "The queue could be evicted."
  }
  assert {
    condition     = azurerm_private_dns_zone.this[0].name == "privatelink.redis.azure.net" && azurerm_private_endpoint.this.private_service_connection[0].subresource_names[0] == "redisEnterprise"
    error_message = "The endpoint or its zone is that of the other service."
  }
  assert {
    condition     = output.cache_url == "rediss://shop-cache.westeurope.redis.azure.net:10000" && output.cache_mode == "proxy"
    error_message = "The outputs do not describe the database."
  }
}
