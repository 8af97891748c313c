# An Azure Cache for Redis that is reached only through a private endpoint, over
# TLS, with Microsoft Entra ID. No variable turns any of that off.

terraform {
  required_version = ">= 1.8"
  required_providers {
    azurerm = {
      source  = "registry.terraform.io/hashicorp/azurerm"
      version = "~> 4.74"
    }
  }
}

resource "azurerm_redis_cache" "this" {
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

  # There is no persistence: a restart must not bring back invalidated values.
  redis_configuration {
    active_directory_authentication_enabled = true
    # Values have a TTL and the queue has none, so only values are evicted.
    maxmemory_policy = "volatile-lru"
  }
}
