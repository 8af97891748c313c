output "id" {
  description = "The cache's resource id."
  value       = azurerm_redis_cache.this.id
}

output "cache_url" {
  description = "The value of CACHE_URL. It holds no secret."
  value       = "rediss://${azurerm_redis_cache.this.hostname}:${azurerm_redis_cache.this.ssl_port}"
}
