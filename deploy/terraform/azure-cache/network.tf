resource "azurerm_private_endpoint" "this" {
  name                = "${var.name}-endpoint"
  resource_group_name = var.resource_group_name
  location            = var.location
  subnet_id           = var.subnet_id
  tags                = var.tags

  private_service_connection {
    name                           = var.name
    private_connection_resource_id = local.cache.id
    subresource_names              = [local.cache.subresource]
    is_manual_connection           = false
  }

  private_dns_zone_group {
    name                 = "redis"
    private_dns_zone_ids = [local.own_zone ? azurerm_private_dns_zone.this[0].id : var.private_dns_zone.id]
  }
}

locals {
  own_zone = var.private_dns_zone == null
}

resource "azurerm_private_dns_zone" "this" {
  count = local.own_zone ? 1 : 0

  name                = local.managed ? "privatelink.redis.azure.net" : "privatelink.redis.cache.windows.net"
  resource_group_name = var.resource_group_name
  tags                = var.tags
}

resource "azurerm_private_dns_zone_virtual_network_link" "this" {
  count = local.own_zone ? 1 : 0

  name                  = var.name
  resource_group_name   = var.resource_group_name
  private_dns_zone_name = azurerm_private_dns_zone.this[0].name
  virtual_network_id    = regex("(?i)^(.+)/subnets/[^/]+$", var.subnet_id)[0]
  tags                  = var.tags
}
