# An Azure Managed Redis or an Azure Cache for Redis that is reached only through
# a private endpoint, over TLS, with Microsoft Entra ID. No variable turns any of
# that off.
#
# Neither has persistence, since a restart must not bring back invalidated values.
# Values have a TTL and the queue has none, so volatile-lru evicts only values.

terraform {
  required_version = ">= 1.8"
  required_providers {
    azurerm = {
      source  = "registry.terraform.io/hashicorp/azurerm"
      version = "~> 4.74"
    }
  }
}

locals {
  managed = !contains(["Standard", "Premium"], var.sku)

  cache = local.managed ? {
    id          = azurerm_managed_redis.this[0].id
    address     = "${azurerm_managed_redis.this[0].hostname}:${azurerm_managed_redis.this[0].default_database[0].port}"
    mode        = "proxy"
    subresource = "redisEnterprise"
    } : {
    id          = azurerm_redis_cache.this[0].id
    address     = "${azurerm_redis_cache.this[0].hostname}:${azurerm_redis_cache.this[0].ssl_port}"
    mode        = "standalone"
    subresource = "redisCache"
  }
}

resource "azurerm_managed_redis" "this" {
  count = local.managed ? 1 : 0

  name                = var.name
  resource_group_name = var.resource_group_name
  location            = var.location
  tags                = var.tags

  sku_name                  = var.sku
  high_availability_enabled = true
  public_network_access     = "Disabled"

  default_database {
    access_keys_authentication_enabled = false
    client_protocol                    = "Encrypted"
    eviction_policy                    = "VolatileLRU"
    # One endpoint, so that direct readers need no cluster client.
    clustering_policy = "EnterpriseCluster"
  }
}

resource "azurerm_redis_cache" "this" {
  count = local.managed ? 0 : 1

  name                = var.name
  resource_group_name = var.resource_group_name
  location            = var.location
  tags                = var.tags

  sku_name = var.sku
  family   = var.sku == "Premium" ? "P" : "C"
  capacity = var.capacity

  public_network_access_enabled      = false
  access_keys_authentication_enabled = false
  non_ssl_port_enabled               = false
  minimum_tls_version                = "1.2"

  redis_configuration {
    active_directory_authentication_enabled = true
    maxmemory_policy                        = "volatile-lru"
  }
}
