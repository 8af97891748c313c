output "id" {
  description = "The cache's resource id."
  value       = local.cache.id
}

output "cache_url" {
  description = "The value of CACHE_URL. It holds no secret."
  value       = "rediss://${local.cache.address}"
}

output "cache_mode" {
  description = "The value of CACHE_MODE."
  value       = local.cache.mode
}
